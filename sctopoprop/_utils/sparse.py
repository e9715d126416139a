"""Helpers for CSR matrices that avoid SciPy's copies."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray, Matrix


def get_row_view(matrix: Matrix, rows: slice) -> Matrix:
    """Return consecutive rows that share memory with `matrix`. Slicing a CSR matrix would copy them."""
    if not sparse.issparse(matrix):
        return matrix[rows]
    start = matrix.indptr[rows.start]
    stop = matrix.indptr[rows.stop]
    indptr = matrix.indptr[rows.start : rows.stop + 1] - start
    return wrap_arrays(matrix.data[start:stop], matrix.indices[start:stop], indptr, matrix.shape[1])


def select_columns(matrix: Matrix, columns: IndexArray) -> Matrix:
    """Return `matrix[:, columns]`. For ascending columns of a CSR matrix, it takes half of SciPy's time."""
    if not sparse.issparse(matrix) or not (np.diff(columns) > 0).all():
        return matrix[:, columns]
    if len(columns) == matrix.shape[1]:
        return matrix
    is_selected = np.zeros(matrix.shape[1], bool)
    is_selected[columns] = True
    entries = np.flatnonzero(is_selected.take(matrix.indices))
    indices = (is_selected.cumsum() - 1).astype(matrix.indptr.dtype).take(matrix.indices.take(entries))
    indptr = entries.searchsorted(matrix.indptr).astype(indices.dtype)
    return wrap_arrays(matrix.data.take(entries), indices, indptr, len(columns))


def replace_values(matrix: CSRMatrix, values: NDArray[Any]) -> CSRMatrix:
    """Return a matrix with the sparsity pattern of `matrix` and the given stored values."""
    return wrap_arrays(values, matrix.indices, matrix.indptr, matrix.shape[1])


def map_values(matrix: Matrix, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Matrix:
    """Apply an elementwise function that maps 0 to 0. SciPy's ufunc methods would sort `matrix` in place."""
    return replace_values(matrix, function(matrix.data)) if sparse.issparse(matrix) else function(matrix)


def repeat_per_nonzero(matrix: CSRMatrix, row_values: NDArray[Any]) -> NDArray[Any]:
    """Repeat each row's value once for each entry stored in that row."""
    return np.repeat(row_values, np.diff(matrix.indptr))


def sum_entries(matrix: CSRMatrix, values: NDArray[Any]) -> NDArray[Any]:
    """Return each row's sum of `values`, which has one value per stored entry."""
    return reduce_entries(matrix, np.add, values.astype(np.float32, copy=False), 0)


def reduce_entries(matrix: CSRMatrix, ufunc: np.ufunc, values: NDArray[Any], default: float) -> NDArray[Any]:
    """Reduce the `values` of the stored entries of each row. A row with none gets `default`."""
    has_values = np.diff(matrix.indptr) > 0
    result = np.full(matrix.shape[0], default, values.dtype)
    result[has_values] = ufunc.reduceat(values, matrix.indptr[:-1][has_values], dtype=values.dtype)
    return result


def sum_weighted_columns(matrix: Matrix, weights: FloatVector) -> FloatVector:
    """Return `matrix @ weights`, which for equal weights needs no look-up of the columns."""
    if sparse.issparse(matrix) and weights.size and (weights == weights[0]).all():
        return sum_entries(matrix, matrix.data) * weights[0]
    return matrix @ weights


def sum_row_groups(matrix: CSRMatrix, group_codes: IndexArray, n_groups: int) -> FloatMatrix:
    """Return the dense sum of each group of rows. The rows of a group are joined, and `toarray` adds duplicates."""
    if (np.diff(group_codes) < 0).any():
        matrix = matrix[np.argsort(group_codes, kind="stable")]
    indptr = matrix.indptr[np.r_[0, np.bincount(group_codes, minlength=n_groups).cumsum()]]
    values = matrix.data.astype(np.result_type(matrix.dtype, np.float32), copy=False)
    return wrap_arrays(values, matrix.indices, indptr, matrix.shape[1]).toarray()


def stack_rows(matrices: list[Matrix]) -> Matrix:
    return sparse.vstack(matrices, format="csr") if sparse.issparse(matrices[0]) else np.concatenate(matrices)


def wrap_arrays(data: NDArray[Any], indices: IndexArray, indptr: IndexArray, n_columns: int) -> CSRMatrix:
    """Return a CSR matrix on these arrays. SciPy's constructor would scan `indices` and copy small views."""
    matrix = CSRMatrix((len(indptr) - 1, n_columns), dtype=data.dtype)
    matrix.data = data
    matrix.indices = indices
    matrix.indptr = indptr
    return matrix
