"""Hard cases for the default method."""

import numpy as np
import pytest

import sctopoprop as stp
from sctopoprop.tl._model import get_reference_model


def test_propagate_imbalanced_labels_keeps_minority_recall(make_blobs_adata):
    adata = make_blobs_adata((1000, 1000), separation=3)
    stp.tl.propagate(adata, adata.obs["truth"].iloc[np.r_[:500, 1000:1005]])
    assert (adata.obs["stp"][1005:] == "B").mean() > 0.9


def test_propagate_many_labels_approaches_bayes_accuracy(make_blobs_adata, compute_accuracy):
    adata = make_blobs_adata((2000, 2000), separation=2)
    stp.tl.propagate(adata, adata.obs["truth"][::2])
    unlabeled = adata[1::2]
    bayes_predicts_a = unlabeled.obsm["X_pca"][:, 0] > unlabeled.obsm["X_pca"][:, 1]
    bayes_accuracy = (bayes_predicts_a == (unlabeled.obs["truth"] == "A")).mean()
    assert compute_accuracy(unlabeled) > bayes_accuracy - 0.015


def test_propagate_type_smaller_than_neighborhood_is_recovered(make_blobs_adata, select_labels, compute_accuracy):
    adata = make_blobs_adata((80, 60, 7), separation=7)
    stp.tl.propagate(adata, select_labels(adata, 3))
    assert compute_accuracy(adata) == 1


def test_propagate_collinear_uncentered_types_are_separated(make_blobs_adata, select_labels, compute_accuracy):
    adata = make_blobs_adata(separation=0, n_dimensions=3)
    offsets = 50 + 8 * adata.obs["truth"].cat.codes.to_numpy()[:, None]
    adata.obsm["X_pca"] = adata.obsm["X_pca"][:, :2] + offsets
    stp.tl.propagate(adata, select_labels(adata))
    assert compute_accuracy(adata) > 0.98


def test_propagate_one_wrong_label_affects_only_its_cell(make_blobs_adata, select_labels, compute_accuracy):
    adata = make_blobs_adata()
    stp.tl.propagate(adata, {**select_labels(adata), "cell100": "B"})
    assert compute_accuracy(adata) == 299 / 300


@pytest.mark.parametrize("max_error", [0.02, 0.05, 0.1])
def test_propagate_confident_cells_stay_within_max_error(make_blobs_adata, max_error):
    adata = make_blobs_adata((2000, 1500, 500), separation=2.5)
    stp.tl.propagate(adata, adata.obs["truth"][::8], max_error=max_error)
    confident = adata.obs.query("stp_status == 'confident'")
    assert len(confident) > 1000
    assert confident["stp_error"].mean() <= max_error
    assert (confident["stp"] != confident["truth"]).mean() < max_error + 0.015


def test_propagate_overlapping_rare_type_is_not_confidently_mislabeled(make_blobs_adata, select_labels):
    adata = make_blobs_adata((3000, 100), separation=1.5)
    stp.tl.propagate(adata, select_labels(adata, 20))
    rare = adata.obs.query("truth == 'B' and stp_status != 'given'")
    assert rare.eval("stp != 'B' and stp_status == 'confident'").mean() < 0.3


def test_fit_parents_give_siblings_their_own_covariance(make_blobs_adata):
    """The two pairs of subtypes are noisy along different diagonals, so no shared covariance suits both."""
    adata = make_blobs_adata((400,) * 4, separation=0)
    codes = adata.obs["truth"].cat.codes.to_numpy()
    points = adata.obsm["X_pca"]
    noise = 12 * np.random.default_rng(1).normal(size=len(codes))
    points[:, 0] += noise + 8 * (codes % 2)
    points[:, 1] += np.where(codes < 2, noise, -noise)
    points[:, 2] += 40 * (codes // 2)

    def compute_lda_accuracy(parents):
        scorer = get_reference_model(stp.tl.fit(adata, "truth", parents=parents)).scorer
        probabilities = scorer.cell_model.discriminant.predict_proba(scorer.scaler.transform(points))
        return np.mean(probabilities.argmax(axis=1) == codes)

    assert compute_lda_accuracy(None) < 0.75
    assert compute_lda_accuracy({"A": "AB", "B": "AB", "C": "CD", "D": "CD"}) > 0.9
