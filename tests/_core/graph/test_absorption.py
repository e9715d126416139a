import numpy as np
import pytest
from scipy import sparse

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.absorption import AbsorptionParams, compute_absorption_probabilities
from sctopoprop._utils.exceptions import InputError


def make_chain(n_cells, forward_probability):
    weights = np.full(n_cells - 1, forward_probability, float)
    graph = sparse.csr_matrix(sparse.diags_array([weights, 1 - weights], offsets=[1, -1]))
    graph.eliminate_zeros()
    return graph, np.r_[1, np.full(n_cells - 2, -1), 0]


@pytest.mark.parametrize("forward_probability", [0.5, 0.52, 0.9, 1])
def test_compute_absorption_probabilities_chain_equals_gamblers_ruin(forward_probability):
    actual = compute_absorption_probabilities(*make_chain(500, forward_probability), 2, ComputeContext())
    ratio = 1 / forward_probability - 1
    positions = np.arange(500)
    expected = positions / 499 if ratio == 1 else (1 - ratio**positions) / (1 - ratio**499)
    np.testing.assert_allclose(actual, np.c_[expected, 1 - expected], atol=2e-5)


@pytest.mark.parametrize("seed", range(5))
def test_compute_absorption_probabilities_random_graph_with_sinks_equals_matrix_power(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random((60, 60)) * (rng.random((60, 60)) < 0.05)
    states = np.r_[0, 0, 1, 2, np.full(56, -1)]
    limit = np.where((states >= 0)[:, None] | ~weights.any(axis=1, keepdims=True), np.eye(60), weights)
    limit = np.linalg.matrix_power(limit / limit.sum(axis=1, keepdims=True), 2**20)
    expected = limit @ (states[:, None] == np.arange(3))
    expected[~expected.any(axis=1)] = np.nan
    actual = compute_absorption_probabilities(sparse.csr_matrix(weights), states, 3, ComputeContext())
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_compute_absorption_probabilities_unconverged_solution_raises():
    with pytest.raises(InputError, match="did not converge"):
        compute_absorption_probabilities(*make_chain(500, 0.5), 2, ComputeContext(), AbsorptionParams(max_iterations=5))
