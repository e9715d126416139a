"""The functions of `llvm_intrinsics` in plain Numba: the fallback if its private Numba imports fail."""

from typing import Any

import numba
from numpy.typing import NDArray

from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray


@numba.njit(nogil=True)
def compare_tile(
    queries: FloatMatrix,
    rows: IndexArray,
    start: int,
    tiles: NDArray[Any],
    tile: int,
    bounds: FloatVector,
    products: FloatMatrix,
    hits: IndexArray,
) -> None:
    """Multiply the queries at `rows[start:]` by a tile. Each bit of `hits` marks a product below the query's bound."""
    products[:] = 0
    for index in range(len(products)):
        row = rows[start + index]
        for dimension in range(queries.shape[1]):
            for column in range(products.shape[1]):
                products[index, column] += queries[row, dimension] * tiles[tile, dimension, column]
        hits[index] = 0
        for column in range(products.shape[1]):
            if products[index, column] < bounds[row]:
                hits[index] |= 1 << column


@numba.njit(nogil=True)
def multiply_row(
    indptr: IndexArray,
    indices: IndexArray,
    data: FloatVector,
    dense: FloatMatrix,
    out: FloatMatrix,
    row: int,
    column: int,
    width: int,
) -> None:
    """Set `2 * width` columns of a row of the product of a CSR matrix with `dense`, or as many as remain."""
    total = out[row, column : column + 2 * width]
    total[:] = 0
    for entry in range(indptr[row], indptr[row + 1]):
        values = dense[indices[entry], column:]
        for index in range(len(total)):
            total[index] += data[entry] * values[index]


@numba.njit(nogil=True)
def count_trailing_zeros(bits: int) -> int:
    count = 0
    while not bits >> count & 1:
        count += 1
    return count
