"""Stored results are correct or refused after `rename_categories` and `concat`."""

from contextlib import suppress

import anndata as ad
import pandas as pd
import pytest
from matplotlib import pyplot

import sctopoprop as stp
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop.pl._inputs import read_test_labels

RENAMINGS = {"rename": {"A": "T"}, "swap": {"A": "B", "B": "A"}, "merge": {"A": "T", "B": "T"}, "absorb": {"A": "B"}}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def rename_values(column, new_names):
    return column.map(lambda name: new_names.get(name, name)).astype("category")


def get_held_out_labels(adata):
    return adata.obs["truth"][adata.obs["given"].isna()]


@pytest.mark.parametrize("renaming", RENAMINGS)
def test_stored_annotation_renamed_types_are_used_by_every_reader(annotated_adata, reload_adata, renaming):
    new_names = RENAMINGS[renaming]
    expected = stp.get.probabilities(annotated_adata).rename(columns=new_names).T.groupby(level=0, sort=False).sum().T
    for column in ("stp", "truth"):
        annotated_adata.obs[column] = rename_values(annotated_adata.obs[column], new_names)
    adata = reload_adata(annotated_adata)
    expected_counts = adata.obs["truth"].value_counts().to_dict()

    pd.testing.assert_frame_equal(stp.get.probabilities(adata), expected, atol=1e-6)
    pd.testing.assert_frame_equal(stp.get.probabilities(adata[::2]), expected[::2], atol=1e-6)
    assert stp.get.summary(adata)["n_cells"].to_dict() == expected_counts
    assert stp.get.composition(adata, "sample", wide=True).sum().drop("unknown").to_dict() == expected_counts
    explanation = stp.tl.explain(adata, "cell30")
    is_merged = len(expected.columns) < 3
    assert explanation.label == (f"{new_names['A']} (A)" if is_merged else new_names["A"])
    assert explanation.labels.loc["cell0", "label"] == explanation.label
    assert explanation.labels.query("label == @explanation.label")["share"].sum() == pytest.approx(explanation.score)
    stp.pl.explanation(adata, explanation, show=False)

    stp.tl.conformal(adata, get_held_out_labels(adata))
    assert adata.obs.loc["cell30", "stp_set"] == new_names["A"]
    assert stp.get.sets(adata).loc["cell30", new_names["A"]]


@pytest.mark.parametrize("renaming", RENAMINGS)
def test_read_test_labels_present_names_match_labels(annotated_adata, renaming):
    for column in ("stp", "truth"):
        annotated_adata.obs[column] = rename_values(annotated_adata.obs[column], RENAMINGS[renaming])
    stored = StoredAnnotation(annotated_adata, "stp")
    cell_indices, true_types = read_test_labels(stored, "truth")
    assert list(true_types) == list(stored.labels[cell_indices])


def test_read_test_labels_stored_names_match_renamed_labels(annotated_adata):
    annotated_adata.obs["stp"] = rename_values(annotated_adata.obs["stp"], RENAMINGS["merge"])
    stored = StoredAnnotation(annotated_adata, "stp")
    cell_indices, true_types = read_test_labels(stored, "truth")
    assert list(true_types) == list(stored.labels[cell_indices])


@pytest.mark.parametrize("new_name", ["AB", "all"])
def test_stored_annotation_types_merged_into_ancestor_keep_hierarchy(adata, new_name):
    stp.tl.propagate(adata, "given", parents={"A": "AB", "B": "AB", "AB": "all", "C": "all"}, find_unknown=False)
    adata.obs["stp"] = rename_values(adata.obs["stp"], {"A": new_name, "B": new_name})
    assert set(stp.get.labels(adata, 0)) == {"all"}
    assert stp.get.labels(adata, 1)["cell30"] == new_name


def test_stored_annotation_renamed_class_without_cells_has_new_name(annotated_adata):
    with ad.settings.override(remove_unused_categories=False):
        subset = annotated_adata[:110].copy()
    subset.obs["stp"] = subset.obs["stp"].cat.rename_categories(["x", "y", "z"])
    assert list(stp.get.probabilities(subset)) == ["x", "y", "z"]


