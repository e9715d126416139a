"""Detect how a matrix is normalized, and convert it to log-normalized values exactly once."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from sctopoprop._backend.chunk_operations import select_chunk_columns
from sctopoprop._utils.arrays import to_dense
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import (
    map_values,
    reduce_entries,
    repeat_per_nonzero,
    replace_values,
    sum_weighted_columns,
)
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray, Matrix

TARGET_SUM = 10_000  # saved models rely on it
LOG_BASES = (np.e, 2, 10)


@dataclass(frozen=True)
class DetectionParams:
    min_gene_count: Chosen[int] = 100  # fewer columns are continuous features, unless they are small integers
    max_median_count: Chosen[int] = 100  # cytometers also give integers, but larger ones
    max_log_value: Chosen[int] = 30
    total_tolerance: Chosen[float] = 1e-3  # relative, between the library sizes of normalized cells
    integer_tolerance: Chosen[float] = 0.02
    min_integer_fraction: Chosen[float] = 0.9
    max_tested_rows: Chosen[int] = 50
    min_integer_row_size: Chosen[int] = 10  # nonzero values, for an integer row to be classified as counts
    min_integer_row_maximum: Chosen[int] = 3
    min_distinct_integers: Chosen[int] = 3  # a shallow cell has few distinct values, which can round to integers


DETECTION = DetectionParams()


@dataclass(frozen=True)
class NormalizationState:
    """The scale of a matrix. "counts" means proportional to counts, after undoing any log1p of base `log_base`."""

    kind: Literal["counts", "log", "scaled", "features"]
    log_base: float | None = None

    def __str__(self) -> str:
        if self.kind == "counts":
            return "log-normalised counts" if self.log_base else "counts (or CPM or TPM)"
        return {"log": "log values", "scaled": "scaled values", "features": "continuous features"}[self.kind]

    @property
    def is_logarithmic(self) -> bool:
        return bool(self.log_base) or self.kind == "log"

    @property
    def is_non_negative(self) -> bool:
        return self.kind in ("counts", "log")

    def undo_log(self, chunk: Matrix) -> Matrix:
        if not self.log_base:
            return chunk
        factor = np.float32(np.log(self.log_base))

        def exponentiate(values: FloatMatrix) -> FloatMatrix:
            result = values * factor
            return np.subtract(np.exp(result, out=result), 1, out=result)

        return map_values(chunk, exponentiate)


def get_nonzero_values(chunk: Matrix, feature_mask: BoolMask) -> FloatVector:
    """Return the finite nonzero values of the columns in `feature_mask`."""
    values = chunk.data[feature_mask[chunk.indices]] if sparse.issparse(chunk) else chunk[:, feature_mask]
    return values[np.isfinite(values) & (values != 0)]


def detect_normalization(chunk: Matrix, feature_mask: BoolMask, *, can_be_features: bool = True) -> NormalizationState:
    """Detect the state from the columns in `feature_mask` of a sample of cells."""
    values = get_nonzero_values(chunk, feature_mask)
    if not values.size:
        return NormalizationState("counts")
    is_integer = values.min() > 0 and (values == np.round(values)).all()
    is_narrow = can_be_features and chunk.shape[1] < DETECTION.min_gene_count
    if is_narrow and not (is_integer and np.median(values) < DETECTION.max_median_count):
        return NormalizationState("features")
    if values.min() < 0:
        return NormalizationState("scaled")
    if is_integer or values.max() > DETECTION.max_log_value:
        return NormalizationState("counts")
    for log_base in (*LOG_BASES, None):
        state = NormalizationState("counts", log_base)
        if has_equal_totals(_zero_other_columns(chunk, feature_mask), state) or has_equal_totals(chunk, state):
            return state
    return NormalizationState("log")


def has_integer_multiples(chunk: Matrix, state: NormalizationState) -> bool:
    """Return whether undoing the log gives integer multiples of each row's minimum, as it does for any gene subset."""
    ratios = _divide_by_row_minima(chunk, state)
    ratios = ratios[ratios > 1 + DETECTION.integer_tolerance]  # the minimum itself is a multiple on any scale
    return len(ratios) >= DETECTION.min_integer_row_size and _are_integers(ratios)


def validate_chunk(chunk: Matrix, state: NormalizationState, library_size_weights: FloatVector) -> Matrix:
    """Return the chunk if it is consistent with `state`. Invalid values in columns of zero weight are set to zero."""
    values = chunk.data if sparse.issparse(chunk) else chunk
    if not values.size:
        return chunk
    row_maxima = _compute_row_maxima(chunk)
    minimum = values.min()
    is_finite = np.isfinite(minimum) and np.isfinite(row_maxima.max())
    is_negative = minimum < 0 and state.is_non_negative
    is_too_large = state.is_logarithmic and row_maxima.max() > DETECTION.max_log_value
    if not library_size_weights.all() and (not is_finite or is_negative or is_too_large):
        return validate_chunk(_zero_other_columns(chunk, library_size_weights > 0), state, np.ones(chunk.shape[1]))
    if not is_finite:
        n_invalid = np.count_nonzero(~np.isfinite(values))
        raise InputError(
            f"The expression matrix contains NaN or inf: {n_invalid:,} values in {chunk.shape[0]:,} cells."
        )
    if is_negative:
        raise _create_mixed_state_error(state, "negative values")
    if state.is_logarithmic or state.kind == "scaled":
        if is_too_large or _has_count_rows(chunk, row_maxima):
            raise _create_mixed_state_error(state, "counts")
    elif state.kind == "counts" and _has_log_rows(chunk, row_maxima):
        raise _create_mixed_state_error(state, "log-normalised counts")
    return chunk


