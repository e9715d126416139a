import numpy as np

import sctopoprop as stp
from sctopoprop.pl._scatter import MAX_POINTS, EmbeddingScatter, subsample_points


def test_subsample_points_rare_group_is_complete_and_last():
    group_codes = np.repeat([0, -1, 1], [900_000, 99_970, 30])
    indices = subsample_points(group_codes)
    assert len(indices) < 1.05 * MAX_POINTS
    assert (group_codes[indices[-30:]] == 1).all()


def test_subsample_points_many_groups_is_bounded():
    assert len(subsample_points(np.arange(500_000) % 2000)) < 1.05 * MAX_POINTS


def test_get_center_split_group_is_in_largest_part(adata):
    adata.obsm["X_umap"][:10] = np.repeat([[0, 0], [10, 10], [20, 5]], [3, 3, 4], axis=0)
    np.testing.assert_array_equal(EmbeddingScatter(adata, "stp", None).get_center(np.arange(10)), [20, 5])


def test_embedding_scatter_without_layout_draws_compute_umap_and_stores_nothing(adata):
    del adata.obsm["X_umap"]
    del adata.obsm["X_stp_pca"]
    adata.obsm["spatial"] = np.zeros((adata.n_obs, 2))
    expected = adata.copy()
    assert stp.pl.annotation(adata, confidence=False, show=False).get_xlabel() == "UMAP 1"
    assert (set(adata.obsm), set(adata.uns)) == (set(expected.obsm), set(expected.uns))
    stp.tl.compute_umap(expected)
    np.testing.assert_array_equal(EmbeddingScatter(adata, "stp", None).coordinates, expected.obsm["X_stp_umap"])


def test_embedding_scatter_subset_of_masked_run_maps_annotated_cells(adata):
    del adata.obsm["X_umap"]
    del adata.obsm["X_stp_pca"]
    adata.obsp.clear()
    stp.tl.propagate(adata, "labels", mask_obs=np.arange(adata.n_obs) < 300)
    coordinates = EmbeddingScatter(adata[:400], "stp", None).coordinates
    np.testing.assert_array_equal(np.isfinite(coordinates).all(axis=1), np.arange(400) < 300)


def test_embedding_scatter_spatial_basis_is_drawn(adata):
    adata.obsm["spatial"] = np.arange(adata.n_obs * 3).reshape(-1, 3)
    scatter = EmbeddingScatter(adata, "stp", "spatial")
    assert scatter.basis_name == "spatial"
    np.testing.assert_array_equal(scatter.coordinates, adata.obsm["spatial"][:, :2])


def test_embedding_scatter_missing_basis_raises(adata, expect_input_error):
    with expect_input_error("tsne"):
        stp.pl.annotation(adata, basis="tsne")
