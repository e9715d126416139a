"""Selects the cells that can be called confident at a given error rate."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._utils.arrays import split_by_group
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray


@dataclass(frozen=True)
class ErrorControlParams:
    class_error_factor: Chosen[float] = 1.5  # the limit within one predicted class, relative to `max_error`


@dataclass(frozen=True, eq=False)
class ErrorControl:
    error_probabilities: FloatVector  # that each cell's most probable class is wrong
    max_error: float
    is_pooled: bool  # the limit applies to the mean over the selected cells, instead of to each cell
    # If set, each predicted class has a limit too, because abundant classes dominate the pooled mean.
    predicted_classes: IndexArray | None = None

    def select_confident(self, candidate_mask: BoolMask, params: ErrorControlParams = ErrorControlParams()) -> BoolMask:
        """Return the largest set of candidates within the limit. Cells of equal probability are treated alike."""
        errors = self.error_probabilities
        if not self.is_pooled:
            return candidate_mask & (errors <= self.max_error)
        is_selected = candidate_mask & (errors <= _find_threshold(errors[candidate_mask], self.max_error))
        if (classes := self.predicted_classes) is not None:
            selected = np.flatnonzero(is_selected)
            class_limit = params.class_error_factor * self.max_error
            groups = split_by_group(classes[selected], classes.max() + 1)
            thresholds = np.array([_find_threshold(errors[selected[rows]], class_limit) for rows in groups])
            is_selected &= errors <= thresholds[classes]
        return is_selected


def _find_threshold(errors: FloatVector, max_mean: float) -> float:
    """Return the largest value up to which the mean of `errors` is at most `max_mean`."""
    values, counts = np.unique(errors, return_counts=True)
    is_within_limit = (values * counts).cumsum() <= max_mean * counts.cumsum()
    return float(values[is_within_limit].max(initial=max_mean))
