import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import sctopoprop as stp


def get_unlabeled_obs(adata):
    return adata.obs[150:]


def test_confusion_excluding_labeled_cells_matches_sklearn(lineage_adata):
    obs = get_unlabeled_obs(lineage_adata).dropna(subset="stp")
    expected = confusion_matrix(obs["cell_type"].cat.codes, obs["stp"].cat.codes, normalize="true")
    truth = lineage_adata.obs["cell_type"][lineage_adata.obs["stp"].notna()]
    ax = stp.pl.confusion(lineage_adata, truth, show=False)
    np.testing.assert_allclose(ax.images[0].get_array(), 100 * expected)


def test_confusion_truth_of_labeled_cells_only_raises(adata, expect_input_error):
    with expect_input_error("`truth`"):
        stp.pl.confusion(adata, "labels")


def test_reliability_curve_is_accuracy_per_probability_bin(lineage_adata):
    obs = get_unlabeled_obs(lineage_adata).dropna(subset="stp_best")
    bin_indices = np.digitize(obs["stp_prob"], np.arange(1, 10) / 10)
    expected = (obs["stp_best"] == obs["cell_type"]).groupby(bin_indices).mean()
    _, curve = stp.pl.reliability(lineage_adata, "cell_type", show=False).lines
    np.testing.assert_allclose(curve.get_ydata(), expected)


def test_evaluation_default_metrics_get_one_panel_each(evaluation_table):
    panels = stp.pl.evaluation(evaluation_table, show=False)
    actual = {panel.get_xlabel(): panel.collections[-1].get_offsets().tolist() for panel in panels}
    assert actual == {"Accuracy": [[0.6, 0], [0.8, 1]], "Macro-F1": [[0.5, 0], [0.7, 1]]}


@pytest.mark.parametrize("cell_type", ["", "T cell"])
@pytest.mark.parametrize(("mean", "margin"), [(0, 0), (1, 0), (0.02, 0.3), (0.95, 0.3), (0.5, np.nan)])
def test_evaluation_recall_axis_and_intervals_are_within_unit_range(evaluation_table, cell_type, mean, margin):
    table = evaluation_table[:2].assign(
        metric="recall", type=cell_type, mean=mean, low=mean - margin, high=mean + margin
    )
    ax = stp.pl.evaluation(table, show=False)
    lower, upper = ax.get_xlim()
    assert 0 <= lower <= mean <= upper <= 1
    assert all(lower <= x <= upper for segment in ax.collections[0].get_segments() for x, _ in segment)


def test_evaluation_set_size_axis_exceeds_one(evaluation_table):
    ax = stp.pl.evaluation(evaluation_table[:1].assign(metric="set_size", mean=1, low=1, high=2.5), show=False)
    assert ax.get_xlim()[1] >= 2.5


def test_evaluation_missing_metric_raises(evaluation_table, expect_input_error):
    with expect_input_error("speed"):
        stp.pl.evaluation(evaluation_table, metrics="speed")
