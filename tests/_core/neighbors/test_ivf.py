import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from sctopoprop._core.neighbors.ivf import IVFIndex, IVFParams
from sctopoprop._core.neighbors.search import SearchParams, build_index, find_neighbors

APPROXIMATE = SearchParams(max_exact_points=100)
N_NEIGHBORS = 15
MIN_RECALL = 0.9


def assert_accurate_neighbors(result, distances):
    true_distances = np.take_along_axis(distances, result.indices, axis=1)
    radii = np.sort(distances, axis=1)[:, [N_NEIGHBORS - 1]]
    assert (true_distances <= radii).mean() > MIN_RECALL
    assert (np.diff(result.distances) >= 0).all()
    assert np.diff(np.sort(result.indices)).all()
    np.testing.assert_allclose(result.distances, true_distances, atol=1e-4)


@pytest.mark.parametrize(("metric", "n_dimensions"), [("euclidean", 3), ("euclidean", 20), ("cosine", 20)])
def test_ivf_index_reaches_recall(rng, context, metric, n_dimensions):
    points, queries = np.split(rng.normal(size=(2300, n_dimensions)).astype(np.float32), [2000])
    index = build_index(points, N_NEIGHBORS, metric, 0, context, APPROXIMATE)
    assert isinstance(index, IVFIndex)
    assert_accurate_neighbors(index.query(queries, context), cdist(queries, points, metric))
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, np.inf)
    assert_accurate_neighbors(find_neighbors(points, N_NEIGHBORS, metric, 0, context, APPROXIMATE), distances)


def make_curve(n_points, n_dimensions):
    return np.cos(np.pi * np.outer(np.linspace(0.1, 0.9, n_points), np.arange(1, n_dimensions + 1)))


def count_components(result):
    return connected_components(result.to_sparse(np.ones(result.indices.shape)), directed=False)[0]


@pytest.mark.parametrize(("metric", "n_dimensions"), [("euclidean", 2), ("euclidean", 12), ("cosine", 12)])
@pytest.mark.parametrize("seed", range(3))
def test_find_neighbors_thin_curve_is_connected(context, metric, n_dimensions, seed):
    points = make_curve(4000, n_dimensions).astype(np.float32)
    assert count_components(find_neighbors(points, N_NEIGHBORS, metric, seed, context, APPROXIMATE)) == 1


def test_find_neighbors_thin_curve_beside_large_cluster_is_connected(rng, context):
    """The cluster determines the probe radius."""
    points = np.r_[rng.normal(10, size=(5000, 30)), make_curve(1500, 30)].astype(np.float32)
    assert count_components(find_neighbors(points, N_NEIGHBORS, "euclidean", 0, context, APPROXIMATE)) == 2


def test_find_neighbors_distances_below_float32_resolution_reaches_recall(rng, context):
    points = (rng.choice([-1, 1], (3000, 1)) + 1e-4 * rng.normal(size=(3000, 12))).astype(np.float32)
    _, expected = KDTree(points).query(points, N_NEIGHBORS + 1)
    actual = find_neighbors(points, N_NEIGHBORS, "euclidean", 0, context, APPROXIMATE)
    assert (actual.indices[:, :, None] == expected[:, None]).any(axis=2).mean() > MIN_RECALL


def test_bounded_search_probes_fewer_lists_only_where_recall_is_costly(rng, context):
    bounded = SearchParams(ivf=IVFParams(max_candidates_per_neighbor=50))
    points = rng.normal(size=(12_000, 40)).astype(np.float32)

    def estimate_radii(points):
        indexes = [build_index(points, 16, "euclidean", 0, context, params) for params in (bounded, SearchParams())]
        return [index.lists.probe_radius for index in indexes]

    bounded_radius, full_radius = estimate_radii(points)
    assert bounded_radius < full_radius
    bounded_radius, full_radius = estimate_radii(points[:, :4])
    assert bounded_radius == full_radius
    actual = find_neighbors(points, N_NEIGHBORS, "euclidean", 0, context, bounded).distances[:300]
    expected = np.sort(cdist(points[:300], points), axis=1)[:, 1 : N_NEIGHBORS + 1]
    assert 1 < (actual / expected).mean() < 1.1


def test_find_neighbors_more_neighbors_than_small_lists_hold_are_all_valid(rng, context):
    points = np.r_[rng.normal(size=(3000, 5)), rng.normal(0, 1000, (40, 5))].astype(np.float32)
    indices = find_neighbors(points, 100, "euclidean", 0, context, APPROXIMATE).indices
    assert indices.min() >= 0
    assert np.diff(np.sort(indices)).all()
