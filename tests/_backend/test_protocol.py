"""Every array backend gives the results of dense NumPy."""

import numpy as np
import pytest
from scipy import sparse

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.numpy_backend import NUMBA_MIN_ROWS, NumpyBackend
from sctopoprop._backend.protocol import TILE_SIZE, InvertedLists
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._backend.torch_backend import TorchBackend


@pytest.fixture(params=["numpy", "torch"])
def backend(request):
    if request.param == "numpy":
        return NumpyBackend()
    pytest.importorskip("torch", reason="PyTorch is not installed")
    return TorchBackend("cpu")


def test_to_device_read_only_strided_array_round_trips(backend):
    array = np.arange(12, dtype=np.float32).reshape(3, 4)[::-1]
    array.flags.writeable = False
    np.testing.assert_array_equal(backend.to_host(backend.to_device(array)), array, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [40, 2 * NUMBA_MIN_ROWS])
@pytest.mark.parametrize("shape", [(50,), *((50, n_columns) for n_columns in (1, 2, 3, 7, 13, 32, 50, 131))])
def test_sparse_operator_product_equals_dense(backend, dtype, n_rows, shape):
    matrix = sparse.random(n_rows, 50, 0.1, "csr", dtype, rng=0)  # rows of 0 to about 15 entries
    values = np.random.default_rng(0).normal(size=shape).astype(dtype)
    with ComputeContext(backend, n_threads=2) as context:
        actual = SparseOperator(matrix, context) @ values
    np.testing.assert_allclose(actual, matrix.toarray() @ values, atol=1e-5, strict=True)


def test_sparse_operator_iterations_equal_dense(backend):
    matrix = sparse.random(30, 30, 0.1, "csr", rng=0)
    dense = matrix.toarray()
    operator = SparseOperator(matrix, ComputeContext(backend))
    identity = np.eye(30)
    np.testing.assert_allclose(operator.diffuse(identity, 1, 3), dense @ dense @ dense)
    np.testing.assert_allclose(operator.diffuse(identity, 0.8, 2), 0.64 * dense @ dense + 0.16 * dense + 0.2 * identity)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("probe_radius", [0, 0.3, 100])
def test_search_lists_equals_dense_sort_of_probed_lists(backend, dtype, probe_radius):
    rng = np.random.default_rng(0)
    list_starts = np.array([0, 1, 4, 6, 7, 9])
    point_lists = np.repeat(np.arange(5), np.diff(list_starts) * TILE_SIZE)
    points, centroids, queries = (rng.normal(size=(count, 6)) for count in (len(point_lists), 5, 90))
    assigned_lists = np.sort(rng.choice([0, 1, 3, 4], len(queries)))
    adjacent_lists = (np.arange(5)[:, None] + np.arange(4)).astype(np.int32) % 5

    def augment(rows):
        return np.column_stack([-2 * rows, (rows**2).sum(axis=1), np.ones(len(rows))]).astype(dtype)

    tiles = augment(points).reshape(-1, TILE_SIZE, 8).transpose(0, 2, 1).copy()
    lists = backend.lists_to_device(InvertedLists(tiles, list_starts, augment(centroids), adjacent_lists, probe_radius))
    augmented_queries = np.column_stack([queries, np.ones(len(queries)), (queries**2).sum(axis=1)]).astype(dtype)
    offsets, distances = backend.search_lists(lists, augmented_queries, assigned_lists, 5)

    for row, adjacent in enumerate(adjacent_lists[assigned_lists]):
        expected = ((points - queries[row]) ** 2).sum(axis=1)
        centroid_distances = ((centroids[adjacent] - queries[row]) ** 2).sum(axis=1)
        limit = centroid_distances.min() + probe_radius * np.sort(expected[point_lists == adjacent[0]])[4]
        probed = [adjacent[0], *adjacent[centroid_distances <= max(limit, centroid_distances[1:].min())]]
        expected[~np.isin(point_lists, probed)] = np.inf
        np.testing.assert_array_equal(offsets[row], expected.argsort()[:5])
        np.testing.assert_allclose(distances[row], np.sort(expected)[:5], atol=1e-5)
