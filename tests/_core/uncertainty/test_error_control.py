import numpy as np
import pytest

from sctopoprop._core.uncertainty.error_control import ErrorControl


def test_select_confident_not_pooled_limits_each_candidate():
    control = ErrorControl(np.float32([0, 0, 0.05, 0.06]), 0.05, is_pooled=False)
    assert control.select_confident(np.array([False, True, True, True])).tolist() == [False, True, True, False]


@pytest.mark.parametrize("max_error", [0, 0.013, 0.11, 1])
def test_select_confident_pooled_equals_best_threshold(rng, max_error):
    errors = (np.floor(32 * rng.beta(0.5, 2, 300)) / 32).astype(np.float32)  # with many ties
    candidate_mask = rng.random(300) < 0.7
    selections = [candidate_mask & (errors <= threshold) for threshold in errors[candidate_mask]]
    expected = max((mask for mask in selections if errors[mask].mean() <= max_error), key=np.sum)
    actual = ErrorControl(errors, max_error, is_pooled=True).select_confident(candidate_mask)
    np.testing.assert_array_equal(actual, expected)


def test_select_confident_pooled_calibrated_errors_meet_limit(rng):
    errors = rng.beta(0.5, 3, 20_000)
    is_wrong = rng.random(len(errors)) < errors
    is_confident = ErrorControl(errors, 0.05, is_pooled=True).select_confident(np.ones(len(errors), bool))
    assert is_wrong[is_confident].mean() == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize("is_pooled", [False, True])
@pytest.mark.parametrize("candidate_mask", [[False, False], [False, True]])
def test_select_confident_no_candidate_within_limit_selects_none(is_pooled, candidate_mask):
    assert not ErrorControl(np.float32([0, 0.06]), 0.05, is_pooled).select_confident(np.array(candidate_mask)).any()


def test_select_confident_rare_class_does_not_borrow_error_budget_of_abundant_one():
    errors = np.r_[np.full(1000, 0.01), np.full(10, 0.02), np.full(10, 0.4)]
    classes = np.repeat([0, 1], [1000, 20])
    candidate_mask = np.ones(1020, bool)
    assert ErrorControl(errors, 0.05, is_pooled=True).select_confident(candidate_mask).all()
    control = ErrorControl(errors, 0.05, is_pooled=True, predicted_classes=classes)
    np.testing.assert_array_equal(control.select_confident(candidate_mask), errors < 0.4)
