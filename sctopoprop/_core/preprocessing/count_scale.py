"""Converts any unscaled expression matrix to counts, so that a reference and a query can be normalized alike."""

import numpy as np

from sctopoprop._core.preprocessing.normalization import (
    DETECTION,
    LOG_BASES,
    NormalizationState,
    has_equal_totals,
    has_integer_multiples,
)
from sctopoprop._utils.sparse import reduce_entries, repeat_per_nonzero, replace_values, sum_entries
from sctopoprop._utils.typing import CSRMatrix, Matrix

MAX_NATURAL_LOG_VALUE = np.log1p(1e6)  # no normalization has a higher target sum
MAX_DEPTH = 1e6  # continuous values have no smallest unit


def infer_count_scale(chunk: Matrix, state: NormalizationState, *, is_expression: bool) -> NormalizationState | None:
    """Return the state of kind "counts" that describes a sample of cells, or None if there is none.

    Counts stay multiples of a cell's smallest value under any size factor and any selection of genes. If that does not
    show the base of the logarithm, the values are converted only if they are known to be gene expression.
    """
    if state.kind == "counts":
        return state
    if state.kind == "scaled" or chunk.min() < 0:
        return None
    if chunk.max() > DETECTION.max_log_value:
        return NormalizationState("counts") if is_expression else None
    for log_base in (*LOG_BASES, None):
        candidate = NormalizationState("counts", log_base)
        if has_integer_multiples(chunk, candidate) or (log_base and has_equal_totals(chunk, candidate)):
            return candidate
    if not is_expression:
        return None
    return NormalizationState("counts", np.e if chunk.max() <= MAX_NATURAL_LOG_VALUE else 2)


def recover_counts(chunk: Matrix, state: NormalizationState) -> CSRMatrix:
    """Undo the log and the size factors, assuming that the smallest positive value of each cell is one molecule."""
    values = CSRMatrix(state.undo_log(chunk))
    if not values.data.all():
        values = values.copy()
        values.eliminate_zeros()
    units = reduce_entries(values, np.minimum, values.data, 1)
    units = np.maximum(units, sum_entries(values, values.data) / np.float32(MAX_DEPTH))
    return values if (units == 1).all() else replace_values(values, values.data / repeat_per_nonzero(values, units))
