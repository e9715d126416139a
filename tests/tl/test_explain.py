from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import sctopoprop as stp

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "data" / "format1"


@pytest.fixture(scope="module")
def gene_model(make_counts_adata):
    return stp.tl.fit(make_counts_adata(), "truth")


def assert_matches_stored_prediction(query, explanation, key="stp"):
    probabilities = stp.get.probabilities(query, key=key).iloc[explanation.position]
    assert [explanation.label, explanation.runner_up] == list(probabilities.nlargest(2).index)
    assert explanation.score == pytest.approx(probabilities.max())
    table = explanation.labels
    assert table["share"][table["label"] == explanation.label].sum() == pytest.approx(explanation.score, abs=1e-9)
    assert list(query.obs_names[table["position"]]) == list(table.index)
    assert [path[0] for path in table["path"]] == list(table["position"])
    assert {path[-1] for path in table["path"]} == {explanation.position}


def test_explain_returns_label_attributions_path_and_genes(make_counts_adata, select_labels, method):
    adata = make_counts_adata()
    stp.tl.propagate(adata, select_labels(adata), method=method)
    explanation = stp.tl.explain(adata, "cell150")
    attributions = explanation.labels.query("label == 'B'")
    assert explanation.label == "B"
    assert attributions["share"].sum() == pytest.approx(explanation.score, rel=1e-6)
    assert set(explanation.genes["B"]) <= set(adata.var_names[20:40])
    graph = adata.obsp.get("stp_transitions", adata.obsp["stp_connectivities"])
    path = attributions["path"].iloc[0]
    assert path[0] == attributions["position"].iloc[0]
    assert path[-1] == 150
    assert graph[path[1:], path[:-1]].min() > 0


def test_explain_attributes_most_to_nearest_label(make_blobs_adata, method):
    adata = make_blobs_adata((200, 200))
    # Type A is stretched along one axis, with a label near each end.
    adata.obsm["X_pca"][:200, 2] += np.linspace(-8, 8, 200)
    stp.tl.propagate(adata, {"cell10": "A", "cell190": "A", "cell200": "B", "cell201": "B"}, method=method)
    for cell_name, expected in (("cell20", "cell10"), ("cell180", "cell190")):
        shares = stp.tl.explain(adata, cell_name).labels.query("label == 'A'")["share"]
        assert shares[expected] > 2 * shares.drop(expected).item()


@pytest.mark.parametrize("method", ["pagerank", "stdd"])
def test_explain_linear_method_share_equals_leave_one_out_difference(make_blobs_adata, select_labels, method):
    adata = make_blobs_adata()
    labels = select_labels(adata)
    stp.tl.propagate(adata, labels, method=method)
    explanation = stp.tl.explain(adata, "cell200")
    shares = explanation.labels.query("label == 'B'")["share"]
    stp.tl.propagate(adata, labels.drop(shares.index[0]), method=method)
    assert explanation.score - stp.tl.explain(adata, "cell200").score == pytest.approx(shares.iloc[0], rel=1e-2)


