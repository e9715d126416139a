import anndata as ad
import numpy as np
import pandas as pd
import pytest

from sctopoprop._anndata.maps import get_map_name, list_layout_keys, list_map_keys, read_umap


def make_adata(**column_counts):
    obsm = {name: np.full((4, count), float(index)) for index, (name, count) in enumerate(column_counts.items())}
    return ad.AnnData(obs=pd.DataFrame(index=list("abcd")), obsm=obsm)


def test_list_map_keys_orders_layouts_before_spatial_and_others():
    adata = make_adata(xy=2, spatial=3, X_mde=2, X_tsne=2, X_UMAP_harmony=3, X_stp_umap=2, X_umap=2, X_pca=50)
    expected_layouts = ["X_umap", "X_stp_umap", "X_UMAP_harmony", "X_tsne", "X_mde"]
    assert list_layout_keys(adata) == expected_layouts
    assert list_map_keys(adata) == [*expected_layouts, "spatial", "xy"]


def test_list_layout_keys_prefers_umap_of_key():
    assert list_layout_keys(make_adata(X_stp_umap=2, X_fine_umap=2), "fine") == ["X_fine_umap", "X_stp_umap"]


def test_list_map_keys_omits_results_and_entries_without_coordinates():
    adata = make_adata(stp_probs=2, fine_sets=2, X_stp_modes=2, X_stp_pca=2, X_umap=1, spatial_features=30)
    adata.obsm["X_tensor"] = np.zeros((4, 2, 2))
    adata.obsm["clonotypes"] = pd.DataFrame({"alpha": "a", "size": 1}, index=adata.obs_names)
    assert list_map_keys(adata) == []


def test_list_map_keys_lazy_data_finds_arrays_and_tables(tmp_path):
    pytest.importorskip("xarray")
    adata = make_adata(X_umap=2)
    adata.obsm["spatial"] = pd.DataFrame({"x": 1.0, "y": 2}, index=adata.obs_names)
    adata.write_h5ad(tmp_path / "data.h5ad")
    assert list_map_keys(ad.experimental.read_lazy(tmp_path / "data.h5ad")) == ["X_umap", "spatial"]


def test_read_umap_takes_two_columns_of_umap_only():
    np.testing.assert_array_equal(read_umap(make_adata(X_tsne=2, umap=3)), np.ones((4, 2)))
    assert read_umap(make_adata(X_tsne=2, spatial=2)) is None


@pytest.mark.parametrize(
    ("key", "expected"), [("X_stp_umap", "UMAP"), ("tsne", "t-SNE"), ("X_pca", "PC"), ("spatial", "spatial")]
)
def test_get_map_name_gives_axis_name(key, expected):
    assert get_map_name(key) == expected
