import numpy as np

from sctopoprop._core.model_selection import sample_labels, split_by_groups, split_by_time, split_randomly


def test_split_by_groups_holds_out_each_group_once():
    groups = np.arange(80) % 8 - 1
    test_masks = split_by_groups(groups, 3, 0)
    np.testing.assert_array_equal(np.sum(test_masks, axis=0), groups >= 0)
    assert not any(set(groups[mask]) & set(groups[~mask]) for mask in test_masks)


def test_split_by_time_excludes_first_time_point_and_nan():
    assert split_by_time(np.array([0, 0, 0, 0, 0, 0, 1, np.nan])).tolist() == [False] * 6 + [True, False]


def test_split_randomly_gives_stratified_partition():
    codes = np.repeat([-1, 0, 1], [10, 50, 5])
    test_masks = split_randomly(codes, 0)
    np.testing.assert_array_equal(np.sum(test_masks, axis=0), 1)
    assert [np.bincount(codes[mask] + 1).tolist() for mask in test_masks] == [[2, 10, 1]] * 5


def test_sample_labels_caps_each_class():
    codes = np.repeat([-1, 0, 1], [10, 50, 2])
    sampled = sample_labels(codes, 4, 0)
    assert np.bincount(sampled[sampled >= 0]).tolist() == [4, 2]
    np.testing.assert_array_equal(sampled[sampled >= 0], codes[sampled >= 0])
