"""The tissue context in which a cell type name is resolved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from sctopoprop._domain.ontology.graph import Ontology, load_ontology
from sctopoprop._domain.ontology.tokens import tokenize_name
from sctopoprop._domain.ontology.vocabulary import ABBREVIATIONS, TISSUE_ABBREVIATIONS, TISSUE_SYNONYMS
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger

type TissueLike = str | Sequence[str] | None


@dataclass(frozen=True)
class Tissue:
    """`names` are the words of the tissue and then of the structures that contain it, from the nearest."""

    names: list[list[str]]
    abbreviations: Mapping[str, str]


NO_TISSUE = Tissue([], ABBREVIATIONS)


def parse_tissues(tissue: TissueLike) -> list[Tissue]:
    names = [] if tissue is None else [tissue] if isinstance(tissue, str) else tissue
    if not isinstance(names, Sequence) or not all(isinstance(name, str) and tokenize_name(name) for name in names):
        raise InputError(f"`tissue` must be a name or an Uberon ID, or a list of them, got {tissue!r}.")
    return [_parse_tissue(name) for name in names]


def _parse_tissue(name: str) -> Tissue:
    anatomy = load_ontology("UBERON")
    key = _normalize_tissue_name(name)
    term_id = _index_tissues(anatomy).get(_normalize_tissue_name(TISSUE_SYNONYMS.get(key, key)))
    labels = [name]
    if term_id is None:
        logger.warning("tissue=%r is not in Uberon, so it applies only to the terms whose names contain it.", name)
    else:
        distances = anatomy.terms[term_id].ancestor_distances
        ancestors = sorted(distances.keys() & anatomy.terms.keys(), key=lambda key: (distances[key], key))
        labels = [anatomy.terms[ancestor].label for ancestor in (term_id, *ancestors)]
    abbreviations = dict(ABBREVIATIONS)
    for label in reversed(labels):
        abbreviations |= TISSUE_ABBREVIATIONS.get(label, {})
    return Tissue([tokenize_name(label) for label in labels], abbreviations)


@cache
def _index_tissues(anatomy: Ontology) -> dict[str, str]:
    """Return the Uberon ID of each normalized name. A label takes precedence over a synonym."""
    synonyms = [(name, term_id) for term_id, term in anatomy.terms.items() for name in (term_id, *term.synonyms)]
    labels = [(term.label, term_id) for term_id, term in anatomy.terms.items()]
    return {_normalize_tissue_name(name): term_id for name, term_id in synonyms + labels}


def _normalize_tissue_name(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").replace(":", " ").split()).removesuffix("s")
