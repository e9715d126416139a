"""`tl.compute_umap`, and the placement of a query on the UMAP of its reference."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import sctopoprop as stp

UMAP_KEY = "X_stp_umap"
CENTERS = np.array([[0, 0], [10, 0], [0, 10]])


def compute_purity(adata, column="truth"):
    """Return the fraction of each cell's ten nearest cells on the map that share its value of `column`."""
    values = adata.obs[column].to_numpy()
    _, nearest = KDTree(adata.obsm[UMAP_KEY]).query(adata.obsm[UMAP_KEY], 11)
    return (values[nearest[:, 1:]] == values[:, None]).mean()


def get_center_distances(adata):
    return np.linalg.norm(adata.obsm[UMAP_KEY] - CENTERS[adata.obs["truth"].cat.codes], np.inf, axis=1)


def add_umap(adata):
    noise = np.random.default_rng(0).uniform(-1, 1, (adata.n_obs, 2))
    adata.obsm["X_umap"] = CENTERS[adata.obs["truth"].cat.codes] + noise
    return adata


def test_compute_umap_counts_separates_types_and_survives_propagate(make_counts_adata, select_labels, tmp_path):
    adata = make_counts_adata()
    stp.tl.compute_umap(adata)
    expected = adata.obsm[UMAP_KEY].copy()
    assert expected.dtype == np.float32
    assert compute_purity(adata) == 1
    stp.tl.propagate(adata, select_labels(adata))
    adata.write_h5ad(tmp_path / "data.h5ad")
    np.testing.assert_array_equal(read_h5ad(tmp_path / "data.h5ad").obsm[UMAP_KEY], expected)


@pytest.mark.parametrize("n_cells", [300, 20_500])
def test_compute_umap_permuted_cells_and_other_thread_count_gives_same_map(make_blobs_adata, n_cells):
    adata = make_blobs_adata((n_cells - 100, 100), n_dimensions=10)
    order = np.random.default_rng(0).permutation(n_cells)
    permuted = adata[order].copy()
    stp.tl.compute_umap(adata, n_jobs=1)
    stp.tl.compute_umap(permuted, n_jobs=2)
    np.testing.assert_array_equal(permuted.obsm[UMAP_KEY], adata.obsm[UMAP_KEY][order])
    assert compute_purity(adata) > 0.999


def test_compute_umap_repeated_call_depends_on_seed_and_not_on_edits(make_blobs_adata):
    adata = make_blobs_adata()
    stp.tl.compute_umap(adata)
    expected = adata.obsm[UMAP_KEY].copy()
    adata.obsm[UMAP_KEY][:] = 0
    stp.tl.compute_umap(adata)
    stp.tl.compute_umap(adata, rng=1, key_added="other")
    np.testing.assert_array_equal(adata.obsm[UMAP_KEY], expected)
    assert not np.allclose(adata.obsm["X_other_umap"], expected)


@pytest.mark.parametrize("n_selected", [2, 3, 16, 17, 100])
def test_compute_umap_mask_maps_only_selected_cells(make_counts_adata, n_selected):
    adata = make_counts_adata()
    mask = np.arange(adata.n_obs) < n_selected
    stp.tl.compute_umap(adata, mask_obs=mask)
    assert np.isnan(adata.obsm[UMAP_KEY][~mask]).all()
    assert np.isfinite(adata.obsm[UMAP_KEY][mask]).all()
    assert len(np.unique(adata.obsm[UMAP_KEY][mask], axis=0)) == n_selected


@pytest.mark.parametrize("n_dimensions", [1, 12])
def test_compute_umap_identical_cells_gives_finite_map(n_dimensions):
    adata = AnnData(obsm={"X_pca": np.ones((50, n_dimensions))})
    stp.tl.compute_umap(adata)
    assert np.isfinite(adata.obsm[UMAP_KEY]).all()


def test_compute_umap_single_cell_raises_and_writes_nothing(make_blobs_adata):
    adata = make_blobs_adata()
    with pytest.raises(stp.InputError, match="at least two cells"):
        stp.tl.compute_umap(adata, mask_obs=np.arange(adata.n_obs) == 0)
    assert list(adata.obsm) == ["X_pca"]
    assert not adata.uns


