import numpy as np
import pytest
from scipy import sparse

from sctopoprop._backend.numpy_backend import NUMBA_MIN_ROWS
from sctopoprop._core.preprocessing.principal_axes import ScaledColumns


@pytest.mark.parametrize("n_total_rows", [0, NUMBA_MIN_ROWS])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_approximate_axes_have_variance_of_singular_vectors(rng, context, convert, n_total_rows):
    rates = np.exp(rng.normal(size=(900, 6)) @ rng.normal(0, 0.3, (6, 850)) - 2)
    values = np.log1p(rng.poisson(rates), dtype=np.float32)
    columns = np.arange(20, 850)
    means = values[:, columns].mean(axis=0)
    scales = values[:, columns].std(axis=0) ** -0.5
    blocks = [convert(block) for block in np.split(values, 3)]
    axes = ScaledColumns(blocks, columns, means, scales).approximate_axes(50, n_total_rows, context)

    scaled = (values[:, columns] - means) * scales
    _, singular_values, expected_axes = np.linalg.svd(scaled, full_matrices=False)
    np.testing.assert_allclose(np.abs(expected_axes[:6] @ axes[:, :6]), np.eye(6), atol=1e-3)
    assert 0.99 < ((scaled @ axes) ** 2).sum() / (singular_values[:50] ** 2).sum() <= 1
