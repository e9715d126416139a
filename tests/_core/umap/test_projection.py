import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sctopoprop._core.neighbors.protocol import KNNResult
from sctopoprop._core.umap.projection import project_cells


def make_neighbors(rng, n_points, n_queries=500):
    distances = np.sort(rng.uniform(1, 2, (n_queries, 8)), axis=1).astype(np.float32)
    return KNNResult(rng.integers(n_points, size=(n_queries, 8)), distances)


@pytest.mark.parametrize("n_clusters", [2, 3, 8])
def test_project_cells_neighbors_in_distant_clusters_lands_in_one(rng, context, n_clusters):
    angles = 2 * np.pi * np.arange(n_clusters) / n_clusters
    centers = 10 * np.c_[np.cos(angles), np.sin(angles)]
    coordinates = centers.repeat(20, axis=0) + rng.uniform(-0.5, 0.5, (20 * n_clusters, 2))
    actual = project_cells(make_neighbors(rng, len(coordinates)), coordinates, context)
    assert cdist(actual, centers, "chebyshev").min(axis=1).max() <= 0.5


def test_project_cells_equidistant_neighbors_gives_mean_of_majority(context):
    coordinates = np.array([[50, 50], [0, 0], [1, 0], [0, 2], [51, 50]])
    neighbors = KNNResult(np.arange(5)[None], np.ones((1, 5), np.float32))
    np.testing.assert_allclose(project_cells(neighbors, coordinates, context), [[1 / 3, 2 / 3]], rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_project_cells_commutes_with_scale_of_map(rng, context, scale):
    coordinates = rng.normal(size=(100, 2))
    neighbors = make_neighbors(rng, 100)
    expected = project_cells(neighbors, coordinates, context)
    np.testing.assert_allclose(project_cells(neighbors, scale * coordinates, context) / scale, expected, atol=1e-5)
