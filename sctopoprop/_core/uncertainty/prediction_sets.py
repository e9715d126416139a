"""Prediction sets by thresholding the probabilities (least ambiguous set-valued classifiers, Sadinle et al. 2019)."""

import math
from dataclasses import dataclass

import numpy as np

from sctopoprop._core.methods.cross_validation import OutOfFoldScores
from sctopoprop._core.methods.protocol import TemperaturePrior
from sctopoprop._core.uncertainty.temperature import apply_temperature, fit_temperature
from sctopoprop._utils.arrays import EPSILON, normalize_scores, split_by_group, subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray

RANK_TOLERANCE = 1e-9  # keeps rounding error from raising an integer rank


@dataclass(frozen=True)
class CalibrationParams:
    implied_weight: Chosen[float] = 7.0  # in labels per class, of the distribution that the probabilities imply
    n_implied_quantiles: Chosen[int] = 200  # per class
    implied_sample_size: Chosen[int] = 4000
    class_miss_factor: Chosen[float] = 3.0  # the miss rate of one class, relative to `1 - coverage`
    # The lowest threshold of a class, relative to `1 - coverage`. A lower one would put a rare class in every set.
    min_threshold_factor: Chosen[float] = 0.2


@dataclass(frozen=True, eq=False)
class Calibration:
    """A temperature, and a weighted sample of the probability that the true class receives."""

    temperature: float | None
    true_class_probabilities: FloatVector
    weights: FloatVector
    class_indices: IndexArray | None = None  # set if each class has its own threshold
    # If set, the coverage is marginal, and no class is missed more than this many times as often as it allows.
    class_miss_factor: float | None = None

    def compute_thresholds(self, coverage: float, n_classes: int) -> FloatVector:
        """Return the smallest probability at which each class is in a set."""
        probabilities = self.true_class_probabilities
        marginal_threshold = _compute_threshold(probabilities, self.weights, coverage)
        if self.class_indices is None:
            return np.full(n_classes, marginal_threshold)
        class_coverage = coverage if self.class_miss_factor is None else 1 - self.class_miss_factor * (1 - coverage)
        thresholds = np.array(
            [
                _compute_threshold(probabilities[rows], _scale_to_unit_mean(self.weights[rows]), class_coverage)
                for rows in split_by_group(self.class_indices, n_classes)
            ]
        )
        if self.class_miss_factor is None:
            return thresholds
        min_threshold = CalibrationParams().min_threshold_factor * (1 - coverage)
        return np.minimum(np.maximum(thresholds, min_threshold), marginal_threshold)

    def predict_sets(self, probabilities: FloatMatrix, coverage: float) -> BoolMask:
        return apply_thresholds(probabilities, self.compute_thresholds(coverage, probabilities.shape[1]))


def apply_thresholds(probabilities: FloatMatrix, thresholds: FloatVector) -> BoolMask:
    """Return the sets, each of which contains at least the most probable class."""
    sets = probabilities >= thresholds.astype(probabilities.dtype)
    sets[np.arange(len(probabilities)), probabilities.argmax(axis=1)] = True
    return sets


def get_min_calibration_size(coverage: float) -> int:
    """Return the smallest number of calibration cells for which the conformal rank exists."""
    return math.ceil(coverage / (1 - coverage) - RANK_TOLERANCE)


def fit_split_conformal(
    probabilities: FloatMatrix, class_indices: IndexArray, temperature: float | None, per_class: bool
) -> Calibration:
    """Calibrate on held-out cells. `temperature` is only recorded."""
    true_class_probabilities = probabilities[np.arange(len(class_indices)), class_indices]
    weights = np.ones(len(class_indices))
    return Calibration(temperature, true_class_probabilities, weights, class_indices if per_class else None)


def fit_calibration(
    scores: FloatMatrix,
    out_of_fold: OutOfFoldScores,
    prior: TemperaturePrior | None,
    has_enough_labels: bool,
    params: CalibrationParams = CalibrationParams(),
) -> Calibration:
    """Estimate a calibration from the cross-validated labels and the `scores` of all cells.

    A few labels give a noisy threshold, and typical ones too high a threshold, so those of each class are pooled with
    the distribution that the probabilities of all cells imply. Each class is weighted by its fraction of the cells.
    Without a `prior`, no temperature is fitted.
    """
    labels = out_of_fold.labels
    sample = subsample(scores, params.implied_sample_size, 0)
    class_fractions = normalize_scores(sample).mean(axis=0, dtype=float) + EPSILON
    label_weights = labels.compute_weights(class_fractions)
    temperature = None
    set_temperature = None
    if prior is not None:
        temperature = fit_temperature(out_of_fold.scores, labels.class_indices, label_weights, prior)
        set_temperature = temperature * prior.set_temperature_factor
    observed = apply_temperature(out_of_fold.scores, temperature)[np.arange(len(labels)), labels.class_indices]
    if not has_enough_labels:
        return Calibration(temperature, observed, label_weights)

    n_quantiles = params.n_implied_quantiles
    implied_weights = apply_temperature(sample, set_temperature)
    implied = _compute_quantiles(apply_temperature(sample, temperature).T, implied_weights.T, n_quantiles)
    class_indices = np.r_[labels.class_indices, np.repeat(np.arange(labels.n_classes), n_quantiles)]
    weights = (class_fractions / (labels.class_counts + params.implied_weight))[class_indices]
    weights[len(labels) :] *= params.implied_weight / n_quantiles
    probabilities = np.concatenate([observed, *implied])
    return Calibration(
        temperature, probabilities, _scale_to_unit_mean(weights), class_indices, params.class_miss_factor
    )


def _compute_quantiles(values: FloatMatrix, weights: FloatMatrix, count: int) -> list[FloatVector]:
    """Return each row's weighted quantiles at the midpoints of `count` equal intervals."""
    levels = (np.arange(count) + 0.5) / count
    quantiles = []
    for row_values, row_weights in zip(values, weights, strict=True):
        order = row_values.argsort()
        cumulative_weights = (row_weights[order].astype(float) + EPSILON).cumsum()
        quantiles.append(row_values[order[cumulative_weights.searchsorted(levels * cumulative_weights[-1])]])
    return quantiles


def _scale_to_unit_mean(weights: FloatVector) -> FloatVector:
    return weights * len(weights) / (weights.sum() or 1)


def _compute_threshold(probabilities: FloatVector, weights: FloatVector, coverage: float) -> float:
    """Return the value at weighted rank `(n + 1) * coverage` from the top, or 0 if that rank does not exist."""
    order = np.argsort(-probabilities)
    rank = np.searchsorted(weights[order].cumsum(), coverage * (weights.sum() + 1) - RANK_TOLERANCE)
    return float(probabilities[order[rank]]) if rank < len(probabilities) else 0.0
