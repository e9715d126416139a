"""`predict` across genes, scales and platforms, and what it says when the reference does not fit."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctopoprop as stp
from sctopoprop._pipeline import query_graph

N_GENES = 600
N_MARKERS = 30
CELL_TYPES = np.array(list("ABCDE"))


def make_study(sizes, seed=0, platform_sd=0.0, depth=800, marker_fold=25):
    """Return Poisson counts of the types A, B, ..., with one log-normal platform factor per gene."""
    rates = np.tile(np.random.default_rng(0).lognormal(0, 1, N_GENES), (len(CELL_TYPES), 1))
    is_marker = np.arange(N_GENES) // N_MARKERS == np.arange(len(CELL_TYPES))[:, None]
    rates[:, is_marker.any(axis=0)] = 0.2
    rates[is_marker] *= marker_fold
    rng = np.random.default_rng(seed + 1)
    rates *= rng.lognormal(0, platform_sd, N_GENES)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    depths = depth * rng.uniform(0.6, 1.6, (len(codes), 1))
    counts = rng.poisson(depths * (rates / rates.sum(axis=1, keepdims=True))[codes]).astype(np.float32)
    obs = pd.DataFrame(
        {"truth": pd.Categorical(CELL_TYPES[codes])}, [f"s{seed}c{index}" for index in range(len(codes))]
    )
    return ad.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=[f"G{index}" for index in range(N_GENES)]))


def append_cells(adata, counts):
    obs = pd.DataFrame(index=[f"extra{index}" for index in range(counts.shape[0])])
    return ad.concat([adata, ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs, adata.var)], join="outer")[
        :, adata.var_names
    ].copy()


def log_normalize(adata, size_factors, log_base=np.e):
    result = adata.copy()
    result.X = np.log1p(adata.X.toarray() / size_factors[:, None]) / np.log(log_base)
    return result


def get_match(adata):
    return adata.uns["stp"]["reference_match"]


@pytest.fixture(scope="module")
def reference():
    return make_study((150, 120, 100, 80))


@pytest.fixture(scope="module")
def model(reference):
    return stp.tl.fit(reference, "truth")


@pytest.fixture
def query():
    return make_study((60, 90, 60, 90), seed=1)


def test_predict_same_platform_is_good_match_and_confident(query, model, compute_accuracy):
    stp.tl.predict(query, model)
    assert compute_accuracy(query) == 1
    assert (query.obs["stp_status"] == "confident").all()
    assert query.uns["stp"]["params"]["adapt"]
    match = get_match(query)
    assert (match["status"], match["n_matched_genes"], match["matched_by"]) == ("good", N_GENES, {"name": N_GENES})
    assert match["marker_score"] == pytest.approx(1, abs=0.1)
    assert match["shift"] < 0.15


def test_predict_other_platform_adapts_and_widens_sets(compute_accuracy):
    model = stp.tl.fit(make_study((200,) * 4, marker_fold=3.5), "truth")
    same = make_study((150,) * 4, seed=1, marker_fold=3.5)
    shifted = make_study((150,) * 4, seed=1, marker_fold=3.5, platform_sd=1.2, depth=400)
    stp.tl.predict(same, model)
    stp.tl.predict(shifted, model, adapt=False, key_added="independent")
    stp.tl.predict(shifted, model)
    assert compute_accuracy(shifted) > compute_accuracy(shifted, "independent_best") + 0.05
    assert shifted.obs["stp_set_size"].mean() > same.obs["stp_set_size"].mean() + 0.1
    assert shifted.obsm["stp_sets"][np.arange(shifted.n_obs), shifted.obs["truth"].cat.codes].mean() >= 0.9


def test_predict_max_error_bounds_estimated_and_actual_error_of_confident_cells(compute_accuracy):
    model = stp.tl.fit(make_study((200,) * 4, marker_fold=2.5), "truth")
    query = make_study((200,) * 4, seed=1, marker_fold=2.5)
    counts = []
    for max_error in (0.05, 0.08):
        stp.tl.predict(query, model, max_error=max_error, coverage=0.5)
        confident = query[query.obs["stp_status"] == "confident"]
        assert confident.obs["stp_error"].mean() == pytest.approx(max_error, abs=0.002)
        assert 1 - compute_accuracy(confident) < max_error + 0.03  # three standard errors
        counts.append(confident.n_obs)
    assert 0 < counts[0] < counts[1]


@pytest.mark.parametrize("size", [1, 20, 200])
def test_predict_sorted_sample_on_other_platform_invents_no_type(model, size):
    query = make_study((0, size), seed=1, platform_sd=0.7)
    stp.tl.predict(query, model)
    assert list(query.obs["stp"].unique()) == ["B"]
    assert query.uns["stp"]["params"]["adapt"] == (size == 200)


def test_predict_copies_of_one_cell_are_labelled(query, model):
    copies = ad.AnnData(query.X[[0] * 60], var=query.var)
    stp.tl.predict(copies, model)
    assert list(copies.obs["stp"].unique()) == ["A"]


@pytest.mark.parametrize("platform_sd", [0, 0.7])
@pytest.mark.parametrize("n_novel", [40, 600])
def test_predict_missing_type_is_unknown_population_with_its_markers(model, compute_accuracy, platform_sd, n_novel):
    query = make_study((80, 80, 80, 80, n_novel), seed=1, platform_sd=platform_sd)
    stp.tl.predict(query, model)
    assert compute_accuracy(query[:320]) > 0.98
    assert (query.obs["stp_unknown"][320:] == "unknown 1").mean() > 0.95
    genes = stp.get.unknown_populations(query)["genes"].iloc[0].split(", ")
    assert all(int(gene[1:]) // N_MARKERS == 4 for gene in genes)
    assert get_match(query)["status"] == "partial"


def test_predict_find_unknown_false_labels_missing_type_without_confidence(model):
    query = make_study((80, 80, 80, 80, 60), seed=1)
    stp.tl.predict(query, model, find_unknown=False)
    assert query.obs["stp"].notna().all()
    assert (query.obs["stp_status"][320:] != "confident").all()


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_shuffled_genes_is_poor_match(query, model, adapt):
    query.var_names = np.random.default_rng(0).permutation(query.var_names)
    with pytest.warns(stp.DataWarning, match="does not fit"):
        stp.tl.predict(query, model, adapt=adapt)
    assert get_match(query)["status"] == "poor"
    assert (query.obs["stp_status"] == "confident").mean() < 0.02
    assert query.obs["stp"].isna().all() or not adapt


def test_predict_reference_of_similar_types_keeps_query_of_other_platform():
    model = stp.tl.fit(make_study((200, 200), marker_fold=2.5), "truth")
    query = make_study((150, 150), seed=1, marker_fold=2.5, platform_sd=0.7)
    stp.tl.predict(query, model)
    assert query.obs["stp"].notna().mean() > 0.95


@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize("molecule_count", [1, 30])
def test_predict_ambient_droplets_are_low_quality(query, model, compute_accuracy, molecule_count, adapt):
    totals = np.asarray(query.X.sum(axis=0), float).ravel()
    combined = append_cells(query, np.random.default_rng(0).multinomial(molecule_count, totals / totals.sum(), 500))
    stp.tl.predict(combined, model, adapt=adapt)
    droplets = combined.obs[query.n_obs :]
    assert (droplets["stp_status"] == "low quality").mean() > 0.97
    assert droplets["stp"][droplets["stp_status"] == "low quality"].isna().all()
    assert compute_accuracy(combined[: query.n_obs]) == 1
    assert get_match(combined)["status"] == "good"


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_doublets_keep_a_label_and_are_not_confident(query, model, adapt):
    combined = append_cells(query, query.X[:30] + query.X[60:90])
    stp.tl.predict(combined, model, adapt=adapt)
    doublets = combined.obs[query.n_obs :]
    assert (doublets["stp_status"] == "doublet").mean() > 0.8
    assert doublets["stp"].isin(["A", "B"]).all()
    assert (combined.obs["stp_status"][: query.n_obs] != "doublet").all()


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_panel_of_24_genes_keeps_accuracy(query, model, compute_accuracy, adapt):
    panel = query[:, : 4 * N_MARKERS : 5].copy()
    stp.tl.predict(panel, model, adapt=adapt)
    assert compute_accuracy(panel) > 0.97


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_panel_outside_the_projection_is_refitted(reference, query, compute_accuracy, adapt):
    reference = reference.copy()
    reference.var["highly_variable"] = np.arange(N_GENES) % 2 == 0
    model = stp.tl.fit(reference, "truth", method="pagerank")
    panel = query[:, 1::2].copy()
    stp.tl.predict(panel, model, adapt=adapt)
    assert compute_accuracy(panel) > 0.97


def test_predict_too_few_genes_raises_with_examples(query, model):
    with pytest.raises(stp.InputError, match=r"only 5 of.*'G5'.*'G0'"):
        stp.tl.predict(query[:, :5].copy(), model)


def test_predict_repeated_gene_is_summed(query, model):
    counts = query.X.toarray()
    first_copy = np.floor(counts[:, :50] / 2)
    counts[:, :50] -= first_copy
    var = pd.DataFrame({"symbol": [*query.var_names, *query.var_names[:50]]}, index=np.arange(N_GENES + 50).astype(str))
    repeated = ad.AnnData(np.hstack([counts, first_copy]), var=var)
    stp.tl.predict(query, model)
    stp.tl.predict(repeated, model, gene_symbols="symbol")
    np.testing.assert_allclose(repeated.obsm["stp_probs"], query.obsm["stp_probs"], atol=1e-4)


@pytest.mark.parametrize("n_genes", [80, 400])
@pytest.mark.parametrize("log_base", [np.e, 2])
@pytest.mark.parametrize("side", ["reference", "query"])
def test_predict_log_values_of_filtered_genes_equal_counts(reference, query, side, log_base, n_genes):
    genes = np.linspace(0, 2 * n_genes if n_genes < 100 else N_GENES - 1, n_genes).astype(int)
    data = {"reference": reference[:, genes].copy(), "query": query[:, genes].copy()}
    stp.tl.predict(data["query"], stp.tl.fit(data["reference"], "truth"), adapt=False)
    expected = data["query"].obsm["stp_probs"]
    size_factors = np.random.default_rng(0).lognormal(0, 0.3, data[side].n_obs)
    data[side] = log_normalize(data[side], size_factors, log_base)
    stp.tl.predict(data["query"], stp.tl.fit(data["reference"], "truth"), adapt=False)
    np.testing.assert_allclose(data["query"].obsm["stp_probs"], expected, atol=0.01)


def test_predict_query_larger_than_sample_is_labelled_from_disk(model, compute_accuracy, monkeypatch, tmp_path):
    params = query_graph.QueryGraphParams(sample_size=200)
    monkeypatch.setattr(query_graph.build_query_graph, "__defaults__", (params,))
    make_study((200,) * 5, seed=1, platform_sd=0.7).write_h5ad(tmp_path / "query.h5ad")
    query = ad.read_h5ad(tmp_path / "query.h5ad", backed="r")
    stp.tl.predict(query, model, mask_obs=np.arange(1000) >= 10)
    assert (query.obs["stp_status"][:10] == "no data").all()
    assert compute_accuracy(query[10:800]) > 0.98
    assert query.obs["stp"][800:].isna().mean() > 0.95


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_cell_types_limits_the_classes(reference, query, method, compute_accuracy, adapt):
    model = stp.tl.fit(reference, "truth", method=method)
    is_selected = query.obs["truth"].isin(["B", "D"])
    stp.tl.predict(query, model, cell_types=["D", "B"], adapt=adapt)
    assert list(stp.get.probabilities(query).columns) == ["B", "D"]
    assert compute_accuracy(query[is_selected]) > 0.98
    assert query.obs["stp"][~is_selected].isna().mean() > 0.95
    np.testing.assert_allclose(query.obsm["stp_probs"].sum(axis=1), 1, atol=1e-5)
    assert model.classes == list("ABCD")


@pytest.mark.parametrize(("cell_types", "expected_message"), [(["A", "Z"], "'Z'.*'D'"), ([], "at least one")])
def test_predict_invalid_cell_types_raise(query, model, cell_types, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.predict(query, model, cell_types=cell_types)
    assert "stp" not in query.obs


def test_conformal_after_adaptation_calibrates_independent_scores(query, model):
    expected = query.copy()
    stp.tl.predict(expected, model, adapt=False)
    stp.tl.predict(query, model)
    calibrated = stp.tl.conformal(query, query.obs["truth"][::3], model=model)
    np.testing.assert_array_equal(query.obsm["stp_probs"], expected.obsm["stp_probs"])
    for adapt, expected_kind in ((None, "split conformal"), (True, "estimate")):
        stp.tl.predict(query, calibrated, adapt=adapt)
        assert query.uns["stp"]["params"]["adapt"] == bool(adapt)
        assert query.uns["stp"]["calibration"]["kind"] == expected_kind


def test_conformal_without_model_keeps_adapted_scores_and_error_limit():
    model = stp.tl.fit(make_study((200,) * 4, marker_fold=2.5), "truth")
    query = make_study((200,) * 4, seed=1, marker_fold=2.5)
    stp.tl.predict(query, model)
    expected = query.obsm["stp_probs"].copy()
    stp.tl.conformal(query, query.obs["truth"][::3], coverage=0.5)
    np.testing.assert_array_equal(query.obsm["stp_probs"], expected)
    assert query.obs["stp_error"][query.obs["stp_status"] == "confident"].mean() <= 0.05


def test_fit_batch_key_stores_integrated_reference(make_blobs_adata):
    reference = make_blobs_adata((200,) * 4)
    reference.obs["batch"] = np.arange(reference.n_obs) % 2
    reference.obsm["X_pca"][:, 10] += 6 * reference.obs["batch"].to_numpy()
    spreads = [
        stp.tl.fit(reference, "truth", batch_key=batch_key)._reference.scorer.reference_embedding[:, 10].std()
        for batch_key in (None, "batch")
    ]
    assert spreads == pytest.approx([np.sqrt(10), 1], abs=0.3)


def test_save_model_with_metacells_gives_same_adapted_result(query, model, tmp_path):
    model.save(tmp_path / "model.stp")
    stp.tl.predict(query, model, key_added="expected")
    stp.tl.predict(query, stp.Model.load(tmp_path / "model.stp"))
    np.testing.assert_array_equal(query.obsm["stp_probs"], query.obsm["expected_probs"])
    query.write_h5ad(tmp_path / "query.h5ad")
    assert get_match(ad.read_h5ad(tmp_path / "query.h5ad")) == get_match(query)


def test_predict_rare_known_type_in_large_query_is_not_unknown(compute_accuracy):
    model = stp.tl.fit(make_study((300, 300, 8), marker_fold=100), "truth")
    query = make_study((1500, 1500, 30), seed=1, marker_fold=100)
    stp.tl.predict(query, model)
    assert compute_accuracy(query[3000:]) == 1


def test_predict_mostly_foreign_query_keeps_its_matching_part(reference, compute_accuracy):
    query = make_study((60, 120, 60, 120, 120), seed=1, platform_sd=0.5)
    stp.tl.predict(query, stp.tl.fit(reference[reference.obs["truth"].isin(["A", "C"])].copy(), "truth"))
    is_known = query.obs["truth"].isin(["A", "C"])
    assert get_match(query)["status"] == "partial"
    assert compute_accuracy(query[is_known]) > 0.95
    assert query.obs["stp"][~is_known].isna().mean() > 0.95


def test_predict_query_without_counts_is_poor_match(query, model):
    query.X = query.X * 0
    with pytest.warns(stp.DataWarning, match="does not fit"):
        stp.tl.predict(query, model)
    assert (query.obs["stp_status"] == "no data").all()
