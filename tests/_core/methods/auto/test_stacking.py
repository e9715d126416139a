from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.params import AutoParams
from sctopoprop._core.methods.auto.stacking import fit_convex_weights, stack_experts


@pytest.mark.parametrize("seed", range(5))
def test_fit_convex_weights_equals_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(4, 30)) + rng.uniform(0, 3, (4, 1)) * rng.normal(size=30)
    prior = rng.dirichlet(np.ones(4))
    expected = minimize(
        lambda weights: np.square(weights @ errors).mean() + 2 / 30 * np.square(weights - prior).sum(),
        prior,
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(fit_convex_weights(errors, prior, 2), expected, atol=1e-4)


def test_fit_convex_weights_without_errors_returns_prior():
    np.testing.assert_allclose(fit_convex_weights(np.zeros((3, 5)), [0.2, 0, 0.8], 2), [0.2, 0, 0.8], atol=1e-6)


def test_stack_experts_classes_that_are_not_linearly_separable_favor_gaussian_process(make_blobs):
    blobs = make_blobs(sizes=(100,) * 4, n_labels=15)
    corners = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]], np.float32)[blobs.true_classes]
    points = corners + np.random.default_rng(0).normal(0, 0.1, corners.shape).astype(np.float32)
    classifier = replace(blobs.classifier, embedding=replace(blobs.embedding, scaled=points, smoothed=points))
    labels = replace(blobs.labels, class_indices=blobs.labels.class_indices // 2, n_classes=2)
    stacked, out_of_fold = stack_experts(classifier, labels)
    assert sum(stacked.params.expert_weights[2:]) > 0.85
    np.testing.assert_array_equal(out_of_fold.scores.argmax(axis=1), labels.class_indices)


def test_stack_experts_weak_labels_keep_prior_weights(make_blobs):
    blobs = make_blobs()
    labels = TrainingLabels.from_codes(blobs.labels.to_codes(300), 3, is_manual=False)
    stacked, out_of_fold = stack_experts(blobs.classifier, labels)
    assert stacked.params == AutoParams()
    assert out_of_fold.scores.shape == (0, 3)
