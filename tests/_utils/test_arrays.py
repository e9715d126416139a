import numpy as np
import pytest
from scipy import sparse, special
from scipy.spatial.distance import cdist

from sctopoprop._utils import arrays


def test_make_slices_covers_range():
    assert arrays.make_slices(5, 3) == [slice(0, 3), slice(3, 5)]
    assert arrays.make_slices(0, 3) == []


def test_sample_indices_is_sorted_distinct_and_seeded():
    indices = arrays.sample_indices(100, 30, 0)
    assert len(indices) == 30
    assert (np.diff(indices) > 0).all()
    assert list(indices) == list(arrays.sample_indices(100, 30, 0)) != list(arrays.sample_indices(100, 30, 1))


def test_split_by_group_keeps_empty_groups():
    assert [group.tolist() for group in arrays.split_by_group(np.array([2, 0, 2]), 4)] == [[1], [], [0, 2], []]


def test_rank_within_groups_numbers_each_group():
    ranks = arrays.rank_within_groups(np.arange(12) % 3, 0)
    np.testing.assert_array_equal(np.sort(ranks.reshape(4, 3).T), [[0, 1, 2, 3]] * 3)


def test_remap_codes_keeps_missing_code():
    assert arrays.remap_codes([1, -1, 0], [5, 7]).tolist() == [7, -1, 5]


def test_transpose_rows_several_blocks_equals_numpy():
    rows = np.arange(3 * (arrays.TRANSPOSE_BLOCK_ROWS + 5)).reshape(-1, 3)
    np.testing.assert_array_equal(arrays.transpose_rows(rows), rows.T, strict=True)


def test_compute_squared_distances_equals_scipy():
    left, right = np.random.default_rng(0).normal(size=(2, 8, 3))
    np.testing.assert_allclose(arrays.compute_squared_distances(left, right), cdist(left, right, "sqeuclidean"))


def test_softmax_large_logits_equals_scipy():
    logits = np.array([[1000.0, 999, -1000], [0, 1, 2]])
    np.testing.assert_allclose(arrays.softmax(logits), special.softmax(logits, axis=1), atol=1e-12)


def test_normalize_rows_zero_row_stays_zero():
    np.testing.assert_allclose(arrays.normalize_rows(np.array([[3.0, 4], [0, 0]])), [[0.6, 0.8], [0, 0]])


def test_normalize_scores_non_positive_row_becomes_uniform():
    assert arrays.normalize_scores(np.array([[3.0, 1], [2, -1], [-1, 0]])).tolist() == [
        [0.75, 0.25],
        [1, 0],
        [0.5, 0.5],
    ]


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix])
def test_compute_group_means_empty_group_is_zero(convert):
    assert arrays.compute_group_means(convert([[1.0], [5], [3]]), np.array([0, 2, 0]), 3).tolist() == [[2], [0], [5]]


@pytest.mark.parametrize("shape", [(1,), (40,), (6, 25)])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 1])
def test_compute_weighted_quantile_ties_and_zero_weights_equal_numpy(shape, quantile):
    rng = np.random.default_rng(0)
    values = rng.integers(10, size=shape).astype(float)
    weights = rng.integers(4, size=shape).astype(float)
    weights[..., 0] = 1
    expected = np.quantile(values, quantile, axis=-1, weights=weights, method="inverted_cdf")
    np.testing.assert_array_equal(arrays.compute_weighted_quantile(values, weights, quantile), expected, strict=True)


def test_compute_weighted_quantile_all_zero_weights_give_minimum():
    assert arrays.compute_weighted_quantile(np.array([3.0, 1, 2]), np.zeros(3), 0.5) == 1


def test_interpolate_keeps_dtype_and_inputs():
    start = np.float32([0, 8])
    end = np.float32([4, 0])
    np.testing.assert_array_equal(arrays.interpolate(start, end, 0.25), np.float32([1, 6]), strict=True)
    assert [start.tolist(), end.tolist()] == [[0, 8], [4, 0]]
    assert arrays.interpolate(1.0, 3.0, 0.5) == 2


@pytest.mark.parametrize("exponent", [-80, 0, 80])
def test_round_mantissas_equals_float16_rounding_at_any_exponent(exponent):
    values = np.r_[0, np.random.default_rng(0).normal(0, 10, 100)].astype(np.float32)
    expected = np.ldexp(values.astype(np.float16).astype(np.float32), exponent)
    np.testing.assert_array_equal(arrays.round_mantissas(np.ldexp(values, exponent)), expected, strict=True)
