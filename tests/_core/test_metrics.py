import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from sctopoprop._core.metrics import Predictions, compute_class_metrics, compute_summary_metrics, find_rare_classes


def test_compute_class_metrics_equals_scikit_learn(rng):
    true_classes = rng.integers(4, size=300)
    predictions = Predictions.from_scores(rng.normal(size=(300, 5)) - [0, 0, 0, 9, 0])
    expected = precision_recall_fscore_support(
        true_classes, predictions.class_indices, labels=range(4), average=None, zero_division=0
    )
    actual = np.array(list(compute_class_metrics(true_classes, predictions).values()))
    assert (predictions.class_indices < 0).any()
    np.testing.assert_allclose(actual[:, :4], expected[:3])
    assert np.isnan(actual[:, 4]).all()


def test_compute_summary_metrics_equals_manual_calculation():
    probabilities = np.array([[1, 0], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]])
    predictions = Predictions(probabilities.argmax(axis=1), probabilities, probabilities > 0.3)
    actual = compute_summary_metrics(np.array([0, 1, 1, 1]), predictions, np.array([False, True]))
    expected = {
        "accuracy": 3 / 4,
        "macro_f1": (2 / 3 + 4 / 5) / 2,
        "rare_recall": 2 / 3,
        "calibration_error": (0.95 + 0.7) / 4,
        "coverage": 3 / 4,
        "set_size": 1.5,
    }
    assert actual == pytest.approx(expected)


def test_find_rare_classes_marks_small_and_smallest_classes():
    assert find_rare_classes(np.repeat([0, 1, 2], [94, 4, 2]), 4).tolist() == [False, True, True, False]
    assert find_rare_classes(np.repeat([0, 1], [60, 40]), 2).tolist() == [False, True]
