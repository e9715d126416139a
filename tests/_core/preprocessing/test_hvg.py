import numpy as np
import pytest
from scipy import sparse

from sctopoprop._core.preprocessing.hvg import GeneMoments, HVGParams, compute_gene_moments, select_variable_genes


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_compute_gene_moments_uneven_blocks_equals_numpy(rng, context, convert):
    values = rng.poisson(1, (100, 8)).astype(np.float32)
    moments = compute_gene_moments([convert(values[:30]), convert(values[30:])], context)
    np.testing.assert_allclose([moments.means, moments.variances], [values.mean(axis=0), values.var(axis=0)], rtol=1e-5)


def test_select_variable_genes_without_counts_ranks_candidates_by_variance():
    variances = np.array([3.0, 9, 1, 5, 2])
    assert select_variable_genes(variances, None, variances < 9, HVGParams(n_genes=2)).tolist() == [0, 3]


def test_select_variable_genes_with_counts_prefers_overdispersed_gene():
    moments = GeneMoments(means=np.ones(4), variances=np.array([2.0, 3, 9, 1]))
    actual = select_variable_genes(
        np.array([1.0, 2, 3, 4]), moments, np.ones(4, bool), HVGParams(n_genes=1, n_mean_bins=1)
    )
    assert actual.tolist() == [2]
