import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._core.methods.auto.classifier import AutoClassifier
from sctopoprop._pipeline import feature_cache

N_FITS_PER_ANNOTATION = 6  # five folds, and all labels


@pytest.fixture
def count_calls(monkeypatch):
    """Provide a function that wraps an attribute, and returns the list to which each call is appended."""

    def wrap(owner, name):
        calls = []
        original = getattr(owner, name)

        def record_call(*arguments, **options):
            calls.append(name)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, record_call)
        return calls

    return wrap


def assert_same_results(actual, expected):
    pd.testing.assert_frame_equal(actual.obs, expected.obs)
    assert set(actual.uns) == set(expected.uns)
    assert actual.uns["stp"]["cells"] == expected.uns["stp"]["cells"]
    assert set(actual.obsm) == set(expected.obsm)
    for key in expected.obsm:
        np.testing.assert_array_equal(actual.obsm[key], expected.obsm[key])
    assert set(actual.obsp) == set(expected.obsp)
    for key in expected.obsp:
        assert (actual.obsp[key] != expected.obsp[key]).nnz == 0


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "pagerank"}, {"method": "stdd", "n_modes": 10}, {"parents": {"A": "AB", "B": "AB"}, "ensemble": 2}],
)
def test_write_results_after_updates_equals_propagate(make_counts_adata, select_labels, options):
    adata = make_counts_adata()
    expected = adata.copy()
    labels = select_labels(adata, 6)
    stp.tl.propagate(expected, labels, **options)

    session = stp.AnnotationSession(adata, select_labels(adata, 4), **options)
    session.annotate()
    session.update_labels({**labels, "cell50": "C"})
    session.update_labels({"cell50": None})
    table = session.annotate()
    assert list(adata.obs.columns) == ["truth"]
    assert not [*adata.uns, *adata.obsm, *adata.obsp]
    pd.testing.assert_frame_equal(table, expected.obs.drop(columns="truth"))
    session.write_results()
    assert_same_results(adata, expected)


def test_suggest_and_explain_equal_the_tools(make_counts_adata, select_labels):
    adata = make_counts_adata()
    labels = select_labels(adata)
    session = stp.AnnotationSession(adata.copy(), labels)
    stp.tl.propagate(adata, labels)
    pd.testing.assert_frame_equal(session.suggest_cells(8), stp.tl.suggest(adata, 8, labels=labels))
    actual = session.explain_cell("cell70")
    expected = stp.tl.explain(adata, "cell70")
    assert (actual.label, actual.score, actual.genes) == (expected.label, expected.score, expected.genes)
    pd.testing.assert_frame_equal(actual.labels, expected.labels)


def test_session_methods_share_one_fit_and_one_graph(make_counts_adata, select_labels, count_calls):
    fits = count_calls(AutoClassifier, "fit")
    searches = count_calls(feature_cache, "find_neighbors")
    passes = count_calls(ChunkedMatrix, "map_chunks")
    adata = make_counts_adata()
    session = stp.AnnotationSession(adata, select_labels(adata), find_unknown=False)
    session.annotate()
    n_passes = len(passes)
    session.suggest_cells(5)
    session.explain_cell(70)
    session.write_results()
    assert len(fits) == N_FITS_PER_ANNOTATION

    session.update_labels({"cell70": "A"})
    assert session.annotate().loc["cell70", "stp_status"] == "given"
    assert len(fits) == 2 * N_FITS_PER_ANNOTATION
    assert len(searches) == 1
    assert len(passes) == n_passes


def test_update_labels_from_nothing_adds_replaces_and_removes(make_blobs_adata):
    session = stp.AnnotationSession(make_blobs_adata())
    assert len(session.suggest_cells(4)) == 4
    with pytest.raises(stp.InputError, match="No cell has a label"):
        session.annotate()
    session.update_labels({"cell0": "T cell", "cell1": "T cell", "cell160": "NK", "cell260": "B"})
    session.update_labels({"cell1": "unknown", "cell2": "t  cell", "cell160": "Monocyte", "cell260": None})
    assert session.labels["label"].to_dict() == {"cell0": "T cell", "cell2": "T cell", "cell160": "Monocyte"}
    assert set(session.annotate()["stp_best"]) == {"T cell", "Monocyte"}


