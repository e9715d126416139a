import pytest

import sctopoprop as stp


def get_colors(adata, column="stp"):
    return dict(zip(adata.obs[column].cat.categories, adata.uns[f"{column}_colors"], strict=True))


def test_rerun_colors_follow_types(annotated_adata):
    annotated_adata.uns["stp_colors"] = ["red", "green", "blue"]
    annotated_adata.uns["given_colors"] = ["black", "black", "black"]
    labels = annotated_adata.obs["given"].cat.rename_categories({"A": "T"}).cat.reorder_categories(["C", "T", "B"])
    stp.tl.propagate(annotated_adata, labels.rename(None))
    assert get_colors(annotated_adata) == {"C": "blue", "T": "#1f77b4", "B": "green"}


def test_rerun_on_subset_keeps_colors(annotated_adata):
    annotated_adata.uns["stp_colors"] = ["red", "green", "blue"]
    subset = annotated_adata[60:].copy()
    stp.tl.propagate(subset, "given")
    assert get_colors(subset) == {"B": "green", "C": "blue"}


def test_rerun_edited_copy_keeps_colors(annotated_adata):
    annotated_adata.uns["stp_colors"] = ["red", "green", "blue"]
    annotated_adata.obs["stp"] = annotated_adata.obs["stp"].cat.rename_categories(["T", "B", "C"])
    with pytest.warns(stp.DataWarning, match="stp_edited"):
        stp.tl.propagate(annotated_adata, "given")
    assert get_colors(annotated_adata, "stp_edited") == {"T": "red", "B": "green", "C": "blue"}
