import numpy as np
import pytest

import sctopoprop as stp

CELL_TYPES = ["CD4 T", "CD8 T", "B/plasma"]
PARENTS = {"CD4 T": "T", "CD8 T": "T", "T": "lymphoid", "B/plasma": "lymphoid"}
PROBABILITIES = [[0.9, 0.1, 0], [0.3, 0.3, 0.4], [0.6, 0.4, 0], [0, 0.1, 0.9], [0.8, 0.1, 0.1], [0.7, 0.15, 0.15]]


@pytest.fixture
def adata(make_annotated_adata):
    return make_annotated_adata(PROBABILITIES, CELL_TYPES, {5: "B/plasma"}, [4], PARENTS, cluster=list("aaabcb"))


def convert_to_list(values):
    return values.astype(object).where(values.notna(), "-").tolist()


def test_probabilities_and_sets_return_labeled_copies(adata):
    probabilities = stp.get.probabilities(adata)
    assert probabilities.loc["c2", "CD8 T"] == pytest.approx(0.4)
    assert stp.get.sets(adata).loc["c2"].tolist() == [True, True, False]
    probabilities.iloc[0, 0] = 0
    assert adata.obsm["stp_probs"][0, 0] > 0


def test_summary_full_or_subset_data_counts_each_type(adata):
    table = stp.get.summary(adata)
    assert table[["n_cells", "given", "ambiguous"]].to_numpy().tolist() == [[2, 0, 1], [0, 0, 0], [3, 1, 1]]
    np.testing.assert_allclose(table["mean_prob"], [0.75, np.nan, (0.4 + 0.9 + 0.15) / 3], rtol=1e-6)
    assert stp.get.summary(adata[[3]]).loc["B/plasma", "mean_prob"] == pytest.approx(0.9)


def test_summary_merged_types_are_not_ambiguous(adata):
    adata.obs["stp"] = adata.obs["stp"].map({"CD4 T": "L", "B/plasma": "L"})
    adata.obsm["stp_sets"][2] = [True, False, True]
    assert stp.get.summary(adata).loc["L", "ambiguous"] == 1


def test_cluster_labels_mixed_clusters_get_majority_type(adata):
    table = stp.get.cluster_labels(adata, "cluster")
    assert convert_to_list(table["label"]) == ["CD4 T", "B/plasma", "-"]
    assert convert_to_list(table["runner_up"]) == ["B/plasma", "-", "-"]
    np.testing.assert_allclose(table[["purity", "unknown_share"]], [[2 / 3, 0], [1, 0], [0, 1]])


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        (None, ["CD4 T", "B/plasma", "CD4 T", "B/plasma", "-", "B/plasma"]),
        (0, ["lymphoid"] * 4 + ["-", "lymphoid"]),
        (1, ["T", "T", "T", "B/plasma", "-", "B/plasma"]),  # the second cell's two T types outweigh its label
        ("sure", ["CD4 T", "lymphoid", "T", "B/plasma", "-", "B/plasma"]),
    ],
)
def test_labels_each_level_returns_ancestors(adata, level, expected):
    assert convert_to_list(stp.get.labels(adata, level)) == expected


def test_labels_sure_level_uses_stored_or_given_parents(adata):
    assert convert_to_list(stp.get.labels(adata, "sure")) == convert_to_list(adata.obs["stp_sure"])
    assert convert_to_list(stp.get.labels(adata, "sure", parents={}))[:3] == ["CD4 T", "-", "-"]


def test_doubtful_labels_above_threshold_are_sorted_by_score(adata):
    assert stp.get.doubtful_labels(adata).empty
    adata.obs["stp_doubt"] = [0.6, np.nan, 0.99999, 0.1, np.nan, 0.7]
    adata.obs["stp_likelier"] = "CD8 T"
    assert list(stp.get.doubtful_labels(adata).index) == ["c2"]
    assert list(stp.get.doubtful_labels(adata, above=0.5).index) == ["c2", "c5", "c0"]


@pytest.mark.parametrize(
    ("read_table", "expected_message"),
    [
        (lambda adata: stp.get.summary(adata, key="other"), "no annotation"),
        (lambda adata: stp.get.cluster_labels(adata, "leiden"), "leiden"),
        (lambda adata: stp.get.labels(adata, "coarse"), "`level`"),
        (lambda adata: stp.get.labels(adata, 0, parents={}), "`parents`"),
    ],
)
def test_get_invalid_input_raises(adata, read_table, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        read_table(adata)


def test_summary_after_predict_counts_doublets_and_ambiguous_cells_with_one_type(adata):
    adata.obs.loc[["c0", "c3"], "stp_status"] = ["ambiguous", "doublet"]
    table = stp.get.summary(adata)
    assert list(table["ambiguous"]) == [2, 0, 1]
    assert list(table["doublet"]) == [0, 0, 1]


def test_labels_doublet_gets_the_ancestor_of_its_probabilities(adata):
    adata.obs.loc[["c1", "c4"], "stp_status"] = ["doublet", "low quality"]
    assert convert_to_list(stp.get.labels(adata, 1)) == ["T", "T", "T", "B/plasma", "-", "B/plasma"]
