"""Each assay is detected, and works in every tool."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctopoprop as stp
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._session.assessment import Assessment
from sctopoprop._session.study_design import resolve_study_design
from sctopoprop.cli import main
from sctopoprop.pl._report_methods import format_methods_paragraph

N_PEAKS = 1500
ANTIBODY_NAMES = ["CD3", "CD4", "CD8", "CD19", "CD14", "CD56"]
# The positive antibodies of the types A, B and C. A and B have the same RNA in `make_cite_adata`.
IS_POSITIVE = np.array([[1, 1, 0, 0, 0, 1], [1, 0, 1, 0, 1, 0], [0, 0, 0, 1, 0, 0]], bool)


def make_adata(values, names):
    obs = pd.DataFrame(index=[f"cell{index}" for index in range(values.shape[0])])
    obs["truth"] = pd.Categorical.from_codes(np.arange(len(obs)) % 3, list("ABC"))
    return ad.AnnData(values.astype(np.float32), obs, pd.DataFrame(index=names))


def make_atac_adata(seed=0):
    rng = np.random.default_rng(seed)
    is_specific = np.arange(N_PEAKS) % 10 == np.arange(300)[:, None] % 3
    counts = rng.poisson(np.where(is_specific, 0.2, 0.02) * rng.uniform(0.4, 3, (300, 1)))
    names = [f"chr{index % 7 + 1}:{1000 * index + 100}-{1000 * index + 600}" for index in range(N_PEAKS)]
    return make_adata(sparse.csr_matrix(counts), names)


def make_panel_adata(seed=0):
    rates = np.where(np.arange(30) // 5 == np.arange(300)[:, None] % 3, 20, 2)
    return make_adata(np.random.default_rng(seed).poisson(rates), [f"Gene{index}" for index in range(30)])


def make_intensity_adata(seed=0):
    rng = np.random.default_rng(seed)
    signal = IS_POSITIVE[np.arange(300) % 3] * rng.lognormal(8, 0.7, (300, 6))
    return make_adata(signal + rng.normal(0, 50, signal.shape), ANTIBODY_NAMES)


def make_cite_adata(seed=0):
    rng = np.random.default_rng(seed)
    codes = np.arange(300) % 3
    rates = np.where(np.arange(700) // 40 == (codes == 2)[:, None], 5, 0.5)
    adata = make_adata(sparse.csr_matrix(rng.poisson(rates)), [f"Gene{index}" for index in range(700)])
    counts = rng.poisson(np.where(IS_POSITIVE[codes], 500, 10) * rng.lognormal(0, 0.3, (300, 6)))
    adata.obsm["protein"] = pd.DataFrame(counts, adata.obs_names, ANTIBODY_NAMES)
    return adata


def append_features(adata, table, feature_type):
    var = pd.DataFrame(index=[*adata.var_names, *table.columns])
    var["feature_types"] = ["Gene Expression"] * adata.n_vars + [feature_type] * table.shape[1]
    values = sparse.hstack([sparse.csr_matrix(adata.X), sparse.csr_matrix(table.to_numpy(np.float32))], "csr")
    return ad.AnnData(values, adata.obs.copy(), var)


def make_capture_adata(seed=0):
    adata = make_cite_adata(seed)
    return append_features(adata, adata.obsm["protein"], "Antibody Capture")


def compute_embedding(adata, key="X_stp_pca", **options):
    stp.tl.neighbors(adata, **options)
    return adata.obsm[key]


CASES = {
    "atac": (make_atac_adata, "atac", {}),
    "panel": (make_panel_adata, "panel", {}),
    "intensity": (make_intensity_adata, "intensity", {}),
    "protein_key": (make_cite_adata, "rna", {"protein_key": "protein"}),
    "antibody_capture": (make_capture_adata, "rna", {}),
}


@pytest.mark.parametrize("case", CASES)
def test_propagate_assay_is_detected_accurate_and_explained(case, select_labels, compute_accuracy, caplog):
    make_data, assay, options = CASES[case]
    adata = make_data()
    with caplog.at_level("INFO", "sctopoprop"):
        stp.tl.propagate(adata, select_labels(adata), **options)
    assert repr(assay) in caplog.text
    assert adata.uns["stp"]["assay"] == assay
    assert compute_accuracy(adata) > 0.95
    assert stp.tl.explain(adata, "cell100").label == "B"


@pytest.mark.parametrize("case", CASES)
def test_suggest_assay_covers_every_type(case):
    make_data, _, options = CASES[case]
    adata = make_data()
    assert set(adata.obs.loc[stp.tl.suggest(adata, 6, **options).index, "truth"]) == set("ABC")


@pytest.mark.parametrize("case", CASES)
def test_predict_saved_model_labels_backed_query(case, compute_accuracy, tmp_path):
    make_data, assay, options = CASES[case]
    reference = make_data()
    stp.tl.fit(reference, "truth", **options).save(tmp_path / "model.stp")
    model = stp.Model.load(tmp_path / "model.stp")
    make_data(seed=1).write_h5ad(tmp_path / "query.h5ad")
    query = ad.read_h5ad(tmp_path / "query.h5ad", backed="r")
    stp.tl.predict(query, model)
    assert query.uns["stp"]["assay"] == model.assay == assay
    assert compute_accuracy(query) > 0.95
    assert not query.obs["stp_seen"].any()
    stp.tl.predict(reference, model, adapt=False)
    assert reference.obs["stp_seen"].all()


@pytest.mark.parametrize("case", ["atac", "protein_key"])
def test_main_fit_and_predict_read_assay(case, compute_accuracy, tmp_path, monkeypatch):
    make_data, _, options = CASES[case]
    monkeypatch.chdir(tmp_path)
    make_data().write_h5ad("reference.h5ad")
    make_data(seed=1).write_h5ad("query.h5ad")
    flags = ["--protein-key", "protein"] if options else ["--assay", "atac"]
    assert main(["fit", "reference.h5ad", "--labels", "truth", "-o", "model.stp", *flags]) == 0
    assert main(["predict", "query.h5ad", "--model", "model.stp", "-o", "result.h5ad"]) == 0
    assert compute_accuracy(ad.read_h5ad("result.h5ad")) > 0.95


@pytest.mark.parametrize(
    ("case", "expected_text"), [("atac", "TF-IDF"), ("intensity", "arcsinh"), ("protein_key", "antibodies were added")]
)
def test_report_methods_name_preprocessing(case, expected_text, select_labels):
    make_data, _, options = CASES[case]
    adata = make_data()
    stp.tl.propagate(adata, select_labels(adata), **options)
    assert expected_text in format_methods_paragraph(
        Assessment(StoredAnnotation(adata, "stp"), resolve_study_design(adata))
    )


@pytest.mark.parametrize("case", ["atac", "protein_key"])
def test_neighbors_permuted_cells_have_same_embedding(case):
    make_data, _, options = CASES[case]
    key = "X_stp_joint" if options else "X_stp_pca"
    order = np.random.default_rng(0).permutation(300)
    actual = compute_embedding(make_data()[order].copy(), key, **options)
    np.testing.assert_allclose(actual, compute_embedding(make_data(), key, **options)[order], atol=1e-4)


def test_neighbors_multiome_uses_genes_unless_assay_selects_peaks():
    multiome = append_features(make_panel_adata(), make_atac_adata().to_df(), "Peaks")
    np.testing.assert_allclose(compute_embedding(multiome), compute_embedding(make_panel_adata()), atol=1e-2)
    multiome.obsm["X_pca"] = multiome.obsm["X_stp_pca"]
    assert np.abs(compute_embedding(multiome, assay="atac")[:, :2]) == pytest.approx(
        np.abs(compute_embedding(make_atac_adata())[:, :2]), abs=0.01
    )


def test_propagate_negative_values_as_atac_raise():
    with pytest.raises(stp.InputError, match=r"'atac'.*negative values"):
        stp.tl.propagate(make_intensity_adata(), "truth", assay="atac")


def test_propagate_pagerank_keeps_published_preprocessing():
    adata = make_capture_adata()
    stp.tl.propagate(adata, "truth", method="pagerank")
    assert "X_stp_joint" not in adata.obsm


def test_predict_other_peaks_match_by_overlap(compute_accuracy):
    model = stp.tl.fit(make_atac_adata(), "truth")
    query = make_atac_adata(seed=1)
    query.var_names = [f"{index % 7 + 1}_{1000 * index + 300}_{1000 * index + 900}" for index in range(N_PEAKS)]
    query = query[:, np.random.default_rng(0).permutation(N_PEAKS)[:1200]].copy()
    stp.tl.predict(query, model)
    assert compute_accuracy(query) > 0.95
    query.var_names = [f"chrX:{1000 * index + 100}-{1000 * index + 600}" for index in range(query.n_vars)]
    with pytest.raises(stp.InputError, match=r"0 of the model's .* peaks.*genome assembly"):
        stp.tl.predict(query, model)


@pytest.mark.parametrize("transformed_side", [0, 1])
def test_predict_raw_and_transformed_intensities_raise(transformed_side):
    sides = [make_intensity_adata(), make_intensity_adata(seed=1)]
    sides[transformed_side].X = np.arcsinh(sides[transformed_side].X / 150)
    with pytest.raises(stp.InputError, match="not on the model's scale"):
        stp.tl.predict(sides[1], stp.tl.fit(sides[0], "truth"))


def test_predict_sorted_intensity_query_is_transformed_like_reference(compute_accuracy):
    query = make_intensity_adata(seed=1)[::3].copy()
    stp.tl.predict(query, stp.tl.fit(make_intensity_adata(), "truth"))
    assert compute_accuracy(query) > 0.95


@pytest.mark.parametrize("make_data", [make_cite_adata, make_capture_adata])
def test_propagate_precomputed_pca_gets_antibodies(make_data, select_labels, compute_accuracy):
    adata = make_data()
    adata.obsm["X_pca"] = compute_embedding(make_cite_adata())
    stp.tl.propagate(adata, select_labels(adata), use_rep="X_pca")
    assert compute_accuracy(adata) < 0.8
    stp.tl.propagate(adata, select_labels(adata), protein_key="protein" if "protein" in adata.obsm else None)
    assert compute_accuracy(adata) > 0.95
    np.testing.assert_array_equal(adata.obsm["X_stp_joint"][:, :50], adata.obsm["X_pca"])
    assert stp.tl.explain(adata, "cell100").label == "B"


def test_predict_model_of_embedding_reads_antibodies(compute_accuracy):
    adata = make_cite_adata()
    adata.obsm["X_user"] = compute_embedding(adata)
    query = adata[200:].copy()
    stp.tl.predict(query, stp.tl.fit(adata[:200].copy(), "truth", use_rep="X_user", protein_key="protein"))
    assert compute_accuracy(query) > 0.95


def test_evaluate_antibodies_raise_accuracy():
    tables = [stp.tl.evaluate(make_cite_adata(), "truth", protein_key=key) for key in (None, "protein")]
    without, with_antibodies = (
        table.query("method == 'auto' and metric == 'accuracy'")["mean"].mean() for table in tables
    )
    assert with_antibodies > 0.95 > 0.8 > without


def test_fit_controls_and_hashtags_are_left_out():
    adata = make_cite_adata()
    table = adata.obsm["protein"]
    table["IgG1_control"] = table["CD19"]  # it varies with the RNA, as background staining does
    table["spleen"] = np.random.default_rng(1).choice([5, 2000], adata.n_obs)
    model = stp.tl.fit(append_features(adata, table, "Antibody Capture"), "truth")
    assert list(model.antibodies) == ANTIBODY_NAMES
    assert stp.tl.fit(append_features(adata, table[["spleen"]], "Antibody Capture"), "truth").antibodies is None


@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_propagate_cells_without_antibodies_are_labeled_by_rna(fill_value, select_labels, compute_accuracy):
    adata = make_cite_adata()
    adata.obsm["protein"] = adata.obsm["protein"].to_numpy(np.float32, copy=True)
    adata.obsm["protein"][240:] = fill_value
    stp.tl.propagate(adata, select_labels(adata), protein_key="protein", find_unknown=False)
    assert compute_accuracy(adata[:240]) > 0.95
    assert list(adata.obs["stp"][240:] == "C") == list(adata.obs["truth"][240:] == "C")


@pytest.fixture(scope="module")
def cite_model():
    return stp.tl.fit(make_cite_adata(), "truth", protein_key="protein")


@pytest.mark.parametrize("adapt", [False, True])
def test_predict_query_without_antibodies_is_confident_only_where_rna_decides(cite_model, adapt):
    query = make_cite_adata(seed=1)
    del query.obsm["protein"]
    with pytest.warns(stp.DataWarning, match="lacks the model's 6 antibodies"):
        stp.tl.predict(query, cite_model, adapt=adapt, find_unknown=False)
    is_distinct = query.obs["truth"] == "C"
    assert (query.obs.loc[is_distinct, "stp"] == "C").all()
    assert query.obs.loc[~is_distinct, "stp_error"].min() > 0.2


def test_predict_antibodies_match_by_name_in_any_slot(cite_model, compute_accuracy):
    adata = make_cite_adata(seed=1)
    table = adata.obsm["protein"].iloc[:, :0:-1].add_suffix("_TotalSeqB")
    query = append_features(adata, table, "Antibody Capture")
    with pytest.warns(stp.DataWarning, match=r"lacks 1 of .*'CD3'"):
        stp.tl.predict(query, cite_model)
    assert compute_accuracy(query) > 0.95


@pytest.mark.parametrize(
    ("convert", "expected_message"),
    [
        (np.log1p, "not on the model's scale"),
        (lambda table: table.to_numpy()[:, :4], "4 columns with no names"),
        (lambda table: table * np.inf, "contains inf"),
    ],
)
def test_predict_unusable_antibodies_raise(cite_model, convert, expected_message):
    query = make_cite_adata(seed=1)
    query.obsm["protein"] = convert(query.obsm["protein"])
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.predict(query, cite_model)
    assert "stp" not in query.obs


def test_predict_protein_key_for_model_without_antibodies_raises():
    with pytest.raises(stp.InputError, match="takes no `protein_key`"):
        stp.tl.predict(make_cite_adata(), stp.tl.fit(make_cite_adata(), "truth"), protein_key="protein")
