"""Uncertainty under distribution shift, where a calibration on the reference no longer holds."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.uncertainty.temperature import compute_logits
from sctopoprop._utils.arrays import sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix


@dataclass(frozen=True)
class ShiftTemperatureParams:
    max_temperature_factor: Chosen[float] = 8.0
    n_bisections: Chosen[int] = 8


def estimate_accuracy(first: FloatMatrix, second: FloatMatrix) -> float:
    """Estimate an ensemble's accuracy from the agreement of two unlike classifiers (Jiang et al. 2022).

    The agreement of their top classes overestimates it, because they share errors. The agreement of classes sampled
    from their probabilities underestimates it. The estimate is the mean of the two rates.
    """
    return float(np.mean(first.argmax(axis=1) == second.argmax(axis=1)) + sum_rows(first * second).mean()) / 2


def fit_temperature_to_accuracy(
    scores: FloatMatrix,
    accuracy: float,
    min_temperature: float,
    params: ShiftTemperatureParams = ShiftTemperatureParams(),
) -> float:
    """Return the least temperature, from `min_temperature` up, at which the mean top probability is `accuracy`."""
    logits = np.ascontiguousarray(compute_logits(scores).T)
    logits -= logits.max(axis=0)
    low = min_temperature
    high = min_temperature * params.max_temperature_factor
    for _ in range(params.n_bisections):
        middle = float(np.sqrt(low * high))
        if np.mean(1 / np.exp(logits / np.float32(middle)).sum(axis=0)) > accuracy:
            low = middle
        else:
            high = middle
    return low


def predict_cumulative_sets(probabilities: FloatMatrix, total: float) -> BoolMask:
    """Return each cell's most probable classes, as many as it takes for their probabilities to reach `total`.

    These are adaptive prediction sets (Romano et al. 2020), whose coverage does not rely on a mix of easy cells.
    """
    descending = -np.sort(-probabilities, axis=1)
    last_ranks = (descending[:, :-1].cumsum(axis=1) < total).sum(axis=1)
    return probabilities >= np.take_along_axis(descending, last_ranks[:, None], axis=1)