@pytest.mark.parametrize("join", ["inner", "outer"])
@pytest.mark.parametrize("uns_merge", [None, "same", "unique", "first", "only"])
@pytest.mark.parametrize("classes", ["ABC", "CAB", "ABD", "AB"])
def test_stored_annotation_concatenated_runs_are_correct_or_refused(adata, classes, uns_merge, join):
    samples = [adata[::2].copy(), adata[1::2].copy()]
    labels = samples[1].obs["given"].cat.rename_categories({"C": "D"} if "D" in classes else {})
    stp.tl.propagate(samples[0], "given", find_unknown=False)
    stp.tl.propagate(samples[1], labels.cat.set_categories(list(classes)), find_unknown=False)
    combined = ad.concat(samples, join=join, uns_merge=uns_merge)

    if classes == "ABC" and uns_merge in ("same", "unique", "first"):
        expected = pd.concat([stp.get.probabilities(sample) for sample in samples])
        pd.testing.assert_frame_equal(stp.get.probabilities(combined), expected)
    else:
        with pytest.raises(stp.InputError, match=r"tl\.propagate"):
            stp.get.probabilities(combined)
    with pytest.raises(stp.InputError, match=r"tl\.propagate"):
        stp.tl.explain(combined, "cell30")
    stp.tl.propagate(combined, "given", find_unknown=False)
    assert list(stp.get.probabilities(combined)) == ["A", "B", "C"]


@pytest.mark.parametrize("tools", [("predict", "predict"), ("propagate", "propagate"), ("propagate", "predict")])
@pytest.mark.parametrize("uns_merge", ["same", "first"])
def test_report_and_conformal_concatenated_runs_work_or_refuse(adata, tools, uns_merge, tmp_path):
    model = stp.tl.fit(adata[adata.obs["given"].notna()].copy(), "given")
    samples = [adata[::2].copy(), adata[1::2].copy()]
    for sample, tool in zip(samples, tools, strict=True):
        getattr(stp.tl, tool)(sample, model if tool == "predict" else "given", find_unknown=False)
    combined = ad.concat(samples, uns_merge=uns_merge)
    is_same_tool = tools[0] == tools[1]
    with suppress(*[] if is_same_tool else [stp.InputError]):
        stp.pl.report(combined, tmp_path / "report.html")
        stp.tl.conformal(combined, get_held_out_labels(combined))
    assert (combined.uns["stp"]["calibration"].get("kind") == "split conformal") == is_same_tool


def test_stored_annotation_column_with_two_other_names_is_refused(adata):
    samples = [adata.copy() for _ in range(3)]
    for sample, name in zip(samples, "CDE", strict=True):
        stp.tl.propagate(sample, sample.obs["given"].cat.rename_categories({"C": name}))
    combined = ad.concat([samples[0][:110], samples[1], samples[2]], uns_merge="first", index_unique="-")
    with pytest.raises(stp.InputError, match="concatenated"):
        stp.get.probabilities(combined)


def test_read_unknown_populations_concatenated_runs_are_refused(make_blobs_adata, select_labels):
    adata = make_blobs_adata(separation=12)
    stp.tl.propagate(adata, select_labels(adata)[:10])
    assert len(stp.get.unknown_populations(adata)) == 1
    with pytest.raises(stp.InputError, match="concatenated"):
        stp.get.unknown_populations(ad.concat([adata, adata], uns_merge="first", index_unique="-"))


@pytest.mark.parametrize("mode", ["backed", "lazy"])
def test_stored_annotation_on_disk_equals_in_memory(annotated_adata, reload_adata, mode):
    reloaded = reload_adata(annotated_adata, mode)
    pd.testing.assert_frame_equal(stp.get.summary(reloaded), stp.get.summary(annotated_adata))
    assert stp.tl.explain(reloaded, "cell30").label == "A"
    stp.tl.conformal(reloaded, get_held_out_labels(annotated_adata))
    assert reloaded.uns["stp"]["calibration"]["kind"] == "split conformal"


def test_get_run_metadata_lazy_data_has_populations_and_owned_keys(make_blobs_adata, select_labels, reload_adata):
    adata = make_blobs_adata(separation=12)
    labels = select_labels(adata)[:10]
    stp.tl.propagate(adata, labels, key_added="custom", ensemble=2)
    lazy = reload_adata(adata, "lazy")
    expected = stp.get.unknown_populations(adata, key="custom")
    assert stp.get.unknown_populations(lazy, key="custom")["n_cells"].to_dict() == expected["n_cells"].to_dict()
    stp.tl.propagate(lazy, labels, key_added="custom")
    assert "custom_stability" not in lazy.obs.columns
