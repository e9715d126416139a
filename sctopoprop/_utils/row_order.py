"""Orders that depend on the content of the rows, and not on their positions.

In such a canonical order, a seeded sample selects the same cells in any permutation of a data set.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctopoprop._utils.sparse import map_values
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray, Matrix

N_REFINEMENT_STEPS = 3


def argsort_rows(rows: FloatMatrix) -> IndexArray:
    """Order by the first column, then by the bytes of the row. Identical rows keep their order.

    Rounding errors can only exchange adjacent rows, whereas they would change an order by hash entirely.
    """
    first_values = np.ascontiguousarray(rows[:, 0])
    order = first_values.argsort()
    first_values = first_values[order]
    equals_next = first_values[:-1] == first_values[1:]
    is_tied = np.r_[equals_next, False] | np.r_[False, equals_next]
    if is_tied.any():
        tied = np.sort(order[is_tied])
        row_bytes = np.ascontiguousarray(rows[tied]).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        tied = tied[row_bytes.argsort(kind="stable")]
        order[is_tied] = tied[rows[tied, 0].argsort(kind="stable")]
    return order


def hash_rows(matrix: Matrix) -> NDArray[np.uint64]:
    """Return a hash of each row of a float32 matrix, which is the same in dense and in CSR format.

    The high half depends only on which values are nonzero, so normalizing counts rarely changes the order of hashes.
    """
    return hash_row_patterns(matrix) | map_values(matrix, _fold_bits) @ _draw_multipliers(matrix.shape[1])


def hash_row_patterns(matrix: Matrix) -> NDArray[np.uint64]:
    """Return only the high half of `hash_rows`, in less than half the time."""
    is_nonzero = map_values(matrix, lambda values: (values != 0).astype(np.uint32))
    return (is_nonzero @ _draw_multipliers(matrix.shape[1])).astype(np.uint64) << 32


def hash_nodes(graph: CSRMatrix) -> NDArray[np.uint32]:
    """Return a hash of the weighted neighborhood of each node, by Weisfeiler-Lehman refinement."""
    weights = map_values(graph, lambda values: _fold_bits(values.astype(np.float32)) | 1)
    hashes = np.ones(graph.shape[0], np.uint32)
    for _ in range(N_REFINEMENT_STEPS):
        hashes = _fold_bits(weights @ hashes)
    return hashes


def _draw_multipliers(n_columns: int) -> NDArray[np.uint32]:
    return np.random.default_rng(0).integers(2**32, size=n_columns, dtype=np.uint32)


def _fold_bits(values: NDArray[Any]) -> NDArray[np.uint32]:
    """Mix the high bits of 32-bit values into the low ones, which are zero for a small integer in float32."""
    bits = values.view(np.uint32)
    folded = bits >> np.uint32(16)
    folded ^= bits
    return folded
