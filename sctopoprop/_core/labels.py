"""The labels that a classifier is trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sctopoprop._utils.arrays import EPSILON, rank_within_groups
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class SubsampleParams:
    min_class_size: Chosen[int] = 5  # labels that each class keeps, even if the total then exceeds `max_count`


@dataclass(frozen=True, eq=False)
class TrainingLabels:
    """One row per labeled cell, sorted by cell index.

    A manual label was assigned to the individual cell. The others are weak: they come from markers, clusters or a
    coarser label, and the prediction can differ from them.
    """

    cell_indices: IndexArray
    class_indices: IndexArray
    is_manual: BoolMask
    n_classes: int
    sibling_codes: IndexArray | None = None  # per class; the subtypes of one parent share a code

    @classmethod
    def from_codes(cls, codes: IndexArray, n_classes: int, is_manual: BoolMask | bool = True) -> Self:
        """Create labels from a class index per cell, which is -1 for an unlabeled cell."""
        cell_indices = np.flatnonzero(codes >= 0)
        manual_mask = np.broadcast_to(is_manual, len(codes))[cell_indices]
        return cls(cell_indices, codes[cell_indices].astype(int), manual_mask, n_classes)

    def __len__(self) -> int:
        return len(self.cell_indices)

    def __getitem__(self, selection: BoolMask | IndexArray) -> TrainingLabels:
        return replace(
            self,
            cell_indices=self.cell_indices[selection],
            class_indices=self.class_indices[selection],
            is_manual=self.is_manual[selection],
        )

    @property
    def class_counts(self) -> IndexArray:
        return np.bincount(self.class_indices, minlength=self.n_classes)

    def compute_weights(self, class_fractions: FloatVector) -> FloatVector:
        """Return a weight per label, with mean 1, so that the total of each class is proportional to its fraction."""
        weights = (class_fractions / np.maximum(self.class_counts, 1))[self.class_indices]
        return weights * len(self) / max(weights.sum(), EPSILON)

    def to_codes(self, n_cells: int) -> IndexArray:
        """Return a class index per cell, which is -1 for an unlabeled cell."""
        codes = np.full(n_cells, -1)
        codes[self.cell_indices] = self.class_indices
        return codes

    def to_one_hot(self, n_cells: int) -> FloatMatrix:
        indicators = np.zeros((n_cells, self.n_classes))
        indicators[self.cell_indices, self.class_indices] = 1
        return indicators

    def get_balanced_subsample_mask(
        self, max_count: int, seed: int, params: SubsampleParams = SubsampleParams()
    ) -> BoolMask:
        """Select about `max_count` labels by capping the largest classes."""
        ranks = rank_within_groups(self.class_indices, seed)
        class_cap = np.sort(ranks)[max_count] if max_count < len(self) else max_count
        return ranks < max(params.min_class_size, class_cap)

    def subsample(self, max_count: int, seed: int) -> TrainingLabels:
        return self[self.get_balanced_subsample_mask(max_count, seed)]

    def assign_folds(self, n_folds: int, seed: int) -> IndexArray:
        """Return a stratified fold per label. The only label of a class gets -1, because it can't be held out."""
        counts = self.class_counts
        # The classes are ordered by their first label, so that their indices do not affect the folds.
        classes = self.class_indices[np.sort(np.unique(self.class_indices, return_index=True)[1])]
        class_offsets = np.zeros_like(counts)
        class_offsets[classes] = counts[classes].cumsum() - counts[classes]
        folds = (class_offsets[self.class_indices] + rank_within_groups(self.class_indices, seed)) % n_folds
        return np.where(counts[self.class_indices] > 1, folds, -1)
