import numpy as np
import pytest

from sctopoprop._domain.unique_rows import find_unique_rows


@pytest.mark.parametrize("n_columns", [3, 32, 70])
def test_find_unique_rows_equals_numpy(n_columns):
    mask = np.random.default_rng(0).random((200, n_columns)) < 0.02
    rows, codes = find_unique_rows(mask)
    assert len(rows) == len(np.unique(mask, axis=0))
    np.testing.assert_array_equal(rows[codes], mask)