def test_explain_changed_embedding_raises(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    stp.tl.propagate(adata, select_labels(adata))
    adata.obsm["X_pca"][0] += 1
    with pytest.raises(stp.InputError, match=r"tl\.propagate"):
        stp.tl.explain(adata, 20)


@pytest.mark.filterwarnings("error::sctopoprop.DataWarning")
def test_explain_masked_labeled_cell_emits_no_warning(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    stp.tl.propagate(adata, select_labels(adata), mask_obs=adata.obs_names != "cell0")
    assert stp.tl.explain(adata, "cell20").label == "A"


@pytest.mark.parametrize("adapt", [True, False])
def test_explain_after_predict_lists_query_cells_and_writes_nothing(make_counts_adata, gene_model, adapt):
    query = make_counts_adata(seed=1)
    stp.tl.predict(query, gene_model, adapt=adapt)
    expected_slots = repr(query)
    explanation = stp.tl.explain(query, "cell150")
    assert repr(query) == expected_slots
    assert_matches_stored_prediction(query, explanation)
    supporting_cells = explanation.labels.query("label == 'B'")
    assert list(query.obs["truth"][supporting_cells.index]) == ["B"] * 10
    assert supporting_cells["share"].is_monotonic_decreasing
    assert len(set(explanation.genes["B"][:10]) & set(query.var_names[20:40])) == 10
    assert not set(explanation.genes["B"]) & set(explanation.genes[explanation.runner_up])


def test_explain_after_predict_without_markers_uses_differential_genes(make_counts_adata, gene_model):
    query = make_counts_adata(seed=1)
    stp.tl.predict(query, gene_model)
    del query.uns["stp"]["reference_markers"]
    genes = stp.tl.explain(query, "cell150").genes["B"]
    assert len(genes) == 6
    assert set(genes) <= set(query.var_names[20:40])


def test_explain_after_predict_uses_model_embedding_in_large_query(make_blobs_adata):
    reference = make_blobs_adata(separation=3)
    query = make_blobs_adata((600, 500, 200), separation=3, seed=1)
    for adata in (reference, query):
        adata.obsm["latent"] = adata.obsm.pop("X_pca")
    query.obsm["latent"][700] = query.obsm["latent"][1000] + 1e-3
    stp.tl.predict(query, stp.tl.fit(reference, "truth", use_rep="latent"), adapt=False)
    query.obsm["X_pca"] = np.random.default_rng(0).normal(size=(query.n_obs, 5))
    explanation = stp.tl.explain(query, 1000)
    assert_matches_stored_prediction(query, explanation)
    assert explanation.labels["path"].iloc[0] == [700, 1000]
    assert set(explanation.labels["label"]) == {explanation.label, explanation.runner_up}


@pytest.mark.parametrize("cells", [[150], [150, 0], [150, 0, 299]])
def test_explain_after_predict_only_cell_of_its_type_lists_itself(make_counts_adata, gene_model, cells):
    query = make_counts_adata(seed=1)[cells].copy()
    stp.tl.predict(query, gene_model)
    explanation = stp.tl.explain(query, 0)
    assert_matches_stored_prediction(query, explanation)
    assert list(explanation.labels.query("label == 'B'").index) == ["cell150"]


def test_explain_after_predict_masked_and_subset_query_lists_scored_cells(make_counts_adata, gene_model):
    query = make_counts_adata(seed=1)
    stp.tl.predict(query, gene_model, mask_obs=np.arange(query.n_obs) % 2 == 0)
    query = query[100:].copy()
    explanation = stp.tl.explain(query, "cell150")
    assert_matches_stored_prediction(query, explanation)
    assert not (explanation.labels["position"] % 2).any()
    with pytest.raises(stp.InputError, match="no scores"):
        stp.tl.explain(query, "cell151")


def test_explain_after_predict_merged_types_have_markers_of_both(make_counts_adata, gene_model):
    query = make_counts_adata(seed=1)
    stp.tl.predict(query, gene_model)
    query.obs["stp"] = query.obs["stp"].map({"A": "AB", "B": "AB", "C": "C"})
    explanation = stp.tl.explain(query, "cell150")
    assert (explanation.label, explanation.runner_up) == ("AB", "C")
    assert len(set(explanation.genes["AB"]) & set(query.var_names[:40])) > 30


def test_explain_after_predict_all_cells_unassigned_lists_only_the_cell(make_counts_adata, gene_model):
    query = make_counts_adata(seed=1)
    marker_genes = query.var_names[:60]
    query.var_names = np.roll(query.var_names, 150)
    query.X = query.X.multiply(~query.var_names.isin(marker_genes)).tocsr()
    with pytest.warns(stp.DataWarning, match="does not fit"):
        stp.tl.predict(query, gene_model)
    explanation = stp.tl.explain(query, "cell150")
    assert_matches_stored_prediction(query, explanation)
    assert list(explanation.labels.index) == ["cell150"]


@pytest.mark.parametrize(
    ("file_name", "key"), [("results.h5ad", "auto"), ("results.h5ad", "pagerank"), ("predictions.h5ad", "adapted")]
)
def test_explain_format_1_prediction_matches_stored_probabilities(file_name, key):
    query = ad.read_h5ad(FORMAT_1_DIRECTORY / file_name)
    assert_matches_stored_prediction(query, stp.tl.explain(query, 40, key=key), key)


def test_explain_format_1_prediction_without_embedding_uses_probabilities():
    query = ad.read_h5ad(FORMAT_1_DIRECTORY / "predictions.h5ad")
    del query.obsm["X_pca"]
    explanation = stp.tl.explain(query, 40, key="embedding")
    assert_matches_stored_prediction(query, explanation, "embedding")
    assert 40 not in explanation.labels["position"].to_numpy()
