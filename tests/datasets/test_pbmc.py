import sctopoprop as stp


def test_pbmc68k_has_cell_types_and_embeddings():
    adata = stp.datasets.pbmc68k()
    assert adata.shape == (700, 765)
    assert adata.obs["bulk_labels"].nunique() == 10
    assert {"X_pca", "X_umap"} <= set(adata.obsm)