def test_compute_umap_batch_key_mixes_batches(make_blobs_adata):
    adata = make_blobs_adata((300, 200, 100))
    adata.obs["batch"] = pd.Categorical(np.arange(adata.n_obs) % 2)
    adata.obsm["X_pca"][::2, -1] += 6
    stp.tl.compute_umap(adata)
    assert compute_purity(adata, "batch") > 0.95
    stp.tl.compute_umap(adata, batch_key="batch")
    assert compute_purity(adata, "batch") < 0.65
    assert compute_purity(adata) > 0.99


@pytest.mark.parametrize("has_embedding", [True, False])
def test_compute_umap_directed_user_graph_with_isolated_cell_is_laid_out(make_blobs_adata, has_embedding):
    adata = make_blobs_adata()
    groups = np.arange(adata.n_obs) % 4  # unrelated to the embedding
    adata.obs["group"] = groups
    weights = (groups[:, None] == groups) * (np.random.default_rng(0).random((adata.n_obs, adata.n_obs)) < 0.2)
    weights[0] = weights[:, 0] = 0
    adata.obsp["connectivities"] = sparse.csr_matrix(weights, dtype=float)
    adata.uns["neighbors"] = {"connectivities_key": "connectivities"}
    if not has_embedding:
        del adata.obsm["X_pca"]
    stp.tl.compute_umap(adata, neighbors_key="neighbors")
    assert compute_purity(adata, "group") > 0.98


@pytest.mark.parametrize("adapt", [True, False])
def test_predict_saved_model_places_query_on_reference_umap(make_counts_adata, method, adapt, tmp_path):
    stp.tl.fit(add_umap(make_counts_adata()), "truth", method=method).save(tmp_path / "model.stp")
    query = make_counts_adata(seed=1)
    mask = np.arange(query.n_obs) > 0
    stp.tl.predict(query, stp.Model.load(tmp_path / "model.stp"), adapt=adapt, mask_obs=mask)
    assert np.isnan(query.obsm[UMAP_KEY][0]).all()
    assert get_center_distances(query)[mask].max() <= 1


@pytest.mark.filterwarnings("ignore:Most of the query lies far")
def test_predict_cells_between_types_land_on_one_type(make_blobs_adata):
    model = stp.tl.fit(add_umap(make_blobs_adata((100, 100))), "truth")
    query = make_blobs_adata((200,), separation=4, seed=1)
    query.obsm["X_pca"][:, 1] += 4
    stp.tl.predict(query, model, adapt=False)
    distances = cdist(query.obsm[UMAP_KEY], CENTERS, "chebyshev")
    assert distances.min(axis=1).max() <= 1
    assert set(distances.argmin(axis=1)) == {0, 1}


def test_predict_without_adaptation_places_cell_independently(make_blobs_adata):
    model = stp.tl.fit(add_umap(make_blobs_adata()), "truth")
    query = make_blobs_adata(seed=1)
    single_cell = query[:1].copy()
    for adata in (query, single_cell):
        stp.tl.predict(adata, model, adapt=False)
    np.testing.assert_allclose(single_cell.obsm[UMAP_KEY], query.obsm[UMAP_KEY][:1], atol=1e-4)


def test_fit_umap_of_some_cells_places_query_among_those(make_blobs_adata):
    reference = add_umap(make_blobs_adata())
    reference.obsm["X_umap"][::2] = np.nan
    query = make_blobs_adata(seed=1)
    stp.tl.predict(query, stp.tl.fit(reference, "truth"))
    assert get_center_distances(query).max() <= 1


def test_predict_model_without_umap_removes_previous_placement_and_computes_none(make_blobs_adata):
    reference = make_blobs_adata()
    model_without_umap = stp.tl.fit(reference, "truth")
    stp.tl.compute_umap(reference)
    query = make_blobs_adata(seed=1)
    stp.tl.predict(query, stp.tl.fit(reference, "truth"))
    assert compute_purity(query) > 0.99
    stp.tl.predict(query, model_without_umap)
    assert UMAP_KEY not in query.obsm
