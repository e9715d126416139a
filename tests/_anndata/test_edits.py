"""A rerun copies an edited label column, and no other. An unexpected DataWarning fails a test."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop._anndata.elements import read_column

SCENARIOS = ["manual", "integer", "mask", "within", "parents", "groupby", "seeds", "predict", "conformal", "unknown"]


def annotate_scenario(adata, scenario):
    labels = adata.obs["given"].dropna().astype(str)
    options = {}
    match scenario:
        case "integer":
            labels = labels.map({"A": 3, "B": 1, "C": 20})
        case "mask":
            options = {"mask_obs": ~adata.obs_names.isin(["cell0", "cell30"])}
        case "within":
            adata.obs["coarse"] = adata.obs["truth"].astype(str).replace({"A": "AB", "B": "AB"})
            labels = labels[labels != "C"]
            options = {"within": "coarse"}
        case "parents":
            labels["cell0"] = "AB"
            options = {"parents": {"A": "AB", "B": "AB"}}
        case "groupby":
            labels = {"A": "x", "B": "y", "C": "z"}
            options = {"groupby": "truth"}
        case "seeds":
            labels = labels[::2]
            options = {"seeds_key": "given"}
        case "unknown":
            labels = labels[labels != "C"]
        case "predict":
            stp.tl.predict(adata, stp.tl.fit(adata, labels))
            return
    stp.tl.propagate(adata, labels, **options)
    if scenario == "conformal":
        stp.tl.conformal(adata, adata.obs["truth"][adata.obs["given"].isna()])


def rerun_with_other_labels(adata, **options):
    stp.tl.propagate(adata, {"cell10": "x", "cell70": "y", "cell120": "z"}, **options)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_rerun_unedited_labels_are_not_copied(adata, reload_adata, scenario):
    annotate_scenario(adata, scenario)
    variants = [
        adata.copy(),
        adata[::2].copy(),
        # Only the metadata record the labels of masked cells.
        ad.concat([adata[:75], adata[75:]], uns_merge="same" if scenario == "mask" else None),
        reload_adata(adata, "backed"),
        reload_adata(adata, "lazy"),
    ]
    for variant in variants:
        rerun_with_other_labels(variant)
        assert "stp_edited" not in variant.obs.columns


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_rerun_edited_labels_are_copied(adata, scenario):
    annotate_scenario(adata, scenario)
    adata.obs.loc[["cell0", "cell30"], "stp"] = adata.obs.loc["cell60", "stp"]
    expected = adata.obs["stp"].tolist()
    with pytest.warns(stp.DataWarning, match="edited for 2 cells.*'stp_edited'"):
        rerun_with_other_labels(adata)
    assert adata.obs["stp_edited"].tolist() == expected


@pytest.mark.parametrize("mode", ["memory", "backed", "lazy"])
def test_rerun_saved_edit_is_copied(annotated_adata, reload_adata, mode):
    annotated_adata.obs.loc["cell30", "stp"] = np.nan
    reloaded = reload_adata(annotated_adata, mode)
    with pytest.warns(stp.DataWarning, match="stp_edited"):
        rerun_with_other_labels(reloaded)
    assert np.flatnonzero(read_column(reloaded.obs, "stp_edited").isna()).tolist() == [30]


def test_rerun_second_edit_keeps_first_copy(annotated_adata):
    for name in ("first", "second"):
        annotated_adata.obs["stp"] = annotated_adata.obs["stp"].cat.rename_categories({"A": name})
        with pytest.warns(stp.DataWarning, match="stp_edited"):
            stp.tl.propagate(annotated_adata, "given")
    assert annotated_adata.obs.loc["cell30", ["stp_edited", "stp_edited_2", "stp"]].tolist() == ["first", "second", "A"]


def test_rerun_after_outer_concat_with_unannotated_cells_copies_nothing(adata):
    unannotated = adata.copy()
    annotate_scenario(adata, "integer")
    combined = ad.concat([adata[:75], unannotated[75:]], join="outer")
    rerun_with_other_labels(combined)
    assert "stp_edited" not in combined.obs


def test_infer_renamed_classes_split_type_is_not_renamed(annotated_adata):
    labels = annotated_adata.obs["stp"].astype(str)
    labels[:35] = "A1"
    labels[35:60] = "A2"
    annotated_adata.obs["stp"] = pd.Categorical(labels)
    assert list(stp.get.probabilities(annotated_adata)) == ["A", "B", "C"]
    assert stp.get.summary(annotated_adata).loc[["A", "A1", "A2"], "n_cells"].tolist() == [0, 35, 25]


def test_infer_renamed_classes_renamed_type_with_edits_is_renamed(annotated_adata):
    labels = annotated_adata.obs["stp"].astype(str).replace({"A": "T"})
    labels[10:25] = "B"
    labels[25:27] = "doublet"
    annotated_adata.obs["stp"] = labels
    assert list(stp.get.probabilities(annotated_adata)) == ["T", "B", "C"]
