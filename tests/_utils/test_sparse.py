import numpy as np
import pytest
from scipy import sparse

from sctopoprop._utils.sparse import (
    get_row_view,
    map_values,
    reduce_entries,
    repeat_per_nonzero,
    select_columns,
    sum_entries,
    sum_row_groups,
    sum_weighted_columns,
)


@pytest.fixture
def unsorted_matrix():
    return sparse.csr_matrix(([1.0, 2, 3, 4], [2, 0, 1, 0], [0, 2, 2, 4]), (3, 3))


def test_get_row_view_shares_memory(unsorted_matrix):
    view = get_row_view(unsorted_matrix, slice(1, 3))
    assert view.toarray().tolist() == [[0, 0, 0], [4, 3, 0]]
    assert np.shares_memory(view.data, unsorted_matrix.data)


def test_map_values_leaves_input_unsorted(unsorted_matrix):
    assert map_values(unsorted_matrix, np.square).toarray().tolist() == [[4, 0, 1], [0, 0, 0], [16, 9, 0]]
    assert unsorted_matrix.indices.tolist() == [2, 0, 1, 0]


def test_repeat_per_nonzero_skips_empty_rows(unsorted_matrix):
    assert repeat_per_nonzero(unsorted_matrix, np.array([7, 8, 9])).tolist() == [7, 7, 9, 9]


def test_sum_entries_boolean_values_are_counted_per_row(unsorted_matrix):
    actual = sum_entries(unsorted_matrix, unsorted_matrix.data > 1)
    np.testing.assert_array_equal(actual, np.float32([1, 0, 2]), strict=True)
    assert unsorted_matrix.indices.tolist() == [2, 0, 1, 0]


def test_sum_entries_duplicate_indices_are_all_added():
    matrix = sparse.csr_matrix(([1.0, 2, 4], [1, 1, 0], [0, 3]), (1, 2))
    assert sum_entries(matrix, matrix.data).tolist() == [7]


@pytest.mark.parametrize("n_rows", [0, 2])
def test_sum_entries_no_stored_values_give_zeros(n_rows):
    assert sum_entries(sparse.csr_matrix((n_rows, 3)), np.empty(0)).tolist() == [0] * n_rows


@pytest.mark.parametrize("columns", [[], [0, 3, 4, 11], [4, 0, 4], list(range(12))])
def test_select_columns_equals_dense_indexing(columns):
    matrix = sparse.random(30, 12, 0.2, "csr", np.float32, rng=0)
    columns = np.array(columns, int)
    actual = select_columns(matrix, columns)
    actual.check_format()
    np.testing.assert_array_equal(actual.toarray(), matrix.toarray()[:, columns], strict=True)


def test_reduce_entries_empty_rows_get_default():
    matrix = sparse.csr_matrix(np.float32([[0, 0], [3, 2], [0, 0], [0, 5], [0, 0]]))
    assert reduce_entries(matrix, np.minimum, matrix.data, 7).tolist() == [7, 2, 7, 5, 7]


@pytest.mark.parametrize("weights", [[2] * 12, list(range(12))])
def test_sum_weighted_columns_equals_dense_product(weights):
    matrix = sparse.random(30, 12, 0.2, "csr", np.float32, rng=0)
    np.testing.assert_allclose(sum_weighted_columns(matrix, np.float32(weights)), matrix.toarray() @ weights, 1e-6)


def test_sum_row_groups_unsorted_codes_and_empty_group_equals_dense():
    matrix = sparse.random(30, 12, 0.3, "csr", np.float32, rng=0)
    codes = np.random.default_rng(0).choice([0, 1, 3], 30)
    expected = [matrix.toarray()[codes == code].sum(axis=0) for code in range(5)]
    np.testing.assert_allclose(sum_row_groups(matrix, codes, 5), expected, 1e-6)
