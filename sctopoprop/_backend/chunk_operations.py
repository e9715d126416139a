"""Operations on one chunk of a matrix of `n_total_rows` rows.

From `NUMBA_MIN_ROWS` rows up they use Numba kernels, whose results equal SciPy's. Smaller data don't import Numba.
"""

import numpy as np

from sctopoprop._backend.numpy_backend import NUMBA_MIN_ROWS, NumpyBackend
from sctopoprop._utils.sparse import select_columns, wrap_arrays
from sctopoprop._utils.typing import FloatMatrix, IndexArray, Matrix


def multiply_chunk(chunk: Matrix, weights: FloatMatrix, n_total_rows: int) -> FloatMatrix:
    """Return the product in float32."""
    product = np.empty((chunk.shape[0], weights.shape[1]), np.float32)
    if isinstance(chunk, np.ndarray):
        return np.matmul(chunk, weights, out=product)
    NumpyBackend().multiply_sparse(chunk, weights, product, n_total_rows)
    return product


def select_chunk_columns(chunk: Matrix, columns: IndexArray, n_total_rows: int) -> Matrix:
    """Return `chunk[:, columns]`."""
    if n_total_rows < NUMBA_MIN_ROWS or isinstance(chunk, np.ndarray) or not (np.diff(columns) > 0).all():
        return select_columns(chunk, columns)
    from sctopoprop._backend.numba_sparse import select_csr_columns

    new_columns = np.full(chunk.shape[1], -1, np.int32)
    new_columns[columns] = np.arange(len(columns))
    data, indices, indptr = select_csr_columns(chunk.indptr, chunk.indices, chunk.data, new_columns)
    return wrap_arrays(data, indices, indptr, len(columns))


def transpose_chunk(chunk: Matrix, n_total_rows: int) -> Matrix:
    """Return the transpose in a format that `multiply_chunk` accepts. Its Numba kernel requires CSR."""
    return chunk.T if n_total_rows < NUMBA_MIN_ROWS or isinstance(chunk, np.ndarray) else chunk.T.tocsr()