def test_update_labels_weak_can_be_overruled_and_keeps_manual(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    session = stp.AnnotationSession(adata, select_labels(adata))
    session.update_labels({"cell0": "B", "cell1": None, "cell100": "B"}, weak=True)
    assert session.labels.loc[["cell0", "cell1", "cell100"]].to_numpy().tolist() == [
        ["A", False],
        ["A", False],
        ["B", True],
    ]
    assert session.annotate().loc["cell100", ["stp", "stp_evidence"]].tolist() == ["A", "B"]


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"cell7": "B", "absent": "B"}, "absent"),
        ({"absent": None}, "absent"),
        (["cell7"], "list"),
        ({"twin": None}, "twin"),
    ],
)
def test_update_labels_invalid_changes_nothing(make_blobs_adata, select_labels, changes, expected_message):
    adata = make_blobs_adata()
    adata.obs.index = [*adata.obs_names[:-2], "twin", "twin"]
    session = stp.AnnotationSession(adata, select_labels(adata))
    expected = session.labels
    with pytest.raises(stp.InputError, match=expected_message):
        session.update_labels(changes)
    pd.testing.assert_frame_equal(session.labels, expected)


def test_write_results_shares_no_memory_with_the_session(make_counts_adata, select_labels):
    adata = make_counts_adata()
    expected = adata.copy()
    stp.tl.propagate(expected, select_labels(adata, 6))
    session = stp.AnnotationSession(adata, select_labels(adata))
    session.write_results()
    table = session.annotate()
    adata.obsm["X_stp_pca"][:] = 0
    adata.obsm["stp_probs"][:] = 0
    adata.obsp["stp_connectivities"].indices[:] = 0
    pd.testing.assert_frame_equal(session.annotate(), table)
    session.update_labels(select_labels(adata, 6))
    session.write_results()
    assert_same_results(adata, expected)


def test_session_on_stored_features_is_isolated_from_edits(make_counts_adata, select_labels):
    adata = make_counts_adata()
    stp.tl.propagate(adata, select_labels(adata, 6))
    expected = adata.obs.drop(columns="truth")
    session = stp.AnnotationSession(adata, select_labels(adata))
    session.annotate()
    adata.obsm["X_stp_pca"][:] = 0
    adata.obsp["stp_connectivities"].indices[:] = 0
    session.update_labels(select_labels(adata, 6))
    pd.testing.assert_frame_equal(session.annotate(), expected)


def test_session_within_splits_each_labeled_type(make_blobs_adata, select_labels):
    adata = make_blobs_adata((60, 60, 60, 60))
    adata.obs["coarse"] = adata.obs["truth"].map({"A": "AB", "B": "AB", "C": "CD", "D": "CD"})
    labels = select_labels(adata)
    session = stp.AnnotationSession(adata, labels[labels.isin(["A", "B"])], within="coarse", key_added="fine")
    assert set(session.annotate()["fine"]) == {"A", "B", "CD"}
    with pytest.raises(stp.InputError, match="within"):
        session.explain_cell(200)
    session.update_labels(labels)
    assert list(session.annotate()["fine"]) == list(adata.obs["truth"])
    assert session.explain_cell(200).label == "D"


def test_write_results_renamed_cells_are_refused(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    session = stp.AnnotationSession(adata, select_labels(adata))
    adata.obs_names = adata.obs_names[::-1]
    with pytest.raises(stp.InputError, match="new session"):
        session.write_results()


def test_session_backed_data_is_annotated(make_counts_adata, select_labels, tmp_path):
    make_counts_adata().write_h5ad(tmp_path / "cells.h5ad")
    adata = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    stp.AnnotationSession(adata, select_labels(adata)).write_results()
    assert list(adata.obs["stp"]) == list(adata.obs["truth"])


def test_session_unknown_option_is_named(make_blobs_adata):
    with pytest.raises(stp.InputError, match="n_neighbours"):
        stp.AnnotationSession(make_blobs_adata(), n_neighbours=5)
