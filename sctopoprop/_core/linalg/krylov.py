"""Leading eigenvectors by block Krylov iteration (Musco and Musco 2015), in a few products with the matrix."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from sctopoprop._utils.typing import FloatMatrix

MIN_RELATIVE_VARIANCE = 1e-11  # of a new direction, below which it is the rounding error of float32


def approximate_eigenvectors(
    multiply: Callable[[FloatMatrix], FloatMatrix], start: FloatMatrix, n_vectors: int, n_dimensions: int
) -> FloatMatrix:
    """Return at most `n_vectors` orthonormal columns by descending eigenvalue, from a subspace of `n_dimensions`.

    `multiply` applies a positive semidefinite matrix to some columns. Vectors with close eigenvalues stay mixed, which
    hardly lowers the sum of the eigenvalues.
    """
    basis = np.empty((len(start), n_dimensions + start.shape[1]), np.float32, order="F")
    products = np.empty_like(basis)
    size = 0
    vectors = start
    while size < n_dimensions and (vectors := _orthonormalize(vectors, basis[:, :size])).size:
        columns = slice(size, size + vectors.shape[1])
        basis[:, columns] = vectors
        vectors = multiply(vectors)
        products[:, columns] = vectors
        size = columns.stop
    _, rotation = linalg.eigh(basis[:, :size].T @ products[:, :size], check_finite=False, driver="evd")
    return basis[:, :size] @ np.ascontiguousarray(rotation[:, : -n_vectors - 1 : -1])


def _orthonormalize(vectors: FloatMatrix, basis: FloatMatrix) -> FloatMatrix:
    """Orthonormalize `vectors` against `basis` and drop dependent ones. The second pass removes rounding errors."""
    for _ in range(2):
        min_variance = MIN_RELATIVE_VARIANCE * np.einsum("ij,ij->j", vectors, vectors).max(initial=0)
        residuals = (vectors - basis @ (basis.T @ vectors)).astype(float)
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        is_new = variances > min_variance
        vectors = (residuals @ (axes[:, is_new] / np.sqrt(variances[is_new]))).astype(np.float32)
    return vectors
