"""Expression matrices, embeddings and graphs in the forms that users supply."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctopoprop as stp


def normalize_total(counts, target_sum=1e4):
    return counts / counts.sum(axis=1, keepdims=True) * target_sum


def standardize_columns(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def scale_counts(counts):
    return standardize_columns(np.log1p(normalize_total(counts)))


def compute_embedding(adata, **options):
    stp.tl.neighbors(adata, n_pcs=2, **options)
    return adata.obsm["X_stp_pca"]


COUNT_CONVERTERS = {
    "dense": lambda counts: counts,
    "csc": sparse.csc_matrix,
    "csr array": sparse.csr_array,
    "uint8": lambda counts: sparse.csr_matrix(counts.astype(np.uint8)),
    "int64": lambda counts: counts.astype(np.int64),
    "cpm": lambda counts: normalize_total(counts.astype(float), 1e6),
    "log": lambda counts: sparse.csr_matrix(np.log1p(normalize_total(counts))),
    "log of median total": lambda counts: np.log1p(normalize_total(counts, 317)),
    "log2 cpm": lambda counts: np.log2(1 + normalize_total(counts, 1e6)),
}


@pytest.mark.parametrize(("assay", "target_sum"), [("rna", 10_000), ("panel", 300)])
def test_neighbors_counts_embedding_equals_dense_pca(make_counts_adata, assay, target_sum):
    adata = make_counts_adata()
    log_values = np.log1p(normalize_total(adata.X.toarray().astype(float), target_sum))
    pareto_scaled = (log_values - log_values.mean(axis=0)) / np.sqrt(log_values.std(axis=0))
    left_vectors, singular_values, _ = np.linalg.svd(pareto_scaled, full_matrices=False)
    expected = (left_vectors * singular_values)[:, :2]
    np.testing.assert_allclose(np.abs(compute_embedding(adata, assay=assay)), np.abs(expected), atol=1e-2)


@pytest.mark.parametrize("representation", COUNT_CONVERTERS)
def test_neighbors_any_count_representation_gives_same_embedding(make_counts_adata, representation):
    adata = make_counts_adata()
    adata.X = COUNT_CONVERTERS[representation](adata.X.toarray())
    original = adata.X.copy()
    np.testing.assert_allclose(compute_embedding(adata), compute_embedding(make_counts_adata()), atol=1e-2)
    assert (original != adata.X).sum() == 0


@pytest.mark.parametrize(("source", "layer"), [("raw", None), ("counts", None), ("custom", "custom")])
def test_neighbors_scaled_x_uses_available_counts(make_counts_adata, source, layer, caplog):
    caplog.set_level(logging.INFO, "sctopoprop")
    adata = make_counts_adata()
    if source == "raw":
        adata.raw = adata.copy()
    else:
        adata.layers[source] = adata.X.copy()
    adata.X = scale_counts(adata.X.toarray())
    actual = compute_embedding(adata, layer=layer)
    assert source in caplog.text
    np.testing.assert_allclose(actual, compute_embedding(make_counts_adata()), atol=1e-3)


def test_propagate_only_scaled_values_recovers_types(make_counts_adata, select_labels, compute_accuracy):
    adata = make_counts_adata()
    adata.X = scale_counts(adata.X.toarray())
    stp.tl.propagate(adata, select_labels(adata))
    assert compute_accuracy(adata) == 1


def test_neighbors_few_continuous_features_are_divided_by_range(make_blobs_adata):
    values = make_blobs_adata(n_dimensions=6).obsm["X_pca"] * [1, 10, 100, 1000, 1, 1] + 5000
    adata = ad.AnnData(values)
    stp.tl.neighbors(adata)
    expected = (values - values.mean(axis=0)) / np.ptp(np.quantile(values, [0.001, 0.999], axis=0), axis=0)
    np.testing.assert_allclose(adata.obsm["X_stp_pca"], expected, atol=1e-3)


@pytest.mark.parametrize("marked_by", ["feature_types", "name", "mask_var"])
def test_neighbors_antibody_features_are_excluded(make_counts_adata, marked_by):
    genes = make_counts_adata()
    antibody_counts = np.random.default_rng(0).integers(0, 2, (genes.n_obs, 5)) * 5000.0
    suffix = "_TotalSeqB" if marked_by == "name" else ""
    var = pd.DataFrame(index=[*genes.var_names, *(f"CD{index}{suffix}" for index in range(5))])
    adata = ad.AnnData(sparse.hstack([genes.X, sparse.csr_matrix(antibody_counts)], "csr"), var=var)
    is_gene = adata.var_names.isin(genes.var_names)
    if marked_by == "feature_types":
        adata.var["feature_types"] = np.where(is_gene, "Gene Expression", "Antibody Capture")
    actual = compute_embedding(adata, mask_var=is_gene if marked_by == "mask_var" else None)
    np.testing.assert_allclose(actual, compute_embedding(genes), atol=1e-3)


def test_propagate_empty_cells_get_no_data_status(make_counts_adata, select_labels, compute_accuracy, method):
    adata = make_counts_adata()
    counts = adata.X.toarray()
    counts[:, -2:] = [0, 4]  # constant genes
    counts[-3:] = 0
    adata.X = sparse.csr_matrix(counts)
    stp.tl.propagate(adata, select_labels(adata), method=method)
    assert compute_accuracy(adata[:-3]) > 0.9
    assert list(adata.obs["stp_status"][-3:]) == ["no data"] * 3
    assert adata.obs[["stp", "stp_best"]][-3:].isna().all(axis=None)
    assert adata.obsm["stp_sets"][-3:].all()
    np.testing.assert_allclose(adata.obsm["stp_probs"][-3:], 1 / 3)


def test_propagate_non_finite_embedding_raises_with_count(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    adata.obsm["X_pca"][:2, 0] = [np.nan, np.inf]
    with pytest.raises(stp.InputError, match=r"(?=.*X_pca)(?=.*\b2\b)"):
        stp.tl.propagate(adata, select_labels(adata))


def test_propagate_non_finite_counts_raise_with_count(make_counts_adata, select_labels):
    adata = make_counts_adata()
    adata.X.data[0] = np.nan
    with pytest.raises(stp.InputError, match=r"(?=.*NaN)(?=.*\b1\b)"):
        stp.tl.propagate(adata, select_labels(adata))


def test_propagate_negative_graph_weights_raise_with_count(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    adata.obsp["connectivities"] = -sparse.eye(adata.n_obs, k=adata.n_obs - 3, format="csr")
    with pytest.raises(stp.InputError, match=r"(?=.*connectivities)(?=.*\b3\b)"):
        stp.tl.propagate(adata, select_labels(adata), neighbors_key="neighbors")


@pytest.mark.parametrize("storage", ["view", "backed", "lazy"])
def test_propagate_other_storage_equals_in_memory(make_counts_adata, select_labels, storage, tmp_path):
    expected = make_counts_adata()
    if storage == "view":
        actual = ad.concat([expected, expected[:5]], index_unique="-")[: expected.n_obs]
    elif storage == "backed":
        expected.write_h5ad(tmp_path / "data.h5ad")
        actual = ad.read_h5ad(tmp_path / "data.h5ad", backed="r")
    else:
        expected.write_zarr(tmp_path / "data.zarr")
        actual = ad.experimental.read_lazy(tmp_path / "data.zarr")
    labels = select_labels(expected)
    labeled_indices = expected.obs_names.get_indexer(labels.index)
    stp.tl.propagate(actual, labels.set_axis(actual.obs_names[labeled_indices]))
    stp.tl.propagate(expected, labels)
    np.testing.assert_allclose(actual.obsm["stp_probs"], expected.obsm["stp_probs"], atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_propagate_duplicate_names_require_label_column(make_counts_adata, select_labels, compute_accuracy):
    adata = make_counts_adata()
    adata.obs["given"] = select_labels(adata)
    adata.obs_names = ["x", "y"] * 150
    adata.var_names = ["g", "h"] * 150
    stp.tl.propagate(adata, "given")
    assert compute_accuracy(adata) == 1
    assert list(adata.obs_names) == ["x", "y"] * 150
    with pytest.raises(stp.InputError, match="'x'"):
        stp.tl.propagate(adata, {"x": "A"})


@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (4, 3), (12, 9)])
def test_propagate_fewer_cells_than_neighbors_keeps_labels(make_counts_adata, select_labels, sizes, method):
    adata = make_counts_adata(sizes)
    labels = select_labels(adata, 1)
    stp.tl.propagate(adata, labels, method=method)
    assert list(adata.obs["stp"][labels.index]) == ["A", "B"]
    np.testing.assert_allclose(adata.obsm["stp_probs"].sum(axis=1), 1, atol=1e-5)


def test_propagate_duplicate_cells_recovers_types(make_blobs_adata, select_labels, compute_accuracy):
    adata = make_blobs_adata()
    adata.obsm["X_pca"] = np.repeat(adata.obsm["X_pca"][::25], 25, axis=0)
    stp.tl.propagate(adata, select_labels(adata))
    assert compute_accuracy(adata, "stp_best") == 1


@pytest.mark.parametrize("method", ["pagerank", "stdd"])
def test_propagate_component_without_labels_is_unassigned(make_blobs_adata, select_labels, method):
    adata = make_blobs_adata(separation=30)
    stp.tl.propagate(adata, select_labels(adata)[:10], method=method, find_unknown=False)
    assert adata.obs[["stp", "stp_best"]][250:].isna().all(axis=None)


@pytest.mark.parametrize("has_embedding", [True, False])
def test_propagate_user_graph_recovers_types(make_blobs_adata, select_labels, compute_accuracy, method, has_embedding):
    adata = make_blobs_adata()
    codes = adata.obs["truth"].cat.codes.to_numpy()
    is_same_type = codes[:, None] == codes
    has_edge = is_same_type & (np.random.default_rng(0).random(is_same_type.shape) < 0.2)
    adata.obsp["snn"] = sparse.csc_array(has_edge.astype(int))
    adata.uns["other"] = {"connectivities_key": "snn"}
    if not has_embedding:
        del adata.obsm["X_pca"]
    stp.tl.propagate(adata, select_labels(adata), method=method, neighbors_key="other", n_modes=5)
    assert compute_accuracy(adata) > 0.95


def test_propagate_several_embeddings_follows_precedence(make_counts_adata, select_labels, caplog):
    caplog.set_level(logging.INFO, "sctopoprop")
    adata = make_counts_adata()

    def get_selected_embedding_key(**options):
        stp.tl.propagate(adata, select_labels(adata), **options)
        return adata.uns["stp"]["chosen"]["use_rep"]

    assert get_selected_embedding_key() == "X_stp_pca"
    adata.obsm["X_pca"] = adata.obsm["X_stp_pca"]
    adata.obsm["X_scVI"] = adata.obsm["X_stp_pca"]
    assert get_selected_embedding_key() == "X_pca"
    assert "X_scVI" in caplog.text
    adata.uns["neighbors"] = {"params": {"use_rep": "X_scVI"}}
    assert get_selected_embedding_key() == "X_scVI"
    assert get_selected_embedding_key(use_rep="X") == "X_stp_pca"
