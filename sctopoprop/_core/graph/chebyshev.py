"""Leading eigenpairs by Chebyshev-filtered subspace iteration (Zhou et al. 2006).

It multiplies the matrix by a block of vectors, which takes a fraction of the time of as many single products.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._utils.arrays import make_slices
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero, replace_values
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector

BLOCK_ROWS = 2048
BLOCK_COLUMNS = 64  # bounds the temporary arrays


@dataclass(frozen=True)
class ChebyshevParams:
    block_factor: Chosen[float] = 1.5  # vectors per requested one; the surplus widens the gap to the damped spectrum
    block_multiple: Chosen[int] = 32
    max_degree: Chosen[int] = 60
    max_rounds: Chosen[int] = 200
    min_relative_gap: Chosen[float] = 0.02  # lets a repeated eigenvalue at the end of the block converge
    min_gap: Chosen[float] = 1e-4


def solve_by_filtering(
    matrix: CSRMatrix,
    n_modes: int,
    dtype: type,
    tolerance: float,
    context: ComputeContext,
    params: ChebyshevParams = ChebyshevParams(),
) -> tuple[FloatVector, FloatMatrix]:
    """Return the largest eigenpairs, to a residual of `tolerance`, of a symmetric matrix of norm at most 1."""
    size = matrix.shape[0]
    n_vectors = min(params.block_multiple * math.ceil(params.block_factor * n_modes / params.block_multiple), size)
    vectors = np.random.default_rng(0).standard_normal((size, n_vectors), dtype)
    products = np.empty_like(vectors)
    shifted = CSRMatrix(matrix + sparse.eye(size), dtype=dtype)  # it stores every diagonal entry
    is_diagonal = (shifted.indices == repeat_per_nonzero(shifted, np.arange(size))).astype(dtype)
    # Limits the amplification of the first eigenvector per round, so that the last one stays above rounding error.
    max_log_gain = -math.log(np.finfo(dtype).eps) / 2 + 1
    log_gain = max_log_gain
    cutoff = 0.0
    growth_rate = 0.0
    for _ in range(params.max_rounds):
        # The polynomial damps [-1, cutoff], which this matrix maps onto [-1, 1].
        mapped = replace_values(shifted, (shifted.data * 2 + dtype(-1 - cutoff) * is_diagonal) / dtype(1 + cutoff))
        degree = max_log_gain / math.acosh((3 - cutoff) / (1 + cutoff))
        if growth_rate:
            degree = min(degree, log_gain / growth_rate)
        operator = SparseOperator(mapped, context)
        for columns in make_slices(n_vectors, BLOCK_COLUMNS):
            vectors[:, columns], products[:, columns] = _apply_filter(
                operator, vectors[:, columns], min(math.ceil(degree), params.max_degree)
            )
        values, residuals = _rotate_to_ritz_vectors(vectors, products, context)
        values = (values * (1 + cutoff) - 1 + cutoff) / 2
        max_residual = residuals[:n_modes].max() * (1 + cutoff) / 2
        if max_residual <= tolerance:
            return values[:n_modes], vectors[:, :n_modes]
        last_value = values[n_modes - 1]
        min_gap = params.min_relative_gap * (1 - last_value) + params.min_gap
        cutoff = max(min(values[-1], last_value - min_gap), min_gap - 1)
        growth_rate = math.acosh(max((2 * last_value + 1 - cutoff) / (1 + cutoff), 1))
        log_gain = math.log(max_residual / tolerance) + 1
    raise InputError(
        f"The {n_modes} leading eigenvectors of the graph did not converge: the residual is {max_residual:.1e}. "
        "Change `n_modes` or `n_neighbors`."
    )


def _apply_filter(operator: SparseOperator, vectors: FloatMatrix, degree: int) -> tuple[FloatMatrix, FloatMatrix]:
    """Return the Chebyshev polynomial of the operator times `vectors`, and the operator times that."""
    previous = operator.to_device(vectors.copy())  # a copy, because it is overwritten
    current = operator.multiply_on_device(previous)
    spare = None
    for _ in range(degree - 1):
        following = operator.multiply_on_device(current, 2, previous, spare)
        spare = previous
        previous = current
        current = following
    product = operator.multiply_on_device(current, out=previous)
    return operator.backend.to_host(current), operator.backend.to_host(product)


def _rotate_to_ritz_vectors(
    vectors: FloatMatrix, products: FloatMatrix, context: ComputeContext
) -> tuple[FloatVector, FloatVector]:
    """Rotate `vectors` in place. Return the descending Ritz values, and the norms of their residuals."""
    blocks = make_slices(len(vectors), BLOCK_ROWS)

    def project_block(rows: slice) -> FloatMatrix:
        block = vectors[rows].astype(float, copy=False)
        return np.array([block.T @ block, block.T @ products[rows].astype(float, copy=False)])

    gram, projected = np.sum(context.map(project_block, blocks), axis=0)
    scales = np.diag(gram) ** -0.5
    variances, axes = np.linalg.eigh(gram * np.outer(scales, scales))
    whitening = scales[:, None] * axes / np.sqrt(np.maximum(variances, np.finfo(float).eps * variances[-1]))
    values, rotation = np.linalg.eigh(whitening.T @ (projected + projected.T) @ whitening / 2)
    values = values[::-1]
    rotation = (whitening @ rotation[:, ::-1]).astype(vectors.dtype)

    def rotate_block(rows: slice) -> FloatVector:
        vectors[rows] = vectors[rows] @ rotation
        residuals = products[rows] @ rotation - vectors[rows] * values.astype(vectors.dtype)
        return np.einsum("ij,ij->j", residuals, residuals)

    return values, np.sqrt(sum(context.map(rotate_block, blocks)))
