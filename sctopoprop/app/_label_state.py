"""The user's input: a tree of cell types, and the labels at each of its levels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sctopoprop._domain.cell_types import MAX_TYPES, normalize_type_name
from sctopoprop._domain.colors import fill_missing_colors
from sctopoprop._domain.label_table import ClusterLabelParams
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray

type TypeIds = NDArray[np.int16]

MAX_LEVELS = 3
NO_TYPE = -1  # also the parent of the types of level 0
UNDESCRIBED = -2  # in place of a group label: the markers or the model left the cell unknown


class Source(IntEnum):
    CELL = 0  # a manual label
    GROUP = 1  # a weak label


@dataclass(frozen=True)
class CellType:
    name: str
    parent_id: int
    color: str
    term_id: str | None = None


@dataclass(frozen=True, eq=False)
class LabelState:
    """An immutable set of types and labels. A type keeps its ID and its color for as long as it exists."""

    types: Mapping[int, CellType]
    type_ids: TypeIds  # indexed by source, level and cell

    @classmethod
    def create_empty(cls, n_cells: int) -> Self:
        return cls({}, np.full((len(Source), MAX_LEVELS, n_cells), NO_TYPE, np.int16))

    def get_type(self, type_id: int) -> CellType:
        if type_id not in self.types:
            raise InputError(f"The cell type with ID {type_id} no longer exists.")
        return self.types[type_id]

    def get_path(self, type_id: int) -> list[int]:
        """Return the ancestors of a type and the type itself, so that the index is the level."""
        return [] if type_id == NO_TYPE else [*self.get_path(self.get_type(type_id).parent_id), type_id]

    def get_ancestor_ids(self, type_ids: TypeIds, level: int) -> TypeIds:
        """Return the type at `level` on the path of each of `type_ids`, or NO_TYPE."""
        # NO_TYPE and UNDESCRIBED are negative, and index the extra entries at the end.
        ancestor_ids = np.full(max(self.types, default=0) + 1 - UNDESCRIBED, NO_TYPE, np.int16)
        for type_id in self.types:
            if level < len(path := self.get_path(type_id)):
                ancestor_ids[type_id] = path[level]
        return ancestor_ids[type_ids]

    def find_type(self, name: str) -> int:
        key = normalize_type_name(name)
        return next((type_id for type_id, item in self.types.items() if normalize_type_name(item.name) == key), NO_TYPE)

    def count_other_labels(self, cells: IndexArray, type_id: int) -> int:
        """Return how many of `cells` have a manual label that contradicts the type."""
        path = np.array(self.get_path(type_id))[:, None]
        manual_ids = self.type_ids[Source.CELL][: len(path), cells]
        return int(((manual_ids >= 0) & (manual_ids != path)).any(axis=0).sum())

    def add_type(self, name: str, parent_id: int, term_id: str | None) -> LabelState:
        if len(self.types) >= MAX_TYPES:
            raise InputError(f"The limit of {MAX_TYPES:,} cell types is reached.")
        color = fill_missing_colors([*(item.color for item in self.types.values()), None])[-1]
        type_id = max(self.types, default=NO_TYPE) + 1
        return replace(self, types={**self.types, type_id: CellType(name, parent_id, color, term_id)})

    def label_cells(self, cells: IndexArray, type_id: int, scope_id: int, seed: int) -> LabelState:
        """Give one cell a manual label, or a sample of several a weak one, as for a cluster.

        The cells are known to be of the type `scope_id`, so its levels get no label and need no new fit.
        """
        path = self.get_path(type_id)
        first_level = len(set(path[:-1]) & set(self.get_path(scope_id)))
        source = Source.CELL if len(cells) == 1 else Source.GROUP
        type_ids = self.type_ids.copy()
        previous_ids = type_ids[source:, first_level:, cells]  # a group keeps the manual labels in it
        is_subtype = (self.get_ancestor_ids(previous_ids, len(path) - 1) == type_id) & (previous_ids != type_id)
        type_ids[source:, first_level:, cells] = np.where(is_subtype, previous_ids, NO_TYPE)
        sample = subsample(cells, ClusterLabelParams().max_labels_per_cluster, seed)
        for level in range(first_level, len(path)):
            type_ids[source, level, sample] = path[level]
        return replace(self, type_ids=type_ids)

    def unlabel_cells(self, cells: IndexArray, scope_id: int) -> LabelState:
        type_ids = self.type_ids.copy()
        type_ids[:, len(self.get_path(scope_id)) :, cells] = NO_TYPE
        return replace(self, type_ids=type_ids)

    def rename_type(self, type_id: int, name: str, term_id: str | None) -> LabelState:
        if self.find_type(name) not in (NO_TYPE, type_id):
            raise InputError(f"The type {name!r} exists already. Merge the two types instead.")
        return replace(self, types={**self.types, type_id: replace(self.types[type_id], name=name, term_id=term_id)})

    def merge_types(self, type_id: int, target_id: int) -> LabelState:
        """Move the labels and the subtypes of a type to one of its siblings."""
        if type_id == target_id or self.get_path(type_id)[:-1] != self.get_path(target_id)[:-1]:
            raise InputError("Only two types with the same parent can be merged.")
        types = {
            other_id: replace(item, parent_id=target_id) if item.parent_id == type_id else item
            for other_id, item in self.types.items()
            if other_id != type_id
        }
        return LabelState(types, np.where(self.type_ids == type_id, np.int16(target_id), self.type_ids))

    def delete_type(self, type_id: int) -> LabelState:
        """Remove a type with its subtypes and their labels."""
        types = {other_id: item for other_id, item in self.types.items() if type_id not in self.get_path(other_id)}
        is_removed = np.isin(self.type_ids, list(self.types.keys() - types.keys()))
        return LabelState(types, np.where(is_removed, np.int16(NO_TYPE), self.type_ids))
