import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from sctopoprop._core.neighbors.search import SearchParams, find_neighbors, infer_metric


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_find_neighbors_exact_search_equals_scikit_learn(rng, context, metric):
    points = rng.normal(1, size=(300, 12))
    distances, indices = NearestNeighbors(n_neighbors=7, metric=metric).fit(points).kneighbors()
    actual = find_neighbors(points, 7, metric, 0, context)
    np.testing.assert_array_equal(actual.indices, indices)
    np.testing.assert_allclose(actual.distances, distances, atol=1e-5)


@pytest.mark.parametrize("max_exact_points", [100, 10_000], ids=["ivf", "exact"])
def test_find_neighbors_duplicates_excludes_self(rng, context, max_exact_points):
    points = np.repeat(rng.normal(size=(3, 12)), 400, axis=0).astype(np.float32)
    actual = find_neighbors(points, 5, "euclidean", 0, context, SearchParams(max_exact_points=max_exact_points))
    assert (actual.indices != np.arange(1200)[:, None]).all()
    assert (actual.indices // 400 == np.arange(1200)[:, None] // 400).all()


def test_find_neighbors_few_points_returns_all_others(context):
    actual = find_neighbors(np.array([[0.0], [1], [3]]), 15, "euclidean", 0, context)
    assert actual.indices.tolist() == [[1, 2], [0, 2], [1, 0]]


@pytest.mark.parametrize(
    ("mean", "n_dimensions", "expected"), [(0, 20, "cosine"), (5, 20, "euclidean"), (0, 2, "euclidean")]
)
def test_infer_metric_is_cosine_only_for_centered_components(rng, mean, n_dimensions, expected):
    assert infer_metric(rng.normal(mean, size=(200, n_dimensions))) == expected
