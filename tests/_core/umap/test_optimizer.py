import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import curve_fit
from scipy.spatial.distance import cdist

from sctopoprop._core.umap.optimizer import (
    OptimizerParams,
    compute_attraction,
    compute_repulsion,
    optimize_layout,
    sample_neighbors,
)

PARAMS = OptimizerParams()


def compute_similarity(distances, a=PARAMS.a, b=PARAMS.b):
    return 1 / (1 + a * distances ** (2 * b))


def test_optimizer_params_fit_umap_curve_of_min_dist_half():
    distances = np.linspace(0, 3, 300)
    expected, _ = curve_fit(compute_similarity, distances, np.minimum(np.exp(0.5 - distances), 1), (1, 1))
    np.testing.assert_allclose([PARAMS.a, PARAMS.b], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("compute_gradient", "compute_probability"),
    [(compute_attraction, compute_similarity), (compute_repulsion, lambda values: 1 - compute_similarity(values))],
)
def test_compute_gradient_equals_finite_differences(rng, compute_gradient, compute_probability):
    offsets = rng.uniform(0.7, 8, 100) * np.exp(2j * np.pi * rng.random(100))
    expected = sum(
        np.log(compute_probability(abs(offsets + step)) / compute_probability(abs(offsets - step))) * step / 2e-10
        for step in (1e-5, 1e-5j)
    )
    np.testing.assert_allclose(compute_gradient(offsets.astype(np.complex64), PARAMS), expected, rtol=5e-3)


def test_compute_repulsion_close_points_is_bounded():
    assert abs(compute_repulsion(np.linspace(0, 1, 1000).astype(np.complex64), PARAMS)).max() <= 4


def test_sample_neighbors_frequencies_equal_normalized_weights(rng):
    weights = rng.random((30, 30)) * (rng.random((30, 30)) < 0.4)
    weights[7] = 0
    samples = sample_neighbors(sparse.csr_matrix(weights), 200, rng)
    weights[7, 7] = 1
    frequencies = (samples[:, :, None] == np.arange(30)).mean(axis=0)
    np.testing.assert_allclose(frequencies, weights / weights.sum(axis=1, keepdims=True), atol=1 / 200)
    assert not frequencies[weights == 0].any()


@pytest.mark.parametrize("seed", range(3))
def test_optimize_layout_disconnected_cliques_separate_from_random_start(seed):
    groups = np.arange(120) % 4
    is_same_group = groups[:, None] == groups
    initial = np.random.default_rng(seed).normal(0, 5, (120, 2))
    layout = optimize_layout(sparse.csr_matrix(is_same_group - np.eye(120)), initial, seed)
    nearest = cdist(layout, layout).argsort(axis=1)[:, :10]
    assert (groups[nearest] == groups[:, None]).all()
