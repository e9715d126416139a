"""Assigns terms to the cell types of an annotation."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from sctopoprop._domain.cell_types import normalize_type_name
from sctopoprop._domain.hierarchy import Parents, is_ontology
from sctopoprop._domain.label_table import NamedLabels, get_type_indices, to_series
from sctopoprop._domain.ontology.resolver import TermResolver
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._domain.type_terms import UNKNOWN_TERM, TypeTerms, parse_term_id
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger

type TermIds = NamedLabels | pd.DataFrame | None


class TermAssigner:
    """A type gets its entry in `term_ids`, or else a known ID, or else the term that its name resolves to.

    Names are resolved only with `parents="ontology"`. Only that and `term_ids` load the ontology.
    """

    def __init__(self, known_terms: TypeTerms, parents: Parents | None, tissue: TissueLike, term_ids: TermIds) -> None:
        if tissue is not None and not is_ontology(parents):
            raise InputError(f"`tissue` requires parents='ontology', got tissue={tissue!r}.")
        self._known_terms = known_terms
        self._resolver = TermResolver(tissue) if is_ontology(parents) else None
        self._overrides = {} if term_ids is None else _parse_term_ids(term_ids, TermResolver())
        self._terms_by_name: dict[str, str | None] = {}

    def assign_terms(self, cell_types: Collection[Any]) -> TypeTerms:
        """Return the terms of `cell_types`. Each name is resolved and logged once, however often the labels change."""
        names = list(dict.fromkeys(map(str, cell_types)))
        if names and not self._terms_by_name:
            self._report_unused_overrides(names)
        new_terms = {name: self._find_term(name) for name in names if name not in self._terms_by_name}
        self._terms_by_name |= new_terms
        term_ids = {name: term for name in names if (term := self._terms_by_name[name]) not in (None, UNKNOWN_TERM)}
        if self._resolver is None:
            return TypeTerms(term_ids)
        if unresolved_names := [name for name, term in new_terms.items() if term is None]:
            logger.warning(
                "These cell types match no Cell Ontology term: %s. Give `tissue` or `term_ids`.",
                format_examples(unresolved_names, 20),
            )
        for name in filter(term_ids.__contains__, new_terms):
            logger.info("The term of %r is %s.", name, self._resolver.format_terms([term_ids[name]]))
        return self._resolver.ontology.build_type_terms(term_ids)

    def _find_term(self, name: str) -> str | None:
        if override := self._overrides.get(normalize_type_name(name)):
            return override
        known_id = parse_term_id(name) or self._known_terms.get_term_id(name)
        if self._resolver is None:
            return known_id
        return self._resolver.ontology.get_current_id(known_id) or self._resolver.resolve_name(name)

    def _report_unused_overrides(self, names: list[str]) -> None:
        keys = pd.Index(list(self._overrides))
        if len(unused_keys := keys[get_type_indices(keys, names) < 0]):
            logger.warning("`term_ids` names cell types that the labels lack: %s.", format_examples(unused_keys))


def _parse_term_ids(term_ids: TermIds, resolver: TermResolver) -> dict[str, str]:
    """Return an ID or `UNKNOWN_TERM` for each normalized name. A missing value overrides nothing."""
    if isinstance(term_ids, pd.DataFrame) and "term_id" in term_ids.columns:
        term_ids = term_ids["term_id"]
    if not isinstance(term_ids, Mapping | pd.Series):
        raise InputError(
            "`term_ids` must be a mapping or Series from cell type to Cell Ontology ID, or a table with the column "
            f"'term_id', got a {type(term_ids).__name__}."
        )
    overrides: dict[str, str] = {}
    for name, value in to_series(term_ids).dropna().items():
        term_id = UNKNOWN_TERM if normalize_type_name(value) == UNKNOWN_TERM else resolver.resolve_name(str(value))
        if term_id is None:
            candidates = resolver.format_terms(resolver.find_candidates(str(value))) or "none"
            raise InputError(
                f"`term_ids` maps {name!r} to {value!r}, which identifies no current term of the Cell Ontology "
                f"{resolver.ontology.version}. Similar terms: {candidates}."
            )
        if overrides.setdefault(normalize_type_name(name), term_id) != term_id:
            raise InputError(f"`term_ids` has two different terms for {name!r}.")
    return overrides
