"""Helpers for dense arrays and integer codes."""

from operator import isub
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from sctopoprop._utils.sparse import sum_row_groups
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray, Matrix

EPSILON = 1e-12
MIN_LOGIT = -60  # exp() of lower values gives float32 subnormals, which are slow
MAX_SHORT_ROW = 256
TRANSPOSE_BLOCK_ROWS = 2048


def make_slices(length: int, slice_length: int) -> list[slice]:
    """Return consecutive slices that cover `range(length)`."""
    return [slice(start, min(start + slice_length, length)) for start in range(0, length, max(slice_length, 1))]


def sample_indices(length: int, max_count: int, seed: int) -> IndexArray:
    """Return a sorted sample without replacement from `range(length)`, or all of it if it is short enough."""
    if length <= max_count:
        return np.arange(length)
    return np.sort(np.random.default_rng(seed).choice(length, max_count, replace=False))


def subsample[Values: NDArray[Any]](values: Values, max_count: int, seed: int) -> Values:
    """Return at most `max_count` random rows of `values`, in their original order."""
    return values.take(sample_indices(len(values), max_count, seed), axis=0)  # type: ignore[return-value]


def split_by_group(group_codes: IndexArray, n_groups: int) -> list[IndexArray]:
    """Return the indices of the members of each group."""
    group_ends = np.bincount(group_codes, minlength=n_groups).cumsum()
    narrow_codes = group_codes.astype(np.min_scalar_type(len(group_ends)))  # 16 bits get a radix sort
    return np.split(np.argsort(narrow_codes, kind="stable"), group_ends[:-1])


def rank_within_groups(group_codes: IndexArray, seed: int) -> IndexArray:
    """Number the members of each group 0, 1, 2, ... in random order."""
    order = np.lexsort((np.random.default_rng(seed).random(len(group_codes)), group_codes))
    ranks = np.empty(len(group_codes), dtype=int)
    ranks[order] = np.arange(len(group_codes)) - np.searchsorted(group_codes[order], group_codes[order])
    return ranks


def remap_codes(codes: ArrayLike, mapping: ArrayLike) -> IndexArray:
    """Return `mapping[codes]`, where the missing code -1 maps to -1."""
    return np.append(mapping, -1).astype(int)[np.asarray(codes)]


def is_sorted(values: NDArray[Any]) -> bool:
    return bool((values[:-1] <= values[1:]).all())


def transpose_rows(rows: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous transpose. Copying blocks that fit into the cache is several times faster for tall arrays."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for block in make_slices(len(rows), TRANSPOSE_BLOCK_ROWS):
        columns[:, block] = rows[block].T
    return columns


def compute_squared_norms(rows: FloatMatrix) -> FloatVector:
    return np.einsum("ij,ij->i", rows, rows)


def normalize_rows(rows: FloatMatrix) -> FloatMatrix:
    """Scale each row to unit Euclidean length. A zero row stays zero."""
    return rows / np.maximum(np.sqrt(compute_squared_norms(rows)), EPSILON)[:, None]


def compute_squared_distances(left: FloatMatrix, right: FloatMatrix) -> FloatMatrix:
    """Return the squared Euclidean distance of each row of `left` to each row of `right`."""
    return np.maximum(compute_squared_norms(left)[:, None] + compute_squared_norms(right) - 2 * left @ right.T, 0)


def sum_rows(rows: FloatMatrix) -> FloatVector:
    return np.einsum("ij->i", rows)  # several times faster than sum(axis=1) on short rows


def get_row_maxima(rows: FloatMatrix) -> FloatVector:
    if not rows.flags.c_contiguous or rows.shape[1] > MAX_SHORT_ROW:
        return rows.max(axis=1)
    return rows[np.arange(len(rows)), rows.argmax(axis=1)]  # faster than max(axis=1) on short rows


def softmax(logits: FloatMatrix) -> FloatMatrix:
    weights = logits - get_row_maxima(logits)[:, None]
    np.exp(np.maximum(weights, MIN_LOGIT, out=weights), out=weights)
    return np.divide(weights, sum_rows(weights)[:, None], out=weights)


def normalize_scores(scores: FloatMatrix) -> FloatMatrix:
    """Clip scores at zero and scale each row to sum 1. A row with no positive score becomes uniform."""
    weights = np.maximum(scores, 0)
    totals = sum_rows(weights)
    if not totals.all():
        weights[totals == 0] = 1
        totals[totals == 0] = weights.shape[1]
    return np.divide(weights, totals[:, None], out=weights).astype(np.float32, copy=False)


def encode_one_hot(codes: IndexArray, n_columns: int) -> FloatMatrix:
    return (codes[:, None] == np.arange(n_columns)).astype(np.float32)


def compute_group_means(rows: Matrix, group_codes: IndexArray, n_groups: int) -> FloatMatrix:
    """Return the mean row of each group of a dense or sparse matrix, and zeros for an empty group."""
    n_rows = len(group_codes)
    weights = (1 / np.maximum(np.bincount(group_codes, minlength=n_groups), 1)).astype(np.float32)
    if sparse.issparse(rows):
        sums = sum_row_groups(rows.tocsr(), group_codes, n_groups)
        return np.multiply(sums, weights[:, None], out=sums)
    return sparse.csc_matrix((weights[group_codes], group_codes, np.arange(n_rows + 1)), (n_groups, n_rows)) @ rows


def interpolate[Values: (float, FloatMatrix)](
    start: Values, end: Values, weight: float, *, in_place: bool = False
) -> Values:
    """Return `start + weight * (end - start)`. With `in_place`, the result overwrites `end`."""
    result = isub(end, start) if in_place else end - start
    result *= weight
    result += start
    return result


def round_mantissas(values: FloatMatrix) -> FloatMatrix:
    """Round to the precision of float16, but keep the dtype and its range."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(mantissas.astype(np.float16).astype(values.dtype), exponents)


def to_dense(matrix: Matrix) -> NDArray[Any]:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def compute_weighted_quantile(values: FloatMatrix, weights: FloatMatrix, quantile: float) -> FloatVector:
    """Return the lowest value along the last axis at which the cumulative weight reaches the fraction `quantile`."""
    order = values.argsort(axis=-1)  # np.quantile with weights loops over the rows in Python
    cumulative_weights = np.take_along_axis(weights, order, axis=-1).cumsum(axis=-1)
    ranks = (cumulative_weights < quantile * cumulative_weights[..., -1:]).sum(axis=-1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, ranks, axis=-1), axis=-1)[..., 0]
