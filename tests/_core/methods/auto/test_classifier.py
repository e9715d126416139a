from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sctopoprop._core.methods.auto.params import AutoParams


@pytest.mark.parametrize("max_support_points", [600, 30])
def test_auto_classifier_recovers_clusters_and_scores_subsets_consistently(make_blobs, max_support_points):
    blobs = make_blobs(separation=5, n_labels=20)
    classifier = replace(blobs.classifier, params=AutoParams(max_support_points=max_support_points))
    fitted = classifier.fit(blobs.labels)
    scores = fitted.decision_function()
    cell_indices = np.array([299, 60, 170])
    assert np.mean(scores.argmax(axis=1) == blobs.true_classes) > 0.98
    np.testing.assert_allclose(fitted.decision_function(cell_indices), scores[cell_indices], atol=1e-4)
    assert fitted.compute_attributions(60, 0).sum() == pytest.approx(scores[60, 0], abs=1e-4)


def test_decision_function_is_weighted_mean_of_expert_scores(make_blobs, rng):
    blobs = make_blobs(separation=2)
    expert_weights = rng.dirichlet(np.ones(4))
    params = AutoParams(expert_weights=tuple(expert_weights), neighbor_weight=0.3)
    fitted = replace(blobs.classifier, params=params).fit(blobs.labels)
    expected = np.einsum("isek,s,e->ik", fitted.score_experts(np.arange(300)), [0.7, 0.3], expert_weights)
    np.testing.assert_allclose(fitted.decision_function(), expected, atol=1e-3)


def test_score_experts_corrected_lda_is_posterior_mean_of_gaussian_process(make_blobs):
    blobs = make_blobs(separation=2)
    params = AutoParams()
    fitted = blobs.classifier.fit(blobs.labels)
    lda, _, actual, _ = fitted.score_experts(np.arange(300))[:, 0].transpose(1, 0, 2)
    labeled = blobs.labels.cell_indices
    points = blobs.embedding.smoothed @ fitted.regression.whitening
    kernel = np.exp(-cdist(points, points[labeled]) / params.length_scale)
    residuals = np.eye(3)[blobs.labels.class_indices] - lda[labeled]
    expected = lda + kernel @ np.linalg.solve(kernel[labeled] + params.noise_variance * np.eye(24), residuals)
    np.testing.assert_allclose(actual, expected, atol=5e-3)
