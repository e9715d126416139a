"""The Cell Ontology terms of the cell types of one annotation. Using them does not load the ontology."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sctopoprop._domain.cell_types import normalize_type_name

# The CELLxGENE schema requires this value for a cell with no term, and forbids these terms.
UNKNOWN_TERM = "unknown"
FORBIDDEN_TERMS = frozenset({"CL:0000255", "CL:0000257", "CL:0000548"})
TERM_ID_PATTERN = re.compile(r"CL[:_](\d{7})", re.IGNORECASE)


def parse_term_id(value: object) -> str | None:
    """Return an ID in the form "CL:0000084", or None if `value` is not one that a result may hold."""
    match = TERM_ID_PATTERN.fullmatch(str(value).strip())
    term_id = None if match is None else f"CL:{match[1]}"
    return None if term_id in FORBIDDEN_TERMS else term_id


@dataclass(frozen=True)
class TypeTerms:
    """The term ID of each cell type and, with `parents="ontology"`, the labels and ancestors of those terms."""

    term_ids: Mapping[str, str] = field(default_factory=dict)  # by type name; a type with no term is not listed
    ontology_version: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    # Each term, followed by its ancestors from the most specific one. All lists follow one total order.
    ancestors: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.term_ids) or self.is_hierarchy

    @property
    def is_hierarchy(self) -> bool:
        return self.ontology_version is not None

    def get_term_id(self, cell_type: Any) -> str | None:
        return self._term_ids_by_key.get(normalize_type_name(cell_type))

    def find_common_term(self, cell_types: Iterable[Any]) -> str | None:
        """Return the most specific term that covers all `cell_types`, or None."""
        first, *others = map(self._list_covering_terms, cell_types)
        return next((term for term in first if all(term in terms for terms in others)), None)

    def find_common_name(self, cell_types: Sequence[Any]) -> Any:
        """Return the only type, or the label of the most specific term that covers several, or None."""
        return cell_types[0] if len(cell_types) == 1 else self.labels.get(self.find_common_term(cell_types) or "")

    def get_ancestor_paths(self, cell_types: Collection[Any]) -> list[list[Any]]:
        """Reduce the ontology to a tree, in which a parent is the most specific term that covers more types."""
        covered_indices: dict[str, set[int]] = {}
        for index, cell_type in enumerate(cell_types):
            for term in self._list_covering_terms(cell_type):
                covered_indices.setdefault(term, set()).add(index)
        paths = []
        for index, cell_type in enumerate(cell_types):
            path = [cell_type]
            indices = {index}
            for term in self._list_covering_terms(cell_type):
                if covered_indices[term] > indices:
                    indices = covered_indices[term]
                    if normalize_type_name(label := self.labels.get(term, term)) != normalize_type_name(path[0]):
                        path.insert(0, label)
            paths.append(path)
        return paths

    def rename_types(self, old_names: Iterable[Any], new_names: Iterable[Any]) -> TypeTerms:
        """Give each new name that has no term the one that covers the types which it replaces."""
        replaced_types: dict[str, list[Any]] = {}
        for old_name, new_name in zip(old_names, new_names, strict=True):
            replaced_types.setdefault(str(new_name), []).append(old_name)
        term_ids = {
            name: term
            for name, cell_types in replaced_types.items()
            if (term := self.get_term_id(name) or self.find_common_term(cell_types))
        }
        return replace(self, term_ids={**self.term_ids, **term_ids})

    @cached_property
    def _term_ids_by_key(self) -> dict[str, str]:
        return {normalize_type_name(name): term for name, term in self.term_ids.items()}

    def _list_covering_terms(self, cell_type: Any) -> Sequence[str]:
        term = self.get_term_id(cell_type)
        return [] if term is None else self.ancestors.get(term, [term])
