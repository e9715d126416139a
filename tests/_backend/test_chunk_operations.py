import numpy as np
import pytest
from scipy import sparse

from sctopoprop._backend.chunk_operations import select_chunk_columns
from sctopoprop._backend.numpy_backend import NUMBA_MIN_ROWS


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64])
@pytest.mark.parametrize("columns", [[], [0, 3, 4], [4, 0, 4], list(range(12))])
def test_select_chunk_columns_of_large_matrix_equals_dense_indexing(columns, index_dtype):
    chunk = sparse.random(30, 12, 0.2, "csr", np.float32, rng=0)
    chunk.indices = chunk.indices.astype(index_dtype)
    chunk.indptr = chunk.indptr.astype(index_dtype)
    actual = select_chunk_columns(chunk, np.array(columns, int), NUMBA_MIN_ROWS)
    actual.check_format()
    np.testing.assert_array_equal(actual.toarray(), chunk.toarray()[:, columns], strict=True)
