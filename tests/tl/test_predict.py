"""`fit` and `predict`."""

import numpy as np
import pytest

import sctopoprop as stp

GENE_IDS = [f"ENSG{index:05}" for index in range(300)]
GENE_SYMBOLS = [f"symbol{index}" for index in range(300)]


@pytest.fixture(scope="module")
def model(make_counts_adata, select_labels):
    reference = make_counts_adata()
    reference.var_names = GENE_IDS
    return stp.tl.fit(reference, select_labels(reference))


@pytest.fixture
def query(make_counts_adata, model):
    query = make_counts_adata((30, 30, 30), seed=1)
    query.var_names = model.genes
    return query


def predict_probabilities(query, model, **options):
    stp.tl.predict(query, model, **options)
    return query.obsm["stp_probs"]


def test_fit_leaves_reference_unchanged(make_counts_adata, select_labels, method):
    reference = make_counts_adata()
    stp.tl.fit(reference, select_labels(reference), method=method)
    assert repr(reference) == repr(make_counts_adata())


def test_predict_cell_is_independent_of_other_query_cells(make_counts_adata, select_labels, compute_accuracy, method):
    reference = make_counts_adata()
    query = make_counts_adata(seed=1)
    model = stp.tl.fit(reference, select_labels(reference), method=method)
    expected = predict_probabilities(query, model, adapt=False)
    assert compute_accuracy(query) > 0.95
    for rows in ([200], slice(100, 140)):
        part = query[rows].copy()
        np.testing.assert_allclose(predict_probabilities(part, model, adapt=False), expected[rows], atol=1e-4)
        assert list(part.obs["stp_status"]) == list(query.obs["stp_status"].iloc[rows])


@pytest.mark.parametrize("change", ["order", "case", "version", "column", "log"])
def test_predict_equivalent_query_gives_same_probabilities(query, model, change):
    expected = predict_probabilities(query, model)
    gene_symbols = None
    match change:
        case "order":
            query = query[:, ::-1].copy()
        case "case":
            query.var_names = query.var_names.str.lower()
        case "version":
            query.var_names = query.var_names + ".12"
        case "column":
            gene_symbols = "ids"
            query.var[gene_symbols] = query.var_names
            query.var_names = GENE_SYMBOLS
        case "log":
            counts = query.X.toarray()
            query.X = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 1e6)
    np.testing.assert_allclose(predict_probabilities(query, model, gene_symbols=gene_symbols), expected, atol=1e-4)


def test_predict_some_missing_genes_keeps_accuracy(query, model, compute_accuracy):
    query = query[:, np.arange(query.n_vars) % 5 > 0].copy()
    stp.tl.predict(query, model)
    assert compute_accuracy(query) == 1


def test_predict_no_shared_genes_raises_with_examples(query, model):
    query.var_names = GENE_SYMBOLS
    with pytest.raises(stp.InputError, match=r"(?=.*'ENSG00000')(?=.*'symbol0')"):
        stp.tl.predict(query, model)


def test_predict_scaled_query_raises(query, model):
    query.X = query.X.toarray() - 1.5
    with pytest.raises(stp.InputError, match="`layer`"):
        stp.tl.predict(query, model)


def test_predict_query_in_other_embedding_space_warns(make_blobs_adata, select_labels):
    reference = make_blobs_adata()
    query = make_blobs_adata(seed=1)
    query.obsm["X_pca"] = query.obsm["X_pca"][:, ::-1]
    model = stp.tl.fit(reference, select_labels(reference))
    with pytest.warns(stp.DataWarning, match="X_pca"):
        stp.tl.predict(query, model)


@pytest.mark.parametrize("n_per_type", [5, 150])
@pytest.mark.parametrize("adapt", [False, True])
def test_predict_novel_type_is_unassigned(make_blobs_adata, select_labels, compute_accuracy, adapt, n_per_type):
    reference = make_blobs_adata(separation=10)
    query = make_blobs_adata((150, 100, 50, 80), separation=10, seed=1)
    stp.tl.predict(query, stp.tl.fit(reference, select_labels(reference, n_per_type)), adapt=adapt)
    assert query.obs["stp"][300:].isna().mean() > 0.9
    assert compute_accuracy(query[:300]) > 0.98


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_unlabeled_reference_type_is_unassigned(make_blobs_adata, select_labels, adapt):
    reference = make_blobs_adata(separation=10)
    query = make_blobs_adata(separation=10, seed=1)
    stp.tl.predict(query, stp.tl.fit(reference, select_labels(reference)[:10]), adapt=adapt)
    assert list(query.obs["stp"].isna()) == [False] * 250 + [True] * 50


@pytest.mark.filterwarnings("ignore:.*X_pca:sctopoprop.DataWarning")
def test_predict_adapt_corrects_each_query_batch(make_blobs_adata, select_labels, compute_accuracy):
    reference = make_blobs_adata((200,) * 4, separation=6)
    query = make_blobs_adata((200,) * 4, separation=6, seed=1)
    query.obs["lane"] = np.arange(query.n_obs) % 2
    query.obsm["X_pca"][:, :2] += np.outer(2 * query.obs["lane"] - 1, [3, -3])
    model = stp.tl.fit(reference, select_labels(reference))
    stp.tl.predict(query, model, adapt=False)
    assert compute_accuracy(query) < 0.9
    stp.tl.predict(query, model, batch_key="lane")
    assert compute_accuracy(query) > 0.98


def test_predict_adapt_detects_novel_pbmc3k_b_cells(shared_data_directory):
    adata = stp.io.read_data(shared_data_directory / "data" / "pbmc3k.h5ad")
    is_b_cell = adata.obs["cell_type"] == "B cells"
    reference = adata[1::2][~is_b_cell[1::2]]
    query = adata[::2].copy()
    stp.tl.predict(query, stp.tl.fit(reference, "cell_type"), adapt=True)
    assert (query.obs["stp"].isna() == is_b_cell[::2]).mean() > 0.99


def test_predict_adapt_with_never_predicted_type_keeps_accuracy(make_blobs_adata, select_labels, compute_accuracy):
    reference = make_blobs_adata()
    query = make_blobs_adata(seed=1)
    model = stp.tl.fit(reference, {**select_labels(reference, 20), "cell99": "Z"}, method="stdd")
    stp.tl.predict(query, model, adapt=True)
    assert compute_accuracy(query) > 0.95
