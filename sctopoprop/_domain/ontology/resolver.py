"""Maps a cell type name to a term, or to none where that would be a guess.

A term matches if the name contains all words of its label or of a synonym. The most specific match is accepted if no
other match contradicts it, and if the remaining words only qualify it.
"""

import re
from collections.abc import Collection

from sctopoprop._domain.cell_types import normalize_type_name
from sctopoprop._domain.gene_tables import is_known_symbol
from sctopoprop._domain.ontology.graph import load_ontology
from sctopoprop._domain.ontology.name_index import Words, build_name_index, select_words
from sctopoprop._domain.ontology.tissues import NO_TISSUE, Tissue, TissueLike, parse_tissues
from sctopoprop._domain.ontology.tokens import tokenize_name
from sctopoprop._domain.ontology.vocabulary import (
    AMBIGUOUS_WORDS,
    BLOCKING_WORDS,
    IMPLIED_TYPES,
    MODIFIER_WORDS,
    PROGENITOR_WORDS,
    STATE_WORDS,
    STOP_WORDS,
    TRANSIENT_STATES,
)
from sctopoprop._domain.type_terms import parse_term_id

HEMATOPOIETIC_CELL = "CL:0000988"
MAX_CANDIDATES = 5
MAX_NAME_LENGTH = 300
MAX_CODE_LENGTH = 2  # of the letters that name a subcluster, as in "fibroblast A"
ADJECTIVE_PATTERN = re.compile(r"(?!associated|derived).{2,}(?:al|ar|ic|ive|ous|ory|ed|ing)")
NEGATING_PREFIXES = ("pre", "non")


class TermResolver:
    def __init__(self, tissue: TissueLike = None) -> None:
        self.ontology = load_ontology()
        self._tissues = parse_tissues(tissue) or [NO_TISSUE]
        self._index = build_name_index(self.ontology)

    def resolve_name(self, name: str) -> str | None:
        """Return the term ID of a name, or None. If several tissues give different terms, the tissues are ignored."""
        if term_id := parse_term_id(name):
            return self.ontology.get_current_id(term_id)
        if len(name) > MAX_NAME_LENGTH:
            return None
        term_ids = {self._resolve_in_tissue(name, tissue) for tissue in self._tissues} - {None}
        return self._resolve_in_tissue(name, NO_TISSUE) if len(term_ids) > 1 else next(iter(term_ids), None)

    def find_candidates(self, name: str) -> list[str]:
        """Return the terms that the name mentions, and then those with similar names."""
        words = select_words(tokenize_name(name[:MAX_NAME_LENGTH]))
        mentioned = sorted(self._get_terms(self._find_longest_names(words)))
        return list(dict.fromkeys(mentioned + self._index.find_similar_terms(words)))[:MAX_CANDIDATES]

    def format_terms(self, term_ids: list[str]) -> str:
        return "; ".join(f"{term_id} ({self.ontology.terms[term_id].label})" for term_id in term_ids)

    def _resolve_in_tissue(self, name: str, tissue: Tissue) -> str | None:
        tokens = tokenize_name(name, tissue.abbreviations)
        mentions_type = bool(self._find_longest_names(select_words(tokens)))
        implied_types = [] if mentions_type else [IMPLIED_TYPES[token] for token in tokens if token in IMPLIED_TYPES]
        label_id = self._index.term_by_label.get(normalize_type_name(name))
        generic_id = label_id or self._match_tokens(implied_types + tokens)
        # Blood cells migrate, so the tissue of a sample does not make them a resident type.
        if generic_id is not None and self.ontology.is_subtype(generic_id, HEMATOPOIETIC_CELL):
            return generic_id
        if generic_id is None and mentions_type:
            return None
        for tissue_tokens in tissue.names:
            term_id = self._match_tokens(tissue_tokens + implied_types + tokens, select_words(tissue_tokens))
            if term_id is not None and (generic_id is None or self.ontology.is_subtype(term_id, generic_id)):
                return term_id
        return generic_id

    def _match_tokens(self, tokens: list[str], tissue_words: Words = frozenset()) -> str | None:
        """Return the term that `tokens` denote, or None. Its name must be a proper superset of `tissue_words`."""
        words = select_words(tokens)
        longest_names = self._find_longest_names(words)
        term_id = self._select_term(self._get_terms(longest_names), words)
        tissue_names = [name for name in longest_names if tissue_words < name]
        if term_id is None or (tissue_words and term_id not in self._get_terms(tissue_names)):
            return None
        return term_id if _has_only_qualifiers(tokens, frozenset().union(*longest_names)) else None

    def _find_longest_names(self, words: Words) -> list[Words]:
        names = [name for name in self._index.find_contained_names(words) if not name <= AMBIGUOUS_WORDS]
        names = [name for name in names if not name <= MODIFIER_WORDS] or names
        names = [name for name in names if name.isdisjoint(TRANSIENT_STATES) or name == words]
        return [name for name in names if not any(name < other for other in names)]

    def _select_term(self, term_ids: set[str], words: Words) -> str | None:
        """Return the most specific term, or None if there are several.

        Several subtypes, as in "naive effector T", are replaced by a common ancestor that `words` also mention.
        """
        specific_ids = self._drop_ancestors(term_ids)
        if len(specific_ids) > 1:
            common_ids = {
                ancestor
                for ancestor in self._get_terms(self._index.find_contained_names(words))
                if all(self.ontology.is_subtype(term_id, ancestor) for term_id in specific_ids)
            }
            specific_ids = self._drop_ancestors(common_ids)
        return specific_ids[0] if len(specific_ids) == 1 else None

    def _drop_ancestors(self, term_ids: set[str]) -> list[str]:
        is_subtype = self.ontology.is_subtype
        return [term for term in term_ids if not any(is_subtype(other, term) for other in term_ids - {term})]

    def _get_terms(self, names: Collection[Words]) -> set[str]:
        return {term_id for name in names for term_id in self._index.terms_by_words[name]}


def _has_only_qualifiers(tokens: list[str], matched_words: Words) -> bool:
    """Return whether all unmatched tokens are qualifiers.

    Any word that precedes the matched noun is one, as in "iron recycling macrophage". Others must pass `_is_qualifier`.
    """
    is_letter = all(len(word) == 1 for word in matched_words) and "cell" not in tokens
    is_noun = not is_letter and not matched_words <= MODIFIER_WORDS - PROGENITOR_WORDS
    last_index = max(index for index, token in enumerate(tokens) if token in matched_words)
    for index, token in enumerate(tokens):
        if token in matched_words or token in STOP_WORDS:
            continue
        if token in BLOCKING_WORDS or token.startswith(NEGATING_PREFIXES):
            return False
        if not (is_noun and (index < last_index or len(token) <= MAX_CODE_LENGTH)) and not _is_qualifier(token):
            return False
    return True


def _is_qualifier(token: str) -> bool:
    """Recognize a state, an adjective, a number, a marker or a gene. The tokenizer drops the last "s" of a gene."""
    if token in STATE_WORDS or not token.isalpha() or ADJECTIVE_PATTERN.fullmatch(token):
        return True
    return is_known_symbol(token) or is_known_symbol(f"{token}s")
