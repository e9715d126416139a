import numpy as np

import sctopoprop as stp


def test_markers_dots_show_each_types_genes_and_positive_fractions(adata):
    ax = stp.pl.markers(adata, n_genes=2, show=False)
    genes = [label.get_text() for label in ax.get_xticklabels()]
    assert [gene[:5] for gene in genes] == [f"<i>g{code}" for code in np.repeat(range(4), 2)]
    expected = (adata[:, genes].to_df() > 0).groupby(adata.obs["stp"], observed=True).mean()
    np.testing.assert_allclose(ax.collections[0].get_sizes() / 50, expected.to_numpy().ravel(), atol=1e-5)


def test_markers_without_genes_raises(lineage_adata, expect_input_error):
    with expect_input_error("require expression values"):
        stp.pl.markers(lineage_adata)
