from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn.covariance import ShrunkCovariance

from sctopoprop._core.linalg.lda import LDAParams
from sctopoprop._core.mapping import discriminant
from sctopoprop._core.mapping.discriminant import DiscriminantParams, classify_by_metacells, self_train

CENTERS = np.float32([[0, 0], [4, 0], [0, 4]])
CODES = np.repeat([0, 1, 2], [30, 90, 60])


@pytest.fixture
def points(rng):
    return (CENTERS[CODES] + rng.normal(size=(len(CODES), 2)) @ [[1, 0.3], [0, 0.6]]).astype(np.float32)


def compute_tempered_posteriors(points, means, samples, sample_codes, priors):
    """Use Gaussians with the shrunk covariance of `samples` within their groups."""
    residuals = np.vstack(
        [samples[sample_codes == code] - samples[sample_codes == code].mean(axis=0) for code in set(sample_codes)]
    )
    covariance = ShrunkCovariance(shrinkage=LDAParams().shrinkage).fit(residuals).covariance_
    log_densities = np.column_stack([stats.multivariate_normal.logpdf(points, mean, covariance) for mean in means])
    return special.softmax(log_densities / DiscriminantParams().temperature + np.log(priors), axis=1)


def test_classify_by_metacells_shifted_centers_equal_gaussian_mixture(
    points, make_profiles, make_clusters, true_fractions, context, monkeypatch
):
    monkeypatch.setattr(discriminant, "BLOCK_ROWS", 50)
    profiles = replace(
        make_profiles(true_fractions[:2]), class_indices=np.array([0, 0, 1]), sizes=np.array([4, 12, 64])
    )
    composition = np.float32([2, 1]) / 3
    actual = classify_by_metacells(points, CENTERS + 7, profiles, make_clusters(CODES), composition, context)
    means = CENTERS + points.mean(axis=0) - CENTERS[CODES].mean(axis=0)
    posteriors = compute_tempered_posteriors(points, means, points, CODES, [1, 3, 8])
    np.testing.assert_allclose(actual, posteriors @ np.eye(2)[[0, 0, 1]], atol=1e-4)


@pytest.mark.parametrize("composition", [[1, 0], [0, 1]])
def test_classify_by_metacells_one_cluster_of_identical_cells_is_finite(
    make_profiles, make_clusters, true_fractions, context, composition
):
    profiles = make_profiles(true_fractions[:1], n_empty_classes=1)
    points = np.ones((5, 2), np.float32)
    clusters = make_clusters([0] * 5)
    actual = classify_by_metacells(points, CENTERS[:1], profiles, clusters, np.float32(composition), context)
    assert actual.tolist() == [[1, 0]] * 5


def test_self_train_equals_lda_and_keeps_small_class(points, context):
    probabilities = (0.1 + 0.7 * np.eye(3, dtype=np.float32))[CODES]
    original = probabilities.copy()
    sample = np.arange(0, len(CODES), 2)  # leaves class 0 with too few pseudo-labels
    actual = self_train(points, probabilities, sample, context)
    used = sample[CODES[sample] > 0]
    means = [points[used[CODES[used] == code]].mean(axis=0) for code in (1, 2)]
    posteriors = compute_tempered_posteriors(points, means, points[used], CODES[used], np.sqrt([45, 30]))
    np.testing.assert_allclose(actual[:, 1:], posteriors * (1 - original[:, :1]), atol=1e-4)
    np.testing.assert_array_equal(actual[:, 0], original[:, 0])
    np.testing.assert_array_equal(probabilities, original)


def test_self_train_one_predicted_class_keeps_probabilities(points, context):
    probabilities = np.tile(np.float32([0.3, 0.7]), (len(points), 1))
    np.testing.assert_array_equal(self_train(points, probabilities, np.arange(len(points)), context), probabilities)
