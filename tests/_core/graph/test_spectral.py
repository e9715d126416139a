from unittest.mock import Mock

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.neighbors import kneighbors_graph

from sctopoprop import InputError
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._core.graph.chebyshev import ChebyshevParams, solve_by_filtering
from sctopoprop._core.graph.spectral import EigensolverParams, compute_eigenpairs
from sctopoprop._core.graph.transitions import normalize_symmetrically
from sctopoprop._core.graph.weights import compute_adjacency

SOLVER_PARAMS = {
    "dense": EigensolverParams(),
    "banded": EigensolverParams(max_dense_size=0, max_banded_bandwidth=1000),
    "filtered": EigensolverParams(max_dense_size=0, max_banded_bandwidth=0),
    "filtered_float32": EigensolverParams(max_dense_size=0, max_banded_bandwidth=0, max_float64_size=0),
}


@pytest.mark.parametrize("solver", SOLVER_PARAMS)
@pytest.mark.parametrize("n_modes", [4, 25])
@pytest.mark.parametrize(("separation", "n_components"), [(2, 1), (50, 3)])
def test_compute_eigenpairs_equals_dense_decomposition(make_blobs, context, solver, n_modes, separation, n_components):
    graph = make_blobs(separation=separation).graph.astype(float)
    matrix = np.eye(graph.shape[0]) - laplacian(graph.toarray(), normed=True)
    pairs = compute_eigenpairs(graph, n_modes, context, SOLVER_PARAMS[solver])
    assert np.count_nonzero(pairs.values == 1) == n_components
    np.testing.assert_allclose(pairs.values, np.linalg.eigvalsh(matrix)[::-1][:n_modes], atol=1e-6)
    np.testing.assert_allclose(matrix @ pairs.vectors, pairs.vectors * pairs.values, atol=1e-4)
    np.testing.assert_allclose(pairs.vectors.T @ pairs.vectors, np.eye(n_modes), atol=1e-6)


def test_compute_eigenpairs_more_components_than_modes_keeps_largest(make_blobs, context):
    blobs = make_blobs((50, 150, 100), separation=50)
    pairs = compute_eigenpairs(blobs.graph, 2, context)
    np.testing.assert_array_equal(pairs.vectors > 0, blobs.true_classes[:, None] == [1, 2])


def test_compute_eigenpairs_repeated_eigenvalue_beyond_block_converges(context):
    """The normalized hypercube has the eigenvalues 1 - 2 j / 10, each as often as j of 10 bits can be chosen."""
    nodes = np.arange(2**10)
    graph = sparse.csr_matrix(np.bitwise_count(nodes[:, None] ^ nodes) == 1, dtype=float)
    pairs = compute_eigenpairs(graph, 15, context, SOLVER_PARAMS["filtered"])
    np.testing.assert_allclose(pairs.values, [1, *[0.8] * 10, *[0.6] * 4], atol=1e-9)
    np.testing.assert_allclose(graph @ pairs.vectors / 10, pairs.vectors * pairs.values, atol=1e-8)


def test_compute_eigenpairs_low_eigenvalues_need_few_products(rng, context, monkeypatch):
    """The graph of an isotropic cluster has hardly any eigenvalue above 0.5."""
    graph = compute_adjacency(kneighbors_graph(rng.normal(size=(1500, 50)), 20))
    multiply = Mock(wraps=NumpyBackend().multiply_sparse)
    monkeypatch.setattr(NumpyBackend, "multiply_sparse", multiply)
    pairs = compute_eigenpairs(graph, 80, context)
    matrix = np.eye(1500) - laplacian(graph.toarray(), normed=True)
    np.testing.assert_allclose(pairs.values, np.linalg.eigvalsh(matrix)[::-1][:80], atol=1e-9)
    assert 0 < multiply.call_count < 300


def test_solve_by_filtering_too_few_rounds_raises(make_blobs, context):
    matrix = normalize_symmetrically(make_blobs().graph.astype(float))
    with pytest.raises(InputError, match="did not converge"):
        solve_by_filtering(matrix, 10, np.float64, 1e-8, context, ChebyshevParams(max_rounds=1))
