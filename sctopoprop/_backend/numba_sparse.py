"""Compiled operations on CSR matrices, with exactly SciPy's results."""

import numpy as np

from sctopoprop._backend.numba_compile import compile_kernel, intrinsics
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

BLOCK_COLUMNS = 64  # `multiply_row` computes two vectors of at most 32 columns


@compile_kernel
def multiply_csr_dense(
    indptr: IndexArray, indices: IndexArray, data: FloatVector, dense: FloatMatrix, out: FloatMatrix
) -> None:
    """Set `out` to the product. The arrays must be C-contiguous, and those of values must have the same dtype."""
    n_columns = dense.shape[1]
    for column in range(0, n_columns, BLOCK_COLUMNS):
        for row in range(len(out)):
            if n_columns > 32:
                intrinsics.multiply_row(indptr, indices, data, dense, out, row, column, 32)
            elif n_columns > 16:
                intrinsics.multiply_row(indptr, indices, data, dense, out, row, column, 16)
            elif n_columns > 8:
                intrinsics.multiply_row(indptr, indices, data, dense, out, row, column, 8)
            elif n_columns > 4:
                intrinsics.multiply_row(indptr, indices, data, dense, out, row, column, 4)
            elif n_columns > 2:
                intrinsics.multiply_row(indptr, indices, data, dense, out, row, column, 2)
            else:
                intrinsics.multiply_row(indptr, indices, data, dense, out, row, column, 1)


@compile_kernel
def select_csr_columns(
    indptr: IndexArray, indices: IndexArray, data: FloatVector, new_columns: IndexArray
) -> tuple[FloatVector, IndexArray, IndexArray]:
    """Keep the entries whose `new_columns` is not -1. To avoid a branch, the others are written and overwritten."""
    new_data = np.empty(len(data) + 1, data.dtype)
    new_indices = np.empty(len(data) + 1, indptr.dtype)
    new_indptr = np.zeros_like(indptr)
    size = np.uint64(0)  # unsigned, so that Numba does not test for a negative index
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = new_columns[np.uint64(indices[entry])]
            new_data[size] = data[entry]
            new_indices[size] = column
            size += np.uint64(column >= 0)
        new_indptr[row + 1] = size
    return new_data[:size], new_indices[:size], new_indptr
