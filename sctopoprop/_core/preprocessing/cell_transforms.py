"""The nonlinear first step of a projection. Each cell is transformed independently of the others."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sctopoprop._backend.chunk_operations import select_chunk_columns
from sctopoprop._core.preprocessing.normalization import TARGET_SUM, NormalizationState, log_normalize
from sctopoprop._utils.arrays import to_dense
from sctopoprop._utils.sparse import map_values
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatVector, IndexArray, Matrix

# `apply` returns the transformed `columns` of a chunk of a matrix of `n_total_rows` rows, and
# whether each cell has any data.
type CellTransform = LogNormalization | TermFrequency | ArcsinhTransform


@dataclass(frozen=True)
class LogNormalization:
    target_sum: float = TARGET_SUM

    def apply(
        self,
        chunk: Matrix,
        state: NormalizationState,
        library_size_weights: FloatVector,
        columns: IndexArray | None,
        n_total_rows: int = 0,
    ) -> tuple[Matrix, BoolMask]:
        return log_normalize(chunk, state, library_size_weights, columns, self.target_sum, n_total_rows)


@dataclass(frozen=True)
class TermFrequency:
    """Each open peak's fraction of the cell's open peaks. Counts and normalized values give the same result."""

    def apply(
        self,
        chunk: Matrix,
        _: NormalizationState,
        library_size_weights: FloatVector,
        columns: IndexArray,
        n_total_rows: int = 0,
    ) -> tuple[Matrix, BoolMask]:
        is_open = binarize(chunk)
        totals = is_open @ library_size_weights
        factors = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
        return CSRMatrix(sparse.diags_array(factors) @ select_chunk_columns(is_open, columns, n_total_rows)), totals > 0


@dataclass(frozen=True, eq=False)
class ArcsinhTransform:
    """Linear below a channel's cofactor, and logarithmic above it."""

    cofactors: FloatVector  # one per transformed column

    def apply(
        self, chunk: Matrix, _: NormalizationState, __: FloatVector, columns: IndexArray, n_total_rows: int = 0
    ) -> tuple[Matrix, BoolMask]:
        values = to_dense(select_chunk_columns(chunk, columns, n_total_rows))
        return np.arcsinh(values / self.cofactors), np.ones(chunk.shape[0], bool)


def binarize(chunk: Matrix) -> CSRMatrix:
    return map_values(CSRMatrix(chunk), lambda values: (values > 0).astype(np.float32))
