import numpy as np
import pytest

from sctopoprop._core.linalg.krylov import approximate_eigenvectors


@pytest.mark.parametrize("rank", [200, 20, 3])
def test_approximate_eigenvectors_equals_known_ones_up_to_rank(rng, rank):
    axes = np.linalg.qr(rng.normal(size=(200, rank))).Q
    matrix = ((axes * 0.8 ** np.arange(rank)) @ axes.T).astype(np.float32)
    start = matrix @ rng.normal(size=(200, 8)).astype(np.float32)
    actual = approximate_eigenvectors(matrix.__matmul__, start, 5, 40)
    np.testing.assert_allclose(actual.T @ actual, np.eye(actual.shape[1]), atol=1e-5)
    count = min(rank, 5)
    np.testing.assert_allclose(np.abs(axes[:, :count].T @ actual[:, :count]), np.eye(count), atol=1e-3)
