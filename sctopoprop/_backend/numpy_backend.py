"""The CPU backend. Numba is imported only for large data, where its kernels save more time than its import takes."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctopoprop._backend.protocol import InvertedLists
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray

NUMBA_MIN_ROWS = 10_001


@dataclass(unsafe_hash=True)
class NumpyBackend:
    """Implements `ArrayBackend` with NumPy, SciPy and Numba. Its blocks stay in the CPU cache."""

    block_rows = 8192
    block_values = 2**18

    def activate(self) -> AbstractContextManager[None]:
        return nullcontext()

    def supports(self, dtype: np.dtype[Any]) -> bool:
        return True

    def to_device(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def sparse_to_device(self, matrix: CSRMatrix) -> CSRMatrix:
        return matrix

    def lists_to_device(self, lists: InvertedLists) -> InvertedLists:
        return lists

    def to_host(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def allocate_like(self, array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        return np.empty(shape, array.dtype)

    def multiply_sparse(self, matrix: CSRMatrix, values: FloatMatrix, out: FloatMatrix, n_total_rows: int) -> None:
        if n_total_rows >= NUMBA_MIN_ROWS and values.ndim == 2:
            from sctopoprop._backend.numba_sparse import multiply_csr_dense

            indptr, indices = map(np.ascontiguousarray, (matrix.indptr, matrix.indices))
            data, values = (np.ascontiguousarray(array, out.dtype) for array in (matrix.data, values))
            multiply_csr_dense(indptr, indices, data, values, out)
        else:
            out[:] = matrix @ values

    def search_lists(
        self, lists: InvertedLists, queries: FloatMatrix, assigned_lists: IndexArray, n_neighbors: int
    ) -> tuple[IndexArray, FloatMatrix]:
        from sctopoprop._backend.numba_search import search_lists

        return search_lists(lists, queries, assigned_lists, n_neighbors)
