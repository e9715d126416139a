import numpy as np
from scipy import stats

from sctopoprop._core.uncertainty.composition import (
    CompositionParams,
    MisclassificationModel,
    estimate_confusion_prior,
)

COUNTS = np.array([[300, 700]])


def test_compute_fraction_intervals_manual_labels_equals_jeffreys_interval():
    bounds = MisclassificationModel(COUNTS, np.zeros_like(COUNTS), np.ones((2, 2))).compute_fraction_intervals(0.9, 0)
    np.testing.assert_allclose(bounds[:, 0, 0], stats.beta(300.5, 700.5).interval(0.9), atol=3e-3)


def test_compute_fraction_intervals_known_confusion_moves_interval():
    bounds = MisclassificationModel(COUNTS, COUNTS, 1e6 * np.array([[1, 0], [0.5, 0.5]])).compute_fraction_intervals(
        0.9, 0
    )
    np.testing.assert_allclose(bounds[:, 0, 0], (1 + np.array(stats.beta(300.5, 700.5).interval(0.9))) / 2, atol=3e-3)


def test_draw_counts_known_confusion_moves_only_predicted_cells():
    model = MisclassificationModel(COUNTS, COUNTS - 100, 1e9 * np.array([[1, 0], [0.5, 0.5]]))
    np.testing.assert_allclose(list(model.draw_counts(2, 0)), [[[600, 400]]] * 2, rtol=1e-3)


def test_estimate_confusion_prior_equals_manual_calculation():
    actual = estimate_confusion_prior(np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]]), np.array([0, 1, -1]), 2)
    np.testing.assert_allclose(actual, [[1.81, 0.2, 0], [0.4, 1.61, 0], [0.3, 0.2, 0.51]])


def test_compute_fraction_intervals_merged_rare_confusions_give_similar_bounds(rng):
    probabilities = rng.dirichlet(np.full(40, 0.3), 400) * 0.3 + 0.7 * np.eye(40)[np.arange(400) % 40]
    prior = estimate_confusion_prior(probabilities, np.arange(400) % 40, 40)
    counts = rng.integers(50, 500, (1, 41))
    actual, expected = (
        MisclassificationModel(
            counts, counts, prior, CompositionParams(3000, n_confused_types=count)
        ).compute_fraction_intervals(0.9, 0)
        for count in (16, 40)
    )
    np.testing.assert_allclose(actual.mean(axis=2), expected.mean(axis=2), rtol=0.05)
    np.testing.assert_allclose(actual, expected, rtol=0.2)
