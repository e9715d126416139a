"""Models and results of every format open, and give the outputs that they gave when they were written."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp

DATA_DIRECTORY = Path(__file__).parent / "data"
# For each model, the file that holds its predictions under the model's name.
PREDICTION_FILES = {
    "auto": "results.h5ad",
    "pagerank": "results.h5ad",
    "stdd": "results.h5ad",
    "embedding": "predictions.h5ad",
    "logistic": "predictions.h5ad",
    "conformal": "predictions.h5ad",
    "per_class": "predictions.h5ad",
}


@pytest.fixture(params=["format1", "format2"])
def directory(request):
    return DATA_DIRECTORY / request.param


@pytest.fixture
def adata(directory):
    return ad.read_h5ad(directory / "results.h5ad")


@pytest.fixture
def query(directory):
    return ad.read_h5ad(directory / "predictions.h5ad")


@pytest.fixture
def load_model(directory):
    return lambda name: stp.Model.load(directory / f"{name}.stp")


def assert_same_prediction(adata, actual_key, expected_key):
    for suffix in ("", "_set", "_seen"):
        assert list(adata.obs[actual_key + suffix]) == list(adata.obs[expected_key + suffix])
    np.testing.assert_allclose(adata.obsm[f"{actual_key}_probs"], adata.obsm[f"{expected_key}_probs"], atol=1e-4)
    np.testing.assert_allclose(adata.obs[f"{actual_key}_novelty"], adata.obs[f"{expected_key}_novelty"], atol=1e-3)
    np.testing.assert_allclose(
        adata.obsm.get(f"X_{actual_key}_umap", 0), adata.obsm.get(f"X_{expected_key}_umap", 0), atol=1e-3
    )
    assert adata.uns[actual_key]["calibration"] == adata.uns[expected_key]["calibration"]
    assert adata.uns[actual_key]["model"] == adata.uns[expected_key]["model"]


@pytest.mark.parametrize("name", PREDICTION_FILES)
def test_predict_stored_model_reproduces_stored_prediction(directory, load_model, name):
    adata = ad.read_h5ad(directory / PREDICTION_FILES[name])
    stp.tl.predict(adata, load_model(name), adapt=False, key_added="actual")
    assert_same_prediction(adata, "actual", name)


@pytest.mark.parametrize("name", PREDICTION_FILES)
def test_save_stored_model_preserves_predictions(directory, load_model, name, tmp_path):
    adata = ad.read_h5ad(directory / PREDICTION_FILES[name])
    load_model(name).save(tmp_path / "model.stp")
    stp.tl.predict(adata, stp.Model.load(tmp_path / "model.stp"), adapt=False, key_added="actual")
    assert_same_prediction(adata, "actual", name)


@pytest.mark.parametrize("name", PREDICTION_FILES)
def test_predict_stored_model_adapts_by_default_only_if_auto_and_uncalibrated(directory, load_model, name):
    adata = ad.read_h5ad(directory / PREDICTION_FILES[name])
    stp.tl.predict(adata, load_model(name), key_added="actual")
    assert adata.uns["actual"]["params"]["adapt"] == (name in ("auto", "embedding", "logistic"))
    assert adata.uns["actual"]["reference_match"]["status"] == "good"
    assert (adata.obs["actual"] == adata.obs["truth"]).mean() > 0.85


def test_predict_stored_model_logs_benefit_of_new_fit_only_for_format_1(directory, adata, load_model, caplog):
    adata.var_names = "GRCh38_" + adata.var_names
    with caplog.at_level("INFO", logger="sctopoprop"):
        stp.tl.predict(adata, load_model("auto"), key_added="actual")
    assert ("A new fit would add" in caplog.text) == (directory.name == "format1")
    assert list(adata.obs["actual"]) == list(adata.obs["truth"])


def test_conformal_stored_prediction_accepts_only_its_model(query, load_model):
    calibration = query.obs["truth"][30:]
    model = stp.tl.conformal(query, calibration, coverage=0.8, model=load_model("embedding"), key="embedding")
    stp.tl.predict(query, model, key_added="actual")
    assert query.uns["actual"]["calibration"]["kind"] == "split conformal"
    assert query.uns["actual"]["calibration"]["coverage"] == 0.8
    with pytest.raises(stp.InputError, match="predict"):
        stp.tl.conformal(query, calibration, model=load_model("logistic"), key="embedding")


@pytest.mark.parametrize("key", ["masked", "stdd"])
def test_explain_stored_result_of_published_method_reproduces_stored_explanation(key):
    adata = ad.read_h5ad(DATA_DIRECTORY / "format1" / "explained.h5ad")
    expected = adata.uns[f"expected_{key}"]
    actual = stp.tl.explain(adata, "cell40", key=key)
    assert actual.label == expected["label"]
    assert actual.score == pytest.approx(expected["score"], rel=1e-3)
    pd.testing.assert_series_equal(
        actual.labels["share"].sort_index(), expected["labels"]["share"].sort_index(), check_index_type=False, atol=1e-4
    )


@pytest.mark.parametrize("key", ["within", "batch", "timed"])
def test_explain_stored_result_of_auto_explains_stored_label(key):
    """The scores come from the present default method."""
    adata = ad.read_h5ad(DATA_DIRECTORY / "format1" / "explained.h5ad")
    expected = adata.uns[f"expected_{key}"]
    actual = stp.tl.explain(adata, "cell40", key=key)
    assert actual.label == expected["label"]
    assert actual.score == pytest.approx(expected["score"], abs=0.1)
    supporting_cells = [table.index[table["label"] == actual.label] for table in (actual.labels, expected["labels"])]
    assert set(supporting_cells[0]) == set(supporting_cells[1])


def test_explain_stored_label_that_refit_does_not_reproduce_comes_first(adata):
    adata.obsm["stp_probs"][40] = [0.1, 0.2, 0.7]
    adata.obs.loc["cell40", ["stp", "stp_best"]] = "C"
    explanation = stp.tl.explain(adata, "cell40")
    assert (explanation.label, explanation.runner_up) == ("C", "B/b")


def test_get_stored_result_returns_tables(adata):
    assert stp.get.summary(adata)["n_cells"].to_dict() == {"A": 30, "B/b": 30, "C": 30}
    assert list(stp.get.labels(adata, level=0)[:3]) == ["AB", "AB", "C"]


def test_get_stored_within_result_keeps_unsplit_cell_type():
    adata = ad.read_h5ad(DATA_DIRECTORY / "format1" / "explained.h5ad")
    assert list(stp.get.labels(adata, key="within") == "C") == list(adata.obs["truth"] == "C")
    assert list(stp.get.probabilities(adata, key="within").columns) == list(adata.uns["within"]["classes"])


def test_tools_stored_result_is_explained_calibrated_and_replaced(adata):
    assert stp.tl.explain(adata, "cell40").label == "B/b"
    stp.tl.conformal(adata, adata.obs["truth"][15:45])
    assert adata.uns["stp"]["calibration"]["kind"] == "split conformal"
    stp.tl.propagate(adata, "truth")
    assert "stp_sure" not in adata.obs


def test_get_newer_result_format_raises(adata):
    adata.uns["stp"]["format"] = 99
    with pytest.raises(stp.InputError, match=r"uns\['stp'\]"):
        stp.get.summary(adata)
