import numpy as np

from sctopoprop._core.labels import TrainingLabels


def test_training_labels_round_trip_keeps_codes():
    codes = np.array([2, -1, 0, 2])
    labels = TrainingLabels.from_codes(codes, 3, np.array([True, True, False, True]))
    np.testing.assert_array_equal(labels.to_codes(4), codes)
    np.testing.assert_array_equal(labels.to_one_hot(4), codes[:, None] == np.arange(3))
    assert labels[labels.is_manual].class_counts.tolist() == [0, 0, 2]


def test_subsample_caps_only_large_classes():
    labels = TrainingLabels.from_codes(np.repeat([0, 1, 2], [200, 100, 4]), 3)
    assert labels.subsample(44, 0).class_counts.tolist() == [20, 20, 4]


def test_assign_folds_renumbered_classes_gives_same_folds():
    codes = np.random.default_rng(0).integers(4, size=23)
    expected = TrainingLabels.from_codes(codes, 5).assign_folds(5, 0)
    np.testing.assert_array_equal(TrainingLabels.from_codes(4 - codes, 5).assign_folds(5, 0), expected)


def test_assign_folds_stratifies_and_skips_single_label():
    folds = TrainingLabels.from_codes(np.repeat([0, 1, 2], [10, 5, 1]), 3).assign_folds(5, 0)
    assert np.bincount(folds[:10]).tolist() == [2] * 5
    assert sorted(folds[10:]) == [-1, 0, 1, 2, 3, 4]
