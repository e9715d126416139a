import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from sctopoprop._core.linalg.logistic import LogisticParams, fit_logistic_regression


@pytest.mark.parametrize("n_classes", [2, 3])
def test_fit_logistic_regression_equals_numerical_optimum(rng, context, n_classes):
    class_indices = np.arange(120) % n_classes
    samples = (rng.normal(size=(120, 4)) + np.eye(4)[class_indices]) * [1, 10, 0.05, 1] + 2
    weights = rng.uniform(0.1, 2, 120)

    def compute_logits(variables):
        return samples @ variables[n_classes:].reshape(4, -1) + variables[:n_classes]

    def compute_loss(variables):
        log_likelihoods = log_softmax(compute_logits(variables), axis=1)[np.arange(120), class_indices]
        return LogisticParams().l2_penalty / 2 * np.square(variables[n_classes:]).sum() - weights @ log_likelihoods

    expected = softmax(compute_logits(minimize(compute_loss, np.zeros(5 * n_classes)).x), axis=1)
    model = fit_logistic_regression(
        samples.astype(np.float32), class_indices, n_classes, weights, context, LogisticParams(tolerance=0)
    )
    np.testing.assert_allclose(softmax(model.decision_function(samples), axis=1), expected, atol=5e-3)


def test_fit_logistic_regression_class_without_samples_gets_low_probability(rng, context):
    class_indices = 2 * (np.arange(60) % 2)
    samples = (rng.normal(size=(60, 3)) + 3 * np.eye(3)[class_indices]).astype(np.float32)
    model = fit_logistic_regression(samples, class_indices, 3, np.ones(60), context)
    assert softmax(model.decision_function(samples), axis=1)[:, 1].max() < 0.01
