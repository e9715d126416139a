import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian

from sctopoprop._core.graph.transitions import apply_time_bias, compute_transition_matrix, normalize_symmetrically

WEIGHTS = np.array([[0.0, 1, 3], [1, 0, 2], [3, 2, 0]])


def test_compute_transition_matrix_isolated_cell_gets_self_loop():
    graph = sparse.csr_matrix([[0.0, 1, 3], [2, 0, 0], [0, 0, 0]])
    assert compute_transition_matrix(graph).toarray().tolist() == [[0, 0.25, 0.75], [1, 0, 0], [0, 0, 1]]


def test_normalize_symmetrically_complements_scipy_laplacian():
    actual = normalize_symmetrically(sparse.csr_matrix(WEIGHTS)).toarray()
    np.testing.assert_allclose(actual, np.eye(3) - laplacian(WEIGHTS, normed=True))


def test_apply_time_bias_favors_later_cells_and_ignores_nan():
    factor = np.exp(2 * np.tanh(0.5))
    actual = apply_time_bias(sparse.csr_matrix(WEIGHTS), np.array([0, 0.1, np.nan]), beta=2, tau=0.2)
    np.testing.assert_allclose(actual.toarray(), [[0, factor, 3], [1 / factor, 0, 2], [3, 2, 0]])
