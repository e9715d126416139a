"""The Cell Ontology and the anatomy ontology Uberon, in the releases of the latest CELLxGENE schema."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from sctopoprop._domain.type_terms import FORBIDDEN_TERMS, TypeTerms
from sctopoprop._utils.validation import import_optional

# These group cells of unrelated lineages by one property. A monocyte, for example, is a progenitor cell.
UNINFORMATIVE_TERMS = frozenset(
    {
        "CL:0000000",  # cell
        "CL:0000064",  # ciliated cell
        "CL:0000145",  # professional antigen presenting cell
        "CL:0000151",  # secretory cell
        "CL:0000154",  # protein secreting cell
        "CL:0000211",  # electrically active cell
        "CL:0000219",  # motile cell
        "CL:0000225",  # anucleate cell
        "CL:0000226",  # single nucleate cell
        "CL:0000228",  # multinucleate cell
        "CL:0000234",  # phagocyte
        "CL:0000325",  # stuff accumulating cell
        "CL:0000393",  # electrically responsive cell
        "CL:0000404",  # electrically signaling cell
        "CL:0000457",  # biogenic amine secreting cell
        "CL:0000458",  # serotonin secreting cell
        "CL:0000518",  # phagocyte (sensu Vertebrata)
        "CL:0000630",  # supporting cell
        "CL:0002242",  # nucleate cell
        "CL:0002274",  # histamine secreting cell
        "CL:0011026",  # progenitor cell
        "CL:0011115",  # precursor cell
    }
)


@dataclass(frozen=True)
class Term:
    label: str
    synonyms: list[str]
    ancestor_distances: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class Ontology:
    version: str
    terms: Mapping[str, Term]  # without those that a CELLxGENE submission must not use
    replacements: Mapping[str, str]  # of obsolete terms

    def get_current_id(self, term_id: str | None) -> str | None:
        """Return the ID itself, the replacement of an obsolete one, or None."""
        while term_id is not None and term_id in self.replacements:
            term_id = self.replacements[term_id]
        return term_id if term_id in self.terms else None

    def is_subtype(self, term_id: str, ancestor_id: str) -> bool:
        return term_id == ancestor_id or ancestor_id in self.terms[term_id].ancestor_distances

    def build_type_terms(self, term_ids: Mapping[str, str]) -> TypeTerms:
        """Return the terms of some types, with the part of the ontology that is above them."""
        covering_ids = {ancestor for term_id in term_ids.values() for ancestor in self._rank_ancestors(term_id)}
        labels = {term_id: self.terms[term_id].label for term_id in sorted(covering_ids)}
        return TypeTerms(term_ids, self.version, labels, {term_id: self._rank_ancestors(term_id) for term_id in labels})

    def _rank_ancestors(self, term_id: str) -> list[str]:
        """Return the term and its informative ancestors, by their number of descendants and then by ID."""
        ancestors = self.terms[term_id].ancestor_distances.keys() & self.terms.keys()
        ranks = {ancestor: self._descendant_counts[ancestor] for ancestor in ancestors - UNINFORMATIVE_TERMS}
        return [term_id, *sorted(ranks, key=lambda ancestor: (ranks[ancestor], ancestor))]

    @cached_property
    def _descendant_counts(self) -> Counter[str]:
        return Counter(ancestor for term in self.terms.values() for ancestor in term.ancestor_distances)


def load_ontology(name: str = "CL") -> Ontology:
    return _read_ontology(import_optional("cellxgene_ontology_guide.supported_versions", "ontology").CXGSchema, name)


@cache
def _read_ontology(schema_class: Any, name: str) -> Ontology:
    schema = schema_class()
    entries = schema.ontology(name)
    terms = {
        term_id: Term(entry["label"], entry.get("synonyms", []), entry["ancestors"])
        for term_id, entry in entries.items()
        if not entry["deprecated"] and term_id not in FORBIDDEN_TERMS
    }
    replacements = {term_id: entry["replaced_by"] for term_id, entry in entries.items() if "replaced_by" in entry}
    return Ontology(schema.supported_ontologies[name]["version"], terms, replacements)