def log_normalize(
    chunk: Matrix,
    state: NormalizationState,
    library_size_weights: FloatVector,
    columns: IndexArray | None = None,
    target_sum: float = TARGET_SUM,
    n_total_rows: int = 0,
) -> tuple[Matrix, BoolMask]:
    """Return `columns` as log1p of counts per `target_sum`, and whether each cell has any data.

    A cell's library size is its product with `library_size_weights`. Values that are not counts are left as they are.
    """
    chunk = state.undo_log(chunk)
    totals = sum_weighted_columns(chunk if state.is_non_negative else map_values(chunk, np.abs), library_size_weights)
    selected = chunk if columns is None else select_chunk_columns(chunk, columns, n_total_rows)
    if state.kind != "counts":
        return selected, (totals > 0) | (state.kind == "features")
    factors = np.divide(target_sum, totals, out=np.zeros_like(totals), where=totals > 0)
    if not sparse.issparse(selected):
        return _add_one_and_log(selected * factors[:, None]), totals > 0
    values = repeat_per_nonzero(selected, factors)
    values *= selected.data
    return replace_values(selected, _add_one_and_log(values)), totals > 0


def normalize_valid_chunk(
    state: NormalizationState, library_size_weights: FloatVector, columns: IndexArray | None, chunk: Matrix
) -> Matrix:
    """Validate a chunk, and return its log-normalized `columns`, or all of them."""
    return log_normalize(validate_chunk(chunk, state, library_size_weights), state, library_size_weights, columns)[0]


def _add_one_and_log(values: FloatMatrix) -> FloatMatrix:
    """Work in place. Unlike `log` and `exp`, NumPy's `log1p` and `expm1` are not vectorized on most processors."""
    values += 1
    return np.log(values, out=values)


def _create_mixed_state_error(state: NormalizationState, other_values: str) -> InputError:
    return InputError(
        f"The expression matrix has mixed scales: {state} for some cells and {other_values} for others. "
        "Concatenate the samples before normalising them, or name a matrix with one scale in `layer`."
    )


def _has_count_rows(chunk: Matrix, row_maxima: FloatVector) -> bool:
    """Return whether a row holds only non-negative integers, and too many for that to be chance."""
    is_candidate = (row_maxima >= DETECTION.min_integer_row_maximum) & (row_maxima == np.round(row_maxima))
    if not is_candidate.any():
        return False
    rows = to_dense(chunk[np.flatnonzero(is_candidate)[: DETECTION.max_tested_rows]])
    is_integer = (rows == np.round(np.abs(rows))).all(axis=1)
    is_large = np.count_nonzero(rows, axis=1) >= DETECTION.min_integer_row_size
    return any(
        np.count_nonzero(np.unique(row)) >= DETECTION.min_distinct_integers for row in rows[is_integer & is_large]
    )


def _has_log_rows(chunk: Matrix, row_maxima: FloatVector) -> bool:
    """Return whether the rows of small non-integer values are log-normalized, as opposed to corrected counts."""
    is_candidate = (row_maxima <= DETECTION.max_log_value) & (row_maxima != np.round(row_maxima))
    if not is_candidate.any():
        return False
    rows = chunk[np.flatnonzero(is_candidate)[: DETECTION.max_tested_rows]]
    for log_base in (None, *LOG_BASES):
        state = NormalizationState("counts", log_base)
        if has_equal_totals(rows, state) or has_integer_multiples(rows, state):
            return log_base is not None
    return False


def _compute_row_maxima(chunk: Matrix) -> FloatVector:
    """Return the largest stored value of each row, and 0 for a row with none."""
    if not sparse.issparse(chunk):
        return chunk.max(axis=1)
    return reduce_entries(chunk, np.maximum, chunk.data, 0)


def _divide_by_row_minima(chunk: Matrix, state: NormalizationState) -> FloatVector:
    """Return the positive values of the leading rows, after undoing the log, relative to their row's minimum."""
    with np.errstate(over="ignore", invalid="ignore"):
        values: FloatMatrix = state.undo_log(to_dense(chunk[: DETECTION.max_tested_rows]))
        is_positive = values > 0
        return (values / np.where(is_positive, values, np.inf).min(axis=1, keepdims=True))[is_positive]


def _are_integers(ratios: FloatVector) -> bool:
    with np.errstate(invalid="ignore"):
        is_integer = np.abs(ratios - np.round(ratios)) < DETECTION.integer_tolerance
    return bool(is_integer.mean() > DETECTION.min_integer_fraction)


def has_equal_totals(chunk: Matrix, state: NormalizationState) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        totals = state.undo_log(chunk) @ np.ones(chunk.shape[1], np.float32)
        totals = totals[totals > 0]
        return len(totals) > 1 and bool(np.ptp(totals) < DETECTION.total_tolerance * totals.max())


def _zero_other_columns(chunk: Matrix, column_mask: BoolMask) -> Matrix:
    if column_mask.all():
        return chunk
    if sparse.issparse(chunk):
        return replace_values(chunk, np.where(column_mask[chunk.indices], chunk.data, 0))
    return np.where(column_mask, chunk, 0)
