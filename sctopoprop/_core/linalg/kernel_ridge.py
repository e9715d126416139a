"""Kernel ridge regression with the exponential (Matern 1/2) kernel, `exp(-distance / length_scale)`."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import linalg

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.device_arrays import augment_points, augment_queries, get_namespace
from sctopoprop._backend.protocol import DeviceArray
from sctopoprop._utils.arrays import make_slices, to_dense
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, Matrix

RELATIVE_JITTER = 1e-9  # duplicate support points make the normal equations singular
BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """A fitted regression. It predicts on the device of its arrays."""

    support_points: FloatMatrix
    length_scale: float
    dual_coefficients: FloatMatrix

    def predict(self, samples: DeviceArray) -> DeviceArray:
        return _compute_kernel(samples / self.length_scale, self._augmented_support) @ self._coefficients

    @cached_property
    def _coefficients(self) -> DeviceArray:
        return get_namespace(self.support_points).asarray(self.dual_coefficients, dtype=self.support_points.dtype)

    @cached_property
    def _augmented_support(self) -> DeviceArray:
        return augment_points(self.support_points / self.length_scale)


def fit_kernel_ridge(
    samples: FloatMatrix, targets: FloatMatrix, length_scale: float, ridge: FloatVector | float
) -> KernelRidge:
    """Fit by Cholesky factorization. `ridge` is one penalty, or one per sample."""
    return KernelRidge(
        samples, length_scale, _solve_by_cholesky(compute_gram_matrix(samples, length_scale, ridge), targets)
    )


def fit_sparse_kernel_ridge(
    samples: FloatMatrix,
    targets: FloatMatrix,
    support_mask: BoolMask,
    length_scale: float,
    ridge: FloatVector,
    context: ComputeContext,
) -> KernelRidge:
    """Fit to all samples with basis functions at only some of them (subset of regressors)."""
    if support_mask.all():
        return fit_kernel_ridge(samples, targets, length_scale, ridge)
    support_points = samples[support_mask]
    support = augment_points(support_points / length_scale)

    def compute_normal_equations(rows: slice) -> tuple[FloatMatrix, FloatMatrix]:
        scales = ridge[rows, None].astype(float) ** -0.5
        design = _compute_kernel(samples[rows] / length_scale, support) * scales
        return design.T @ design, design.T @ (targets[rows] * scales)

    parts = context.map(compute_normal_equations, make_slices(len(samples), BLOCK_ROWS))
    matrix, right_side = (reduce(np.add, terms) for terms in zip(*parts, strict=True))
    matrix += compute_gram_matrix(support_points, length_scale, 0.0)
    matrix[np.diag_indices_from(matrix)] *= 1 + RELATIVE_JITTER
    return KernelRidge(support_points, length_scale, _solve_by_cholesky(matrix, right_side))


def fit_with_leave_one_out(
    samples: FloatMatrix, targets: Matrix, length_scale: float, ridge: FloatVector | float
) -> tuple[KernelRidge, FloatMatrix]:
    """Also return the prediction for each sample of the regression on all other samples, in closed form."""
    inverse = linalg.inv(compute_gram_matrix(samples, length_scale, ridge), check_finite=False, assume_a="pos")
    coefficients = inverse @ targets
    predictions = to_dense(targets) - coefficients / np.diag(inverse)[:, None]
    return KernelRidge(samples, length_scale, coefficients.astype(samples.dtype)), predictions


def compute_gram_matrix(samples: FloatMatrix, length_scale: float, ridge: FloatVector | float) -> FloatMatrix:
    """Return the kernel between all samples in float64, with `ridge` added to the diagonal."""
    scaled = samples.astype(float) / length_scale
    matrix = _compute_kernel(scaled, augment_points(scaled))
    np.fill_diagonal(matrix, 1 + ridge)
    return matrix


def _solve_by_cholesky(matrix: FloatMatrix, right_side: FloatMatrix) -> FloatMatrix:
    factorization = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factorization, right_side, check_finite=False)


def _compute_kernel(samples: DeviceArray, augmented_support: DeviceArray) -> DeviceArray:
    xp = get_namespace(samples)
    values = augment_queries(samples) @ augmented_support.T
    xp.abs(values, out=values)  # rounding can make a squared distance negative
    xp.sqrt(values, out=values)
    xp.negative(values, out=values)
    return xp.exp(values, out=values)
