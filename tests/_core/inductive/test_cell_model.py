import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from sctopoprop._core.inductive.cell_model import CellModel, Discriminant, WhitenedRegression
from sctopoprop._core.linalg.kernel_ridge import KernelRidge
from sctopoprop._core.linalg.linear_model import LinearModel

IDENTITY = LinearModel(np.eye(3), np.zeros(3))


def test_cell_model_is_weighted_sum_of_experts(rng):
    scaled, smoothed, support_points, coefficients = rng.normal(size=(4, 10, 3))
    regression = WhitenedRegression(2 * np.eye(3), KernelRidge(support_points, 5.0, coefficients))
    model = CellModel(Discriminant(IDENTITY), 0.7, LinearModel(np.eye(6, 3, k=-3), np.zeros(3)), 0.2, regression)
    expected = 0.7 * softmax(scaled, axis=1) + 0.2 * softmax(smoothed, axis=1)
    expected += np.exp(-cdist(2 * smoothed, support_points) / 5) @ coefficients
    np.testing.assert_allclose(model.predict(scaled, smoothed), expected)


def test_discriminant_siblings_divide_probability_of_their_parent(rng):
    points = rng.normal(size=(10, 3))
    sibling_lda = LinearModel(np.zeros((3, 3)), np.log([3, 50, 1]))
    actual = Discriminant(IDENTITY, sibling_lda, np.array([0, 1, 0])).predict_proba(points)
    other_probabilities = softmax(points, axis=1)[:, [1]]
    expected = (1 - other_probabilities) * [0.75, 0, 0.25] + other_probabilities * [0, 1, 0]
    np.testing.assert_allclose(actual, expected)
