import numpy as np
import pytest

from sctopoprop._core.uncertainty.shift import (
    ShiftTemperatureParams,
    estimate_accuracy,
    fit_temperature_to_accuracy,
    predict_cumulative_sets,
)
from sctopoprop._core.uncertainty.temperature import apply_temperature


@pytest.fixture
def probabilities(rng):
    return rng.dirichlet(np.full(5, 0.4), 200).astype(np.float32)


def test_estimate_accuracy_is_mean_of_top_class_and_sampled_agreement():
    first = np.array([[1, 0], [0.75, 0.25]])
    second = np.array([[0.75, 0.25], [0.25, 0.75]])
    assert estimate_accuracy(first, second) == pytest.approx((0.5 + (0.75 + 0.375) / 2) / 2)


@pytest.mark.parametrize("temperature", [0.7, 1.5, 3.5])
def test_fit_temperature_to_accuracy_recovers_planted_temperature(probabilities, temperature):
    accuracy = apply_temperature(probabilities, temperature).max(axis=1).mean()
    assert fit_temperature_to_accuracy(probabilities, accuracy, 0.5) == pytest.approx(temperature, rel=0.01)


def test_fit_temperature_to_accuracy_unreachable_accuracy_stops_at_bounds(probabilities):
    max_temperature = 0.5 * ShiftTemperatureParams().max_temperature_factor
    assert fit_temperature_to_accuracy(probabilities, 1, 0.5) == 0.5
    assert fit_temperature_to_accuracy(probabilities, 0, 0.5) == pytest.approx(max_temperature, rel=0.01)


@pytest.mark.parametrize("total", [0, 0.5, 0.9, 0.999])
def test_predict_cumulative_sets_equals_greedy_loop(probabilities, total):
    expected = np.zeros(probabilities.shape, bool)
    for row, selected in zip(probabilities, expected, strict=True):
        for class_index in np.argsort(-row):
            selected[class_index] = True
            if row[selected].sum() >= total:
                break
    np.testing.assert_array_equal(predict_cumulative_sets(probabilities, total), expected)


def test_predict_cumulative_sets_ties_are_all_included():
    sets = predict_cumulative_sets(np.array([[0.25, 0.5, 0.25, 0]]), 0.6)
    assert sets.tolist() == [[True, True, True, False]]


@pytest.mark.parametrize("shape", [(2, 1), (0, 3)])
def test_predict_cumulative_sets_one_class_or_no_rows_keeps_shape(shape):
    np.testing.assert_array_equal(predict_cumulative_sets(np.ones(shape), 0.9), np.ones(shape, bool), strict=True)
