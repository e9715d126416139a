"""Temperature scaling (Guo et al. 2017)."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.methods.protocol import TemperaturePrior
from sctopoprop._utils.arrays import MIN_LOGIT, normalize_scores, sample_indices, softmax
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

PROBABILITY_FLOOR = 1e-3  # divided among the classes before the log; saved models rely on it


@dataclass(frozen=True)
class TemperatureParams:
    max_samples: Chosen[int] = 5000
    max_log_deviation: Chosen[int] = 3  # from the prior temperature
    log_tolerance: Chosen[float] = 1e-3


def apply_temperature(scores: FloatMatrix, temperature: float | None) -> FloatMatrix:
    """Convert scores to probabilities. Without a temperature they are only clipped at zero and normalized."""
    if temperature is None:
        return normalize_scores(scores)
    return softmax(compute_logits(scores) / np.float32(temperature))


def fit_temperature(
    scores: FloatMatrix,
    class_indices: IndexArray,
    sample_weights: FloatVector | None = None,
    prior: TemperaturePrior = TemperaturePrior(),
    params: TemperatureParams = TemperatureParams(),
) -> float:
    """Return the maximum a posteriori temperature for held-out `scores` and their true classes."""
    from scipy.optimize import minimize_scalar

    if not len(class_indices):
        return prior.unvalidated_temperature
    rows = sample_indices(len(class_indices), params.max_samples, 0)
    weights = np.ones(len(rows)) if sample_weights is None else sample_weights[rows]
    logits = compute_logits(scores[rows])
    logits -= logits.max(axis=1, keepdims=True)
    label_entries = (np.arange(len(rows)), class_indices[rows])

    def compute_loss(log_deviation: float) -> float:
        scaled = np.maximum(logits * np.float32(1 / (prior.temperature * np.exp(log_deviation))), MIN_LOGIT)
        probabilities = np.exp(scaled[label_entries], dtype=float) / np.exp(scaled).sum(axis=1, dtype=float)
        log_likelihoods = np.log(probabilities + prior.outlier_likelihood)
        return float(-weights @ log_likelihoods + (log_deviation / prior.log_std) ** 2 / 2)

    bounds = (-params.max_log_deviation, params.max_log_deviation)
    optimum = minimize_scalar(compute_loss, bounds=bounds, options={"xatol": params.log_tolerance})
    return float(prior.temperature * np.exp(optimum.x))


def compute_logits(scores: FloatMatrix) -> FloatMatrix:
    probabilities = normalize_scores(scores)
    probabilities += PROBABILITY_FLOOR / scores.shape[1]
    return np.log(probabilities, out=probabilities)
