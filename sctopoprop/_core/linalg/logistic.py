"""Multinomial logistic regression."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.device_arrays import apply_softmax_to_columns
from sctopoprop._core.linalg.linear_model import LinearModel
from sctopoprop._utils.arrays import make_slices
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

BLOCK_VALUES = 2**17  # of the probabilities, which then stay in the CPU cache
MIN_BLOCK_ROWS = 512


@dataclass(frozen=True)
class LogisticParams:
    l2_penalty: Chosen[float] = 0.03
    max_iter: Chosen[int] = 40
    # Limits iterations * samples * classes. On large problems, more iterations do not raise the accuracy.
    max_evaluated_values: Chosen[int] = 25_000_000
    min_iter: Chosen[int] = 20
    tolerance: Chosen[float] = 1e-4  # of the relative change in the loss
    typical_curvature: Chosen[float] = 0.2  # of the log-loss per sample, for the preconditioner


def fit_logistic_regression(
    samples: FloatMatrix,
    class_indices: IndexArray,
    n_classes: int,
    sample_weights: FloatVector,
    context: ComputeContext,
    params: LogisticParams = LogisticParams(),
) -> LinearModel:
    """Minimize the weighted log-loss plus `l2_penalty / 2` times the squared weights, by L-BFGS in float32.

    The variables are scaled by an estimate of the curvature, so that a few dozen iterations suffice.
    """
    from scipy.optimize import minimize

    weights = sample_weights.astype(np.float32)
    design = np.hstack([samples, np.ones_like(samples[:, :1])])
    weighted_design = design * weights[:, None]
    class_weights = np.bincount(class_indices, weights, n_classes)
    penalties = np.r_[np.full(samples.shape[1], params.l2_penalty), 0][:, None]
    variances, axes = np.linalg.eigh((weighted_design.T @ design).astype(float) / weights.sum())
    scales = (params.typical_curvature * np.outer(np.maximum(variances, 0), class_weights) + params.l2_penalty) ** -0.5
    blocks = make_slices(len(samples), max(BLOCK_VALUES // n_classes, MIN_BLOCK_ROWS))

    def get_coefficients(variables: FloatVector) -> FloatMatrix:
        return (axes @ (variables.reshape(scales.shape) * scales)).astype(np.float32)

    def evaluate_block(coefficients: FloatMatrix, rows: slice) -> tuple[float, FloatMatrix]:
        errors = apply_softmax_to_columns(coefficients.T @ design[rows].T)
        label_entries = (class_indices[rows], np.arange(errors.shape[1]))
        loss = -np.log(errors[label_entries], dtype=float) @ weights[rows]
        errors[label_entries] -= 1
        return loss, errors @ weighted_design[rows]

    def compute_loss(variables: FloatVector) -> tuple[float, FloatVector]:
        coefficients = get_coefficients(variables)
        loss, gradient = map(sum, zip(*context.map(partial(evaluate_block, coefficients), blocks), strict=True))
        loss += (penalties * coefficients**2).sum() / 2
        return loss, (axes.T @ (np.transpose(gradient) + penalties * coefficients) * scales).ravel()

    start = np.zeros(scales.size)
    iteration_budget = max(params.max_evaluated_values // (len(samples) * n_classes), params.min_iter)
    options = {"maxiter": min(params.max_iter, iteration_budget), "ftol": params.tolerance}
    optimum = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
    coefficients = get_coefficients(optimum.x)
    return LinearModel(coefficients[:-1], coefficients[-1])
