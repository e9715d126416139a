"""Reduces a cell type name to canonical words, so that the spellings of one name become equal."""

import re
import unicodedata
from collections.abc import Callable, Mapping

from sctopoprop._domain.ontology.vocabulary import ABBREVIATIONS, WORD_FORMS

GREEK_LETTERS = ("alpha", "beta", "gamma", "delta", "epsilon")
CHARACTER_NAMES = str.maketrans(
    {unicodedata.lookup(f"GREEK SMALL LETTER {name}"): f" {name} " for name in GREEK_LETTERS}
    | {"\N{GREEK SMALL LETTER PHI}": "phi", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{HYPHEN}": "-"}
)
ROMAN_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
MARKER_LEVELS = {"hi": "high", "lo": "low"}
CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")
# In order. A positive marker becomes its bare name, and a negative one keeps the sign.
REWRITE_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\b(?:nk|natural killer)[- ]t(?=[\W_]|$)", "nkt"),  # "NK_T" and "NK/T" can be mixtures
    (r"_|(?<=[a-z])\.|\(sensu vertebrata\)", " "),
    (r"\bhaem", "hem"),
    (r"\b(cd[48])t\b", r"\1 t"),
    (r"\b(t|b|nk|nkt|mast|plasma)(cells?\d*)\b", r"\1 \2"),
    (r"\(([+-])\)", r"\1"),
    (r"(?:[- ]|(?<=\d))pos(?:itive)?\b", "+"),
    (r"(?:[- ]|(?<=\d))neg(?:ative)?\b|(?<=\w)-(?=$|[\s/,;)]|cd\d\w*(?:[+-]|bright|dim))", "~ "),
    (r"(\d[a-z]??)[- ]?(high|hi|low|lo|bright|dim)\b", lambda m: f"{m[1]}~{MARKER_LEVELS.get(m[2], m[2])}"),
    (r"(?<=[a-z)]) ?(?:[/|&]|\band\b|(?<= )\+) ?(?=[a-z(])", " or "),
    (r"\b(type|group|stage|helper|segment)[- ]?(\d|i{1,3}|iv)\b", lambda m: m[1] + ROMAN_NUMERALS.get(m[2], m[2])),
    (r"\bb-(?=[12][ab]? ?b?[- ]?(?:cell|lymph))", "b"),
    (r"\b(?:layer ?|l)(\d)(?:[/-](\d)\b)?", r"l\1\2"),
    (r"\b(l\d+) it\b", r"\1 intratelencephalic glutamatergic neuron"),
    (r"\b(l\d+) et\b", r"\1 extratelencephalic glutamatergic cortical neuron"),
    (r"\b(?:cardiac (?:muscle|myocyte)|heart muscle)s?\b", "cardiomyocyte"),
    (r"\b(pre|pro|non|myo)[- ]+", r"\1"),
    (r"[- ](like|associated|derived)\b", r"\1"),
]
WORD_PATTERN = re.compile(r"[^\W_]+(?:~[a-z]*)?")
NUMBERED_WORD_PATTERN = re.compile(r"([a-z]+?)s?(\d+[a-z]?)")
TYPE_SUFFIXES = ("cell", "cyte", "blast", "phage", "phil", "glia", "neuron", "al", "nkt")


def tokenize_name(name: str, abbreviations: Mapping[str, str] = ABBREVIATIONS) -> list[str]:
    """Return the words in order, in the singular and with abbreviations expanded."""
    return [token for word in _split_words(name) for token in _expand_word(word, abbreviations)]


def _split_words(name: str) -> list[str]:
    text = CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKD", name)).casefold().translate(CHARACTER_NAMES)
    text = " ".join("".join(character for character in text if not unicodedata.combining(character)).split())
    for pattern, replacement in REWRITE_RULES:
        text = re.sub(pattern, replacement, text)
    return WORD_PATTERN.findall(text)


def _expand_word(word: str, abbreviations: Mapping[str, str]) -> list[str]:
    is_plural = word.endswith("s") and len(word) > 3 and not word.endswith(("ss", "us", "is", "eas"))
    if word not in abbreviations and (is_plural or word.removesuffix("s") in abbreviations):
        word = word[:-1]
    if word in abbreviations:
        return [WORD_FORMS.get(part, part) for part in _split_words(abbreviations[word])]
    numbered = NUMBERED_WORD_PATTERN.fullmatch(word)
    if numbered and (numbered[1] in abbreviations or numbered[1].endswith(TYPE_SUFFIXES)):
        return [*_expand_word(numbered[1], abbreviations), numbered[2]]
    return [WORD_FORMS.get(word, word)]
