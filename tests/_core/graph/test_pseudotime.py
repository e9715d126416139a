import numpy as np
from scipy import sparse

from sctopoprop._core.graph.pseudotime import PseudotimeParams, compute_pseudotime

N_CELLS = 30
CHAIN = sparse.csr_matrix(np.eye(N_CELLS, k=1) + np.eye(N_CELLS, k=-1))


def test_compute_pseudotime_all_modes_equals_dense_definition(context):
    degrees = CHAIN.toarray().sum(axis=1)
    stationary = degrees / degrees.sum()
    accumulated = np.linalg.inv(np.eye(N_CELLS) - CHAIN.toarray() / degrees[:, None] + stationary) - np.eye(N_CELLS)
    distances = np.linalg.norm((accumulated - accumulated[0]) / np.sqrt(stationary), axis=1)
    actual = compute_pseudotime(CHAIN, np.array([0]), np.array([20]), context, PseudotimeParams(n_modes=N_CELLS))
    np.testing.assert_allclose(actual, distances / distances.max(), atol=1e-8)


def test_compute_pseudotime_starts_at_farthest_candidate_and_stays_in_component(context):
    time = compute_pseudotime(sparse.block_diag([CHAIN, CHAIN], "csr"), np.arange(25, 30), np.arange(10), context)
    assert time[N_CELLS - 1] == 0
    assert (np.diff(time[:N_CELLS]) < 0).all()
    assert np.isnan(time[N_CELLS:]).all()
