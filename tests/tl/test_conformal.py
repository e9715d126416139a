import math

import numpy as np
import pytest

import sctopoprop as stp


def compute_thresholds(true_class_probabilities):
    """Return the order statistic of rank ceil(0.9 (n + 1)), counted from the largest, along the last axis."""
    rank = math.ceil(0.9 * (true_class_probabilities.shape[-1] + 1))
    return np.sort(true_class_probabilities)[..., -rank]


@pytest.mark.parametrize("per_class", [False, True])
def test_conformal_thresholds_are_order_statistics(make_blobs_adata, select_labels, per_class):
    adata = make_blobs_adata(separation=2)
    stp.tl.propagate(adata, select_labels(adata))
    probabilities = adata.obsm["stp_probs"]
    calibration_indices = np.r_[10:39, 160:189, 260:289]
    calibration = adata.obs["truth"].iloc[calibration_indices]
    true_class_probabilities = probabilities[calibration_indices, calibration.cat.codes]
    if per_class:
        true_class_probabilities = true_class_probabilities.reshape(3, -1)
    is_most_probable = probabilities == probabilities.max(axis=1, keepdims=True)
    expected = (probabilities >= compute_thresholds(true_class_probabilities)) | is_most_probable
    stp.tl.conformal(adata, calibration, per_class=per_class)
    np.testing.assert_array_equal(adata.obsm["stp_sets"], expected)


def test_conformal_training_cells_of_propagate_raise(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    stp.tl.propagate(adata, select_labels(adata))
    with pytest.raises(stp.InputError, match=r"\b15\b"):
        stp.tl.conformal(adata, select_labels(adata, 20))


def test_conformal_reference_cells_of_model_raise(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    stp.tl.predict(adata, stp.tl.fit(adata, select_labels(adata)))
    with pytest.raises(stp.InputError, match=r"\b60\b"):
        stp.tl.conformal(adata, select_labels(adata, 20))


def test_conformal_saved_model_keeps_calibration(make_blobs_adata, select_labels, tmp_path):
    reference = make_blobs_adata(separation=2)
    expected = make_blobs_adata(separation=2, seed=1)
    actual = expected.copy()
    model = stp.tl.fit(reference, select_labels(reference))
    stp.tl.predict(expected, model)
    calibrated_model = stp.tl.conformal(expected, expected.obs["truth"][::3], coverage=0.97, model=model)
    calibrated_model.save(tmp_path / "model")
    stp.tl.predict(actual, stp.Model.load(tmp_path / "model"))
    np.testing.assert_array_equal(actual.obsm["stp_sets"], expected.obsm["stp_sets"])
    assert actual.uns["stp"]["calibration"]["kind"] == "split conformal"
