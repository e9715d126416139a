"""The tree of coarse and fine cell types."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from sctopoprop._domain.cell_types import normalize_type_name
from sctopoprop._domain.type_terms import TypeTerms
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask, IndexArray

type Parents = Mapping[Any, Any] | Literal["ontology"]


def is_ontology(parents: object) -> bool:
    return isinstance(parents, str) and parents == "ontology"


@dataclass(frozen=True)
class TypeHierarchy:
    """Names are compared after `normalize_type_name`. A type that is not listed is a root.

    Only `parents` affects training. The ontology in `terms` relates the types of a result, and makes no label coarse.
    """

    parents: Mapping[Any, Any] = field(default_factory=dict)
    terms: TypeTerms = field(default_factory=TypeTerms)

    @classmethod
    def from_parents(cls, parents: Parents | None) -> Self:
        """Validate the option `parents`. `"ontology"` gives an empty hierarchy, whose terms are assigned later."""
        if parents is None or is_ontology(parents):
            return cls()
        if isinstance(parents, str) or not hasattr(parents, "items"):
            actual = repr(parents) if isinstance(parents, str) else f"a {type(parents).__name__}"
            raise InputError(f"`parents` must be a mapping from fine to coarse type or 'ontology', got {actual}.")
        return cls(dict(parents.items()))

    def __bool__(self) -> bool:
        return bool(self.parents) or self.terms.is_hierarchy

    def get_ancestor_paths(self, cell_types: Collection[Any]) -> list[list[Any]]:
        """Return the path from its root to each type, including both."""
        if self.terms.is_hierarchy:
            return self.terms.get_ancestor_paths(cell_types)
        return self._follow_parents(cell_types)

    def _follow_parents(self, cell_types: Collection[Any]) -> list[list[Any]]:
        parents = {normalize_type_name(child): parent for child, parent in self.parents.items()}
        paths = []
        for cell_type in cell_types:
            path = [cell_type]
            while (name := normalize_type_name(path[0])) in parents and normalize_type_name(parents[name]) != name:
                path.insert(0, parents[name])
                if len(path) > len(parents) + 1:
                    raise InputError(f"`parents` contains a cycle at {path[0]!r}.")
            paths.append(path)
        return paths

    def get_ancestor_mask(self, cell_types: Collection[Any]) -> BoolMask:
        """Return a row per type and a column per node of the tree, which marks the type and its ancestors."""
        paths = [list(map(normalize_type_name, path)) for path in self.get_ancestor_paths(cell_types)]
        nodes = pd.Index(list(dict.fromkeys(chain(*paths))))
        return np.array([nodes.isin(path) for path in paths])

    def get_descendant_mask(self, ancestors: Collection[Any], cell_types: Collection[Any]) -> BoolMask:
        """Return, for each of `ancestors` and each of `cell_types`, whether the latter is a proper descendant."""
        rows = {normalize_type_name(name): row for row, name in enumerate(ancestors)}
        mask = np.zeros((len(ancestors), len(cell_types)), bool)
        for column, path in enumerate(self._follow_parents(cell_types)):
            mask[[rows[name] for name in map(normalize_type_name, path[:-1]) if name in rows], column] = True
        return mask

    def get_sibling_codes(self, cell_types: Collection[Any]) -> IndexArray | None:
        """Return a code per type, equal for the children of one parent, or None if all codes are equal or distinct."""
        keys = [normalize_type_name(path[-2:][0]) for path in self._follow_parents(cell_types)]
        codes, unique_keys = pd.factorize(pd.Index(keys, dtype=object))
        return codes if 1 < len(unique_keys) < len(keys) else None

    def find_coarse_types(self, cell_types: Collection[Any]) -> BoolMask:
        """Mark the types that have a descendant among `cell_types`."""
        return self.get_descendant_mask(cell_types, cell_types).any(axis=1)

    def find_lowest_common_ancestors(self, cell_types: Collection[Any], sets: BoolMask) -> list[Any]:
        """Return, for each row of `sets`, the finest type that contains all its `cell_types`, or None."""
        if self.terms.is_hierarchy:
            return [self.terms.find_common_name(list(compress(cell_types, row))) for row in sets]
        paths = self._follow_parents(cell_types)
        ancestors = []
        for row in sets:
            levels = zip(*(paths[column] for column in np.flatnonzero(row)), strict=False)
            shared = [names[0] for names in levels if len(set(map(normalize_type_name, names))) == 1]
            ancestors.append(shared[-1] if shared else None)
        return ancestors
