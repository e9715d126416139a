"""A random-effects model of the displacements between the clusters of a batch and their matches in a reference.

    displacement = shared shift + local shift + mismatch + composition + noise

Only the first two terms are the batch effect. A mismatch is the distance to another cell type, for a cluster whose own
type the reference lacks. Composition is a shift along the axes on which the reference's cells vary, because other
proportions of subtypes cause one. All terms but the first and the last are correlated between nearby clusters.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._utils.arrays import EPSILON, compute_squared_distances, compute_squared_norms
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

RELATIVE_VARIANCE_FLOOR = 1e-4  # keeps the covariance matrices invertible


@dataclass(frozen=True)
class BatchEffectParams:
    n_reweighting_steps: Chosen[int] = 3
    composition_variance: Chosen[float] = 1.0  # relative to the reference's, if the clusters share no displacement
    # The squared shared shift, relative to the reference's variance, at which local shifts can be as large as it is.
    local_shift_scale: Chosen[float] = 0.1
    matching_error_variance: Chosen[float] = 0.15  # the residual that a pure translation leaves, per shared variance
    # The local variance is at most this ratio times this quantile of the residual variances above the matching error.
    max_local_variance_ratio: Chosen[float] = 15
    residual_quantile: Chosen[float] = 0.25
    # The correction's weight rises linearly from 0 at each of these thresholds to 1 at twice the threshold.
    min_mahalanobis_shift: Chosen[float] = 0.7  # squared, under the reference's covariance
    min_structure_per_shift: Chosen[float] = 0.3
    min_structure_per_variance: Chosen[float] = 0.1


@dataclass(frozen=True, eq=False)
class PrincipalAxes:
    variances: FloatVector
    axes: FloatMatrix  # one per column

    @classmethod
    def from_points(cls, points: FloatMatrix) -> Self:
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points, rowvar=False)))
        return cls(np.maximum(variances, RELATIVE_VARIANCE_FLOOR * variances.mean() + EPSILON), axes)


@dataclass(frozen=True, eq=False)
class ClusterMatches:
    """One row per cluster of the batch that has mutual nearest neighbors in the reference."""

    cluster_indices: IndexArray
    batch_means: FloatMatrix  # of the matched cells
    displacements: FloatMatrix  # from these to their neighbors
    sampling_variances: FloatVector  # of one coordinate of a displacement


@dataclass(frozen=True, eq=False)
class BatchEffect:
    shared_shift: FloatVector
    shifts: FloatMatrix  # shared plus local, per cluster
    cluster_weights: FloatVector  # they sum to 1


def estimate_batch_effect(matches: ClusterMatches, reference: PrincipalAxes, params: BatchEffectParams) -> BatchEffect:
    """Return the posterior mean of the batch effect, with variance components that are estimated by moments."""
    displacements = matches.displacements @ reference.axes  # on these axes the coordinates are independent
    inner_products = displacements @ displacements.T / displacements.shape[1]
    means = matches.batch_means
    correlations = np.exp(-compute_squared_distances(means, means) / (2 * reference.variances.sum()))
    mean_variance = reference.variances.mean()
    sampling_variances = np.maximum(matches.sampling_variances, RELATIVE_VARIANCE_FLOOR * mean_variance)

    shared_shift = np.zeros(displacements.shape[1])
    for _ in range(params.n_reweighting_steps):
        residual_variances = np.square(displacements - shared_shift).mean(axis=1)
        weights = 1 / (residual_variances + np.median(residual_variances) + EPSILON)  # as under a Student's t
        weights /= weights.sum()
        # Nearby clusters would also agree on a mismatch, so the pairs of distant ones determine the shared variance.
        pair_weights = np.outer(weights, weights) * (1 - correlations)
        shared_variance = max((pair_weights * inner_products).sum() / (pair_weights.sum() + EPSILON), EPSILON)

        specific_variances = np.maximum(residual_variances - sampling_variances, 0)
        matching_variance = params.matching_error_variance * shared_variance
        max_local_variance = _bound_local_variance(specific_variances, shared_variance, mean_variance, params)
        local_variances = np.minimum(specific_variances, max_local_variance)
        disagreement = max(weights @ specific_variances - matching_variance, 0)
        composition_factor = params.composition_variance * disagreement / (disagreement + shared_variance)

        effect_covariance = shared_variance + _scale_correlations(correlations, local_variances)
        covariances = (
            effect_covariance
            + _scale_correlations(correlations, specific_variances - local_variances)
            + composition_factor * reference.variances[:, None, None] * correlations
            + np.diag(sampling_variances + matching_variance)
        )
        coefficients = np.linalg.solve(covariances, displacements.T[:, :, None])[:, :, 0].T
        shared_shift = shared_variance * coefficients.sum(axis=0)
    return BatchEffect(reference.axes @ shared_shift, effect_covariance @ coefficients @ reference.axes.T, weights)


def compute_support(
    effect: BatchEffect,
    matches: ClusterMatches,
    reference: PrincipalAxes,
    total_variance: float,
    params: BatchEffectParams,
) -> float:
    """Return the fraction of `effect` to remove. It is 0 where different cell types explain the displacements too.

    Any one cell type can be moved onto any other, so only the structure that a shift aligns identifies it. That is the
    variance of the matches that a regression on the clusters explains, relative to the shift and to all data.
    """
    weights = effect.cluster_weights
    centered_means = matches.batch_means - weights @ matches.batch_means
    covariance = weights @ (centered_means * (matches.batch_means + matches.displacements)).sum(axis=1)
    structure = max(covariance, 0) ** 2 / (weights @ compute_squared_norms(centered_means) + EPSILON)
    squared_shift = np.square(weights @ matches.displacements).sum()
    mahalanobis_shift = (np.square(effect.shared_shift @ reference.axes) / reference.variances).sum()
    ratios = [
        mahalanobis_shift / params.min_mahalanobis_shift,
        structure / (params.min_structure_per_shift * squared_shift + EPSILON),
        structure / (params.min_structure_per_variance * total_variance + EPSILON),
    ]
    return float(np.clip(np.array(ratios) - 1, 0, 1).prod())


def _bound_local_variance(
    specific_variances: FloatVector, shared_variance: float, reference_variance: float, params: BatchEffectParams
) -> float:
    """Return the variance up to which a cluster's residual is a local shift. The excess is a mismatch."""
    # Local shifts are a nonlinear response to the cause of the shared shift, so they vanish faster than it does.
    nonlinear_variance = shared_variance * (shared_variance / reference_variance / params.local_shift_scale) ** 2
    # They affect all clusters, whereas mismatches leave some that the shared shift fits.
    misfit = (
        np.quantile(specific_variances, params.residual_quantile) - params.matching_error_variance * shared_variance
    )
    return float(np.clip(params.max_local_variance_ratio * misfit, 0, nonlinear_variance))


def _scale_correlations(correlations: FloatMatrix, variances: FloatVector) -> FloatMatrix:
    return correlations * np.sqrt(np.outer(variances, variances))
