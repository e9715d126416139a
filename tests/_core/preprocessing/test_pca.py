import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA

from sctopoprop import InputError
from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop._core.preprocessing.pca import PCAParams, fit_pca

COUNTS = NormalizationState("counts")


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize(("n_components", "variance_exponent"), [(2, 0.25), (50, 0)], ids=["lanczos", "direct"])
def test_fit_pca_equals_scikit_learn(make_counts_adata, context, is_dense, n_components, variance_exponent):
    matrix = make_counts_adata((600, 400, 200)).X
    counts = matrix.toarray().astype(float)
    matrix = matrix.toarray() if is_dense else matrix
    values = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    expected = PCA(n_components, svd_solver="full").fit_transform(values / values.var(axis=0) ** variance_exponent)
    params = PCAParams(n_components=n_components, variance_exponent=variance_exponent)
    actual, _ = fit_pca(matrix, COUNTS, np.ones(matrix.shape[1], bool), context, params).transform(
        ChunkedMatrix(matrix), context
    )
    np.testing.assert_allclose(actual, expected, atol=1e-2)


def test_fit_pca_continuous_features_are_standardized(rng, context):
    values = rng.normal([0, 100, 7], [1, 10, 0], (200, 3)).astype(np.float32)
    projection = fit_pca(values, NormalizationState("features"), np.ones(3, bool), context)
    actual, _ = projection.transform(ChunkedMatrix(values), context)
    np.testing.assert_allclose(actual, stats.zscore(values[:, :2]), atol=1e-4)


def test_fit_pca_constant_matrix_raises(context):
    with pytest.raises(InputError, match="No gene varies"):
        fit_pca(np.ones((10, 200), np.float32), COUNTS, np.ones(200, bool), context)
