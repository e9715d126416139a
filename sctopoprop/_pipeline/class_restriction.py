"""Limits a prediction to some of a model's classes. A cell of an excluded class becomes unknown."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._domain.config import UncertaintyConfig
from sctopoprop._domain.result import AnnotationResult
from sctopoprop._utils.arrays import get_row_maxima, normalize_scores, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray


@dataclass(frozen=True)
class RestrictionParams:
    excluded_prior_odds: Chosen[float] = 0.1  # the factor on the probability of an excluded class
    min_selected_probability: Chosen[float] = 0.01  # before that factor; below it, a cell is unknown


def restrict_classes(
    result: AnnotationResult,
    class_indices: IndexArray,
    config: UncertaintyConfig,
    params: RestrictionParams = RestrictionParams(),
) -> AnnotationResult:
    """Condition the probabilities on the classes. A set keeps each of them that it had, and so its coverage."""
    selected = result.probabilities[:, class_indices]
    totals = sum_rows(selected)
    prediction_sets = result.prediction_sets[:, class_indices]
    prediction_sets[np.arange(len(selected)), selected.argmax(axis=1)] = True
    is_excluded = (totals < params.min_selected_probability) & config.find_unknown
    posteriors = get_row_maxima(selected) / (totals + params.excluded_prior_odds * (1 - totals))
    return replace(
        result,
        probabilities=normalize_scores(selected),
        prediction_sets=prediction_sets,
        # Other sources of error, such as novelty, are kept as a factor on the certainty.
        error_probabilities=1 - posteriors * (1 - result.error_probabilities) / get_row_maxima(result.probabilities),
        is_unassigned=result.is_unassigned | is_excluded,
    )
