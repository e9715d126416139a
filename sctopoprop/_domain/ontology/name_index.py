"""An index of the labels and synonyms of the Cell Ontology, as sets of canonical words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache

from sctopoprop._domain.cell_types import normalize_type_name
from sctopoprop._domain.ontology.graph import Ontology
from sctopoprop._domain.ontology.tokens import tokenize_name
from sctopoprop._domain.ontology.vocabulary import ABBREVIATIONS, EXTRA_SYNONYMS, OPTIONAL_WORDS, STOP_WORDS

type Words = frozenset[str]

# Synonyms such as "LC", "G5" and "D cell" are also the codes of clusters.
SHORT_CODE_PATTERN = re.compile(r"[a-z]{1,2}|[a-z]?\d+")
# The synonyms of a term for one taxon omit that restriction.
TAXON_PATTERN = re.compile(r"\((?!sensu Vertebrata)(?:sensu .*|Primate|Mmus|Homo sapiens)\)$")
MIN_SPELLING_SIMILARITY = 0.85


def select_words(tokens: Iterable[str]) -> Words:
    return frozenset(tokens) - STOP_WORDS


class NameIndex:
    def __init__(self, ontology: Ontology) -> None:
        self.term_by_label = {normalize_type_name(term.label): term_id for term_id, term in ontology.terms.items()}
        self.terms_by_words: dict[Words, set[str]] = {}
        for names in _list_names_by_precedence(ontology):
            terms_by_words = defaultdict(set)
            for words, term_id in names:
                terms_by_words[words].add(term_id)
            for words, term_ids in terms_by_words.items():
                # A name that a type shares with its subtype denotes the type.
                subtypes = {term for term in term_ids if term_ids & ontology.terms[term].ancestor_distances.keys()}
                self.terms_by_words.setdefault(words, term_ids - subtypes)
        self._names_by_word: dict[str, list[Words]] = defaultdict(list)
        for words in self.terms_by_words:
            for word in words:
                self._names_by_word[word].append(words)

    def find_contained_names(self, words: Words) -> set[Words]:
        return {name for word in words for name in self._names_by_word.get(word, ()) if name <= words}

    def find_similar_terms(self, words: Words) -> list[str]:
        """Rank the terms that share a word, in a similar spelling, by the Jaccard index of their best name."""
        known_words = set()
        for word in words - set(filter(str.isdigit, words)):
            is_known = word in self._names_by_word
            known_words.update(
                [word] if is_known else get_close_matches(word, self._names_by_word, 1, MIN_SPELLING_SIMILARITY)
            )
        scores = {
            (-len(name & known_words) / len(name | known_words), term_id)
            for word in known_words
            for name in self._names_by_word[word]
            for term_id in self.terms_by_words[name]
        }
        return list(dict.fromkeys(term_id for _, term_id in sorted(scores)))


@cache
def build_name_index(ontology: Ontology) -> NameIndex:
    return NameIndex(ontology)


def _list_names_by_precedence(ontology: Ontology) -> list[list[tuple[Words, str]]]:
    labels = [(select_words(tokenize_name(term.label)), term_id) for term_id, term in ontology.terms.items()]
    extra_synonyms = [(select_words(tokenize_name(name)), term_id) for name, term_id in EXTRA_SYNONYMS.items()]
    synonyms = list(_generate_synonyms(ontology))
    short_names = [[(_omit_words(words), term_id) for words, term_id in names] for names in (labels, synonyms)]
    return [labels, extra_synonyms, synonyms, *short_names]


def _generate_synonyms(ontology: Ontology) -> Iterator[tuple[Words, str]]:
    """Yield the words and the term ID of each synonym, except cluster codes and abbreviations.

    The ontology's abbreviations can be outdated: it has "DC2" for plasmacytoid dendritic cells.
    """
    for term_id, term in ontology.terms.items():
        for synonym in () if TAXON_PATTERN.search(term.label) else term.synonyms:
            words = select_words(tokenize_name(synonym))
            is_code = len(words) <= 1 and all(SHORT_CODE_PATTERN.fullmatch(word) for word in words)
            if not is_code and synonym.casefold() not in ABBREVIATIONS:
                yield words, term_id


def _omit_words(words: Words) -> Words:
    """Remove `OPTIONAL_WORDS`, and "alpha beta" after CD4 or CD8, which imply it."""
    if words & {"cd4", "cd8"} and {"alpha", "beta"} <= words:
        words -= {"alpha", "beta"}
    return words - OPTIONAL_WORDS
