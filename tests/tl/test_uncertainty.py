"""Calibration, prediction sets, unknown populations and stability in `propagate`."""

import logging
import re

import numpy as np
import pytest

import sctopoprop as stp


# The measured mean set sizes are 1.77, 1.63 and 2.40, of 3 cell types.
@pytest.mark.parametrize(("method", "max_set_size"), [("auto", 1.85), ("pagerank", 1.7), ("stdd", 2.5)])
def test_propagate_prediction_sets_reach_coverage_and_stay_small(make_blobs_adata, select_labels, method, max_set_size):
    accuracies = []
    coverages = []
    set_sizes = []
    for seed in range(5):
        adata = make_blobs_adata((300, 200, 100), separation=2, seed=seed)
        stp.tl.propagate(adata, select_labels(adata, 12), method=method)
        class_indices = adata.obs["truth"].cat.codes
        accuracies.append((adata.obsm["stp_probs"].argmax(axis=1) == class_indices).mean())
        coverages.append(adata.obsm["stp_sets"][np.arange(adata.n_obs), class_indices].mean())
        set_sizes.append(adata.obsm["stp_sets"].sum(axis=1).mean())
    # Sets of only the most probable type would not reach the coverage.
    assert np.mean(accuracies) < 0.9
    assert 0.9 < np.mean(coverages) < 0.99
    assert np.mean(set_sizes) < max_set_size


def test_propagate_too_few_labels_gives_full_sets(make_blobs_adata, select_labels, caplog):
    caplog.set_level(logging.WARNING, "sctopoprop")
    adata = make_blobs_adata()
    stp.tl.propagate(adata, select_labels(adata, 2))
    assert adata.obsm["stp_sets"].all()
    assert re.search(r"90%|coverage=0\.9", caplog.text)


def test_propagate_unlabeled_type_is_unknown_population(make_counts_adata, select_labels, method):
    adata = make_counts_adata((150, 120, 100, 60))
    stp.tl.propagate(adata, select_labels(adata)[:15], method=method)
    table = stp.get.unknown_populations(adata)
    assert adata.obs["stp"][370:].isna().all()
    assert adata.obs["stp_unknown"][:370].isna().all()
    assert list(table["n_cells"]) == [60]
    assert set(table["genes"].iloc[0].split(", ")) <= set(adata.var_names[60:80])


def test_propagate_rare_type_with_one_label_is_not_unknown(make_blobs_adata, select_labels, compute_accuracy):
    adata = make_blobs_adata((1000, 500, 20), separation=10)
    stp.tl.propagate(adata, select_labels(adata)[:11])
    assert compute_accuracy(adata) == 1


def test_propagate_ensemble_stability_is_lowest_at_boundary(make_blobs_adata, select_labels, method):
    adata = make_blobs_adata((200, 200), separation=3)
    stp.tl.propagate(adata, select_labels(adata, 8), method=method, ensemble=10)
    margins = np.abs(adata.obsm["X_pca"][:, 0] - adata.obsm["X_pca"][:, 1])
    stability = adata.obs["stp_stability"]
    assert stability[margins < 1].mean() < stability[margins > 3].mean() <= 1
