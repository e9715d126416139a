import numpy as np
import pytest

from sctopoprop._core.mapping.structure import StructureParams, compute_correction_weight, correlate_structure

CLASSES = np.arange(12) % 4
WEIGHTS = np.full(12, 1 / 12)


def test_correlate_structure_all_genes_equals_pearson_correlation(rng):
    observed = rng.multinomial(999, rng.dirichlet(np.ones(50), 12)).astype(float)
    predicted = rng.dirichlet(np.ones(50), 12) / 2 + observed / 1998
    logs = np.log(np.stack([observed / 999, predicted]) + 0.5 / 50 + 1 / 1000)
    expected = np.corrcoef((logs - logs.mean(axis=1, keepdims=True)).reshape(2, -1))[0, 1]
    actual = correlate_structure(observed, predicted, WEIGHTS, StructureParams(max_gene_fraction=1))
    assert actual == pytest.approx(expected, rel=1e-5)


def test_correlate_structure_tolerates_platform_but_not_shuffled_genes(true_fractions, rng):
    predicted = true_fractions[CLASSES]
    observed = rng.poisson(30_000 * predicted * rng.lognormal(0, 0.7, 300)).astype(np.float32)
    assert correlate_structure(observed, predicted, WEIGHTS) > 0.9
    assert abs(correlate_structure(observed[:, rng.permutation(300)], predicted, WEIGHTS)) < 0.25


@pytest.mark.parametrize(("n_clusters", "depth"), [(1, 1000), (4, 0), (4, 1000)])
def test_correlate_structure_constant_prediction_is_zero(true_fractions, n_clusters, depth):
    fractions = true_fractions[:n_clusters].astype(np.float32)
    weights = np.full(n_clusters, 1 / n_clusters, np.float32)
    assert correlate_structure(depth * fractions, fractions[[0] * n_clusters], weights) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("span", "expected"), [(-1, 0), (0.1, 0), (0.175, 0.5), (1, 1)])
def test_compute_correction_weight_is_linear_in_span_and_ignores_offset(rng, span, expected):
    centroids = rng.normal(size=(4, 5))
    coordinates = span * centroids[CLASSES] + 100
    weight = compute_correction_weight(coordinates, np.eye(4)[CLASSES], WEIGHTS, centroids, np.full(4, 0.25))
    assert weight == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n_classes", [1, 4])
def test_compute_correction_weight_sorted_sample_is_zero(rng, n_classes):
    centroids = rng.normal(size=(n_classes, 5))
    probabilities = np.eye(n_classes)[np.zeros(12, int)]
    priors = np.full(n_classes, 1 / n_classes)
    assert compute_correction_weight(rng.normal(size=(12, 5)), probabilities, WEIGHTS, centroids, priors) == 0
