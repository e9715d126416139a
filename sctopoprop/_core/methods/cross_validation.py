"""Stratified k-fold cross-validation on the manual labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, IndexArray


@dataclass(frozen=True)
class CrossValidationParams:
    n_folds: Chosen[int] = 5
    # For a method that uses at most this many labels, fewer folds suffice if each training set still has as many.
    sufficient_label_count: Chosen[float] = np.inf

    def get_fold_count(self, n_labels: int) -> int:
        for count in range(2, self.n_folds):
            if n_labels * (count - 1) >= count * self.sufficient_label_count:
                return count
        return self.n_folds


@dataclass(frozen=True, eq=False)
class OutOfFoldScores:
    labels: TrainingLabels  # those that could be held out
    scores: FloatMatrix  # one row per label


@dataclass(frozen=True, eq=False)
class FoldFits[Fitted]:
    """One fit without each fold. Weak labels are in every training set."""

    labels: TrainingLabels  # those that are held out
    folds: IndexArray  # for each of them, the index of the fit that excludes it
    fits: list[Fitted]

    @classmethod
    def from_labels(
        cls,
        fit: Callable[[TrainingLabels], Fitted],
        labels: TrainingLabels,
        seed: int,
        context: ComputeContext,
        params: CrossValidationParams = CrossValidationParams(),
    ) -> Self:
        n_folds = params.get_fold_count(int(labels.is_manual.sum()))
        folds = np.where(labels.is_manual, labels.assign_folds(n_folds, seed), -1)
        used_folds, fit_indices = np.unique(folds[folds >= 0], return_inverse=True)
        fits = context.map(lambda fold: fit(labels[folds != fold]), list(used_folds), "Cross-validating")
        return cls(labels[folds >= 0], fit_indices, fits)

    def subsample(self, max_count: int, seed: int) -> FoldFits[Fitted]:
        rows = np.flatnonzero(self.labels.get_balanced_subsample_mask(max_count, seed))
        rows = subsample(rows, max_count, seed)  # the mask keeps a few labels of every class, however many there are
        return FoldFits(self.labels[rows], self.folds[rows], self.fits)

    def predict(self, score: Callable[[Fitted, IndexArray], FloatMatrix], context: ComputeContext) -> OutOfFoldScores:
        """Apply `score` to each fit and the cells that it excludes."""
        if not len(self.labels):
            return OutOfFoldScores(self.labels, np.empty((0, self.labels.n_classes), np.float32))
        cells = self.labels.cell_indices
        parts = context.map(lambda fold: score(self.fits[fold], cells[self.folds == fold]), list(np.unique(self.folds)))
        rows = np.argsort(self.folds, kind="stable").argsort()
        return OutOfFoldScores(self.labels, np.concatenate(parts, dtype=np.float32)[rows])
