import numpy as np
import pytest
from scipy import sparse

from sctopoprop._domain.dataset import CellSubset


@pytest.mark.parametrize("indices", [[1, 2, 4, 7, 11], [7, 1, 11, 4, 2], [*range(12)], [*range(5, 12), *range(5)]])
def test_expand_graph_inverts_select_graph_on_the_subset(indices):
    matrix = sparse.random(12, 12, density=0.4, format="csr", rng=0)
    mask = np.isin(np.arange(12), indices)
    subset = CellSubset(np.array(indices), 12)
    np.testing.assert_array_equal(subset.select_graph(matrix).toarray(), matrix.toarray()[np.ix_(indices, indices)])
    expanded = subset.expand_graph(subset.select_graph(matrix))
    np.testing.assert_array_equal(expanded.toarray(), matrix.toarray() * np.outer(mask, mask))


def test_find_position_excluded_cell_returns_none():
    subset = CellSubset(np.array([4, 1]), n_obs=6)
    assert [subset.find_position(cell) for cell in range(6)] == [None, 1, None, None, 0, None]


@pytest.mark.parametrize(("n_obs", "expected"), [(3, [5, 6, 4]), (4, [5, 6, 4, -1])])
def test_expand_rows_permuted_subset_restores_row_order(n_obs, expected):
    assert CellSubset(np.array([2, 0, 1]), n_obs).expand_rows(np.array([4, 5, 6]), -1).tolist() == expected
