import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats

import sctopoprop as stp

INDUCTIVE_METHODS = ["auto", "pagerank", "stdd", "knn", "logistic"]
N_CELLS = 240
N_GENES = 150


def make_study_adata(effect_size=0.25):
    """Return counts of three interleaved cell types from two donors and four days."""
    rng = np.random.default_rng(0)
    class_indices = np.arange(N_CELLS) % 3
    rates = np.exp(rng.normal(0, 0.5, N_GENES) + effect_size * rng.normal(size=(3, N_GENES)))
    columns = {
        "type": np.array(["A", "B/1", "C"])[class_indices],
        "donor": np.repeat(["x", "y"], N_CELLS // 2),
        "day": np.repeat(np.arange(4), N_CELLS // 4),
    }
    obs = pd.DataFrame(columns, index=[f"cell{index}" for index in range(N_CELLS)])
    return AnnData(sparse.csr_matrix(rng.poisson(rates[class_indices]).astype(np.float32)), obs)


def get_mean(table, metric, method="auto", cell_type=""):
    return table.query("metric == @metric and method == @method and type == @cell_type")["mean"].item()


def test_evaluate_returns_long_table_and_leaves_adata_unchanged():
    adata = stp.datasets.lineage(300)
    original = adata.copy()
    table = stp.tl.evaluate(adata, "cell_type", split=["group", "time"], group_key="donor", time_key="time", draws=2)
    assert list(table.columns) == ["split", "method", "transductive", "metric", "type", "mean", "low", "high"]
    assert set(table["method"][table["transductive"]]) == {"symmetric"}
    assert set(table["method"][table["metric"] == "coverage"]) == {"auto", "pagerank", "stdd"}
    assert ((table["type"] != "") == table["metric"].isin(["precision", "recall"])).all()
    assert table.dropna().eval("low <= mean <= high").all()
    assert repr(adata) == repr(original)
    pd.testing.assert_frame_equal(adata.obs, original.obs)


def test_evaluate_changed_holdout_cells_affect_only_transductive_rows():
    adata = make_study_adata()
    adata.obs.loc[adata.obs_names[210:], "type"] = None  # held out, and not scored
    modified = adata.copy()
    modified.X = sparse.vstack([adata.X[:210], 5 * adata.X[210:, ::-1]], format="csr")
    modified.var["highly_variable"] = np.arange(N_GENES) < 60
    options = {"split": "time", "time_key": "day", "methods": INDUCTIVE_METHODS, "transductive": True, "draws": 1}
    expected = stp.tl.evaluate(adata, "type", **options)
    actual = stp.tl.evaluate(modified, "type", **options)
    pd.testing.assert_frame_equal(actual.query("not transductive"), expected.query("not transductive"))
    condition = "transductive and metric == 'calibration_error'"
    assert list(actual.query(condition)["mean"] != expected.query(condition)["mean"]) == [True] * 3


def test_evaluate_group_split_equals_manual_fit_and_predict():
    adata = make_study_adata()
    accuracies = []
    for donor in ("x", "y"):
        reference = adata[adata.obs["donor"] != donor].copy()
        query = adata[adata.obs["donor"] == donor].copy()
        stp.tl.predict(query, stp.tl.fit(reference, "type", method="stdd"))
        accuracies.append(np.mean(query.obs["stp_best"].astype(str) == query.obs["type"]))
    table = stp.tl.evaluate(adata, "type", split="group", group_key="donor", methods="stdd", labels_per_type=None)
    row = table.query("metric == 'accuracy'").iloc[0]
    assert row["mean"] == pytest.approx(np.mean(accuracies))
    assert row["low"] == pytest.approx(max(0, stats.ttest_1samp(accuracies, 0).confidence_interval().low))


def test_evaluate_batch_key_corrects_shifted_batch(make_blobs_adata):
    adata = make_blobs_adata((300,) * 4, separation=6)
    adata.obs["sample"] = np.arange(adata.n_obs) % 2
    adata.obsm["X_pca"][1::2, :2] += [5, -5]
    options = {"methods": ["auto", "knn"], "transductive": True, "labels_per_type": 1, "draws": 3}
    uncorrected = stp.tl.evaluate(adata, "truth", **options)
    corrected = stp.tl.evaluate(adata, "truth", batch_key="sample", **options)
    assert get_mean(uncorrected.query("transductive"), "accuracy") < 0.95
    assert get_mean(corrected.query("transductive"), "accuracy") > 0.98
    assert get_mean(corrected, "accuracy", "knn") == get_mean(uncorrected, "accuracy", "knn")


@pytest.mark.parametrize("method", ["auto", "knn", "spreading"])
def test_evaluate_groupby_uses_one_label_per_cluster(method):
    adata = make_study_adata(effect_size=1)
    adata.obs["pure"] = np.arange(N_CELLS) % 6
    adata.obs["merged"] = np.where(adata.obs["type"] == "C", "0", "1")
    pure = stp.tl.evaluate(adata, "type", methods=method, draws=1, groupby="pure")
    merged = stp.tl.evaluate(adata, "type", methods=method, draws=1, groupby="merged")
    assert get_mean(pure, "accuracy", method) > 0.95
    assert sorted(get_mean(merged, "recall", method, cell_type) for cell_type in ("A", "B/1")) == [0, 1]


@pytest.mark.parametrize("method", ["auto", "knn", "spreading"])
def test_evaluate_layer_replaces_x(method):
    adata = make_study_adata(effect_size=1)
    adata.layers["counts"] = adata.X
    adata.X = adata.X[np.random.default_rng(0).permutation(N_CELLS)]
    from_x = stp.tl.evaluate(adata, "type", methods=method, draws=1)
    from_layer = stp.tl.evaluate(adata, "type", methods=method, draws=1, layer="counts")
    assert get_mean(from_x, "accuracy", method) < 0.6
    assert get_mean(from_layer, "accuracy", method) > 0.95


@pytest.mark.parametrize("options", [{"within": "coarse"}, {"mask_obs": "selected"}])
def test_evaluate_subset_scores_only_selected_cells(options):
    adata = make_study_adata(effect_size=1)
    adata.obs["selected"] = adata.obs["type"] != "C"
    adata.obs["coarse"] = np.where(adata.obs["selected"], "AB", "C")
    table = stp.tl.evaluate(adata, "type", methods="auto", draws=1, **options)
    assert set(table["type"]) == {"", "A", "B/1"}
    assert get_mean(table, "accuracy") == 1


def test_evaluate_coarse_truth_is_not_scored():
    adata = make_study_adata(effect_size=1)
    adata.obs.loc[adata.obs_names[:60:3], "type"] = "AB"
    table = stp.tl.evaluate(adata, "type", methods=["auto", "knn"], draws=1, parents={"A": "AB", "B/1": "AB"})
    assert "AB" not in set(table["type"])
    assert get_mean(table, "recall", "auto", "A") == 1
    assert get_mean(table, "recall", "knn", "A") == 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"split": "group"}, "group_key"),
        ({"split": "time"}, "time_key"),
        ({"split": "donor"}, "'random', 'group', 'time'"),
        ({"split": "group", "group_key": "study"}, "group"),
        ({"methods": ["svm"]}, "svm"),
        ({"draws": 0}, "draws"),
        ({"labels_per_type": 0}, "labels_per_type"),
        ({"mask_obs": np.arange(N_CELLS) % 3 == 0}, "'A'"),
    ],
)
def test_evaluate_invalid_option_raises(options, expected_message):
    adata = make_study_adata()
    adata.obs["study"] = "only"
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.evaluate(adata, "type", **options)
