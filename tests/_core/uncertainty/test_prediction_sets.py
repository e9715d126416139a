import numpy as np
import pytest
from scipy.special import expit

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.cross_validation import OutOfFoldScores
from sctopoprop._core.methods.protocol import TemperaturePrior
from sctopoprop._core.uncertainty.prediction_sets import fit_calibration, fit_split_conformal, get_min_calibration_size


@pytest.mark.parametrize(("per_class", "expected"), [(False, [0.02, 0.02]), (True, [0.01, 0])])
def test_fit_split_conformal_threshold_is_conformal_order_statistic(per_class, expected):
    probabilities = np.tile(np.arange(1, 20)[:, None] / 100, 2)
    calibration = fit_split_conformal(probabilities, np.repeat([0, 1], [15, 4]), None, per_class)
    np.testing.assert_allclose(calibration.compute_thresholds(0.9, 2), expected)


def test_get_min_calibration_size_is_exact_despite_rounding():
    assert [get_min_calibration_size(coverage) for coverage in (0.8, 0.9, 0.95, 0.99)] == [4, 9, 19, 99]


def test_fit_calibration_overconfident_scores_reach_coverage(rng):
    probabilities = rng.dirichlet(np.full(4, 2), 4000)
    class_indices = (rng.random((4000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    scores = probabilities**1.5
    out_of_fold = OutOfFoldScores(TrainingLabels.from_codes(class_indices[:1000], 4), scores[:1000])
    calibration = fit_calibration(scores, out_of_fold, TemperaturePrior(), has_enough_labels=True)
    calibrated = scores ** (1 / calibration.temperature)
    sets = calibration.predict_sets(calibrated / calibrated.sum(axis=1, keepdims=True), 0.9)
    assert sets[np.arange(4000), class_indices].mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.97])
def test_fit_calibration_rare_class_is_missed_at_most_three_times_as_often(rng, coverage):
    class_indices = (rng.random(40_000) < 0.03).astype(int)
    log_odds = 2 * rng.normal(2 * class_indices) - 2 + np.log(0.03 / 0.97)
    scores = expit(np.c_[-log_odds, log_odds]).astype(np.float32)
    labels = TrainingLabels.from_codes(class_indices, 2).subsample(600, 0)
    calibration = fit_calibration(scores, OutOfFoldScores(labels, scores[labels.cell_indices]), None, True)
    is_covered = calibration.predict_sets(scores, coverage)[np.arange(40_000), class_indices]
    assert is_covered.mean() > coverage - 0.01
    assert 1 - is_covered[class_indices == 1].mean() == pytest.approx(3 * (1 - coverage), abs=0.05)


def test_fit_calibration_undetectable_class_is_not_in_every_set(rng):
    class_indices = (rng.random(5000) < 0.03).astype(int)
    probabilities = rng.uniform(0, 0.01, 5000)
    scores = np.c_[1 - probabilities, probabilities].astype(np.float32)
    labels = TrainingLabels.from_codes(class_indices, 2).subsample(600, 0)
    calibration = fit_calibration(scores, OutOfFoldScores(labels, scores[labels.cell_indices]), None, True)
    assert not calibration.predict_sets(scores, 0.9)[:, 1].any()
