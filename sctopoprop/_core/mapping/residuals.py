"""Novelty scores of a query's clusters, from their residuals under the reference and the platform factors."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.mapping.clusters import Microclusters
from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._core.mapping.platform import PlatformFit
from sctopoprop._utils.arrays import EPSILON, compute_weighted_quantile, normalize_rows, normalize_scores, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector


@dataclass(frozen=True)
class ResidualParams:
    # The variance of a gene's log ratio in a known class: a constant, a multiple of the platform factors' variance,
    # and the error of the class's profile, which falls with its number of reference cells.
    base_variance: Chosen[float] = 0.05
    platform_variance_weight: Chosen[float] = 1.0
    cell_variance: Chosen[float] = 3.0
    pseudo_fraction: Chosen[float] = 4e-4  # of a cluster's molecules; lower levels of a gene are ignored
    deficit_weight: Chosen[float] = 2.0  # of lower expression, which suggests a new type instead of a state
    n_top_genes: Chosen[int] = 10
    distance_floor: Chosen[float] = 2.0
    marker_weight: Chosen[float] = 0.7

    # Under shift, the score falls with the cosine between the observed and the fitted deviation from the mean class.
    direction_weight: Chosen[float] = 1.1
    neutral_similarity: Chosen[float] = 0.8
    min_similarity: Chosen[float] = 0.65  # the direction of a class near the average one is mostly noise
    similarity_offset: Chosen[float] = 1.1
    direction_pseudo_count: Chosen[float] = 2.0
    direction_variance: Chosen[float] = 0.1


def score_cluster_novelty(
    halves: FloatMatrix,
    class_probabilities: FloatMatrix,
    marker_scores: FloatVector,
    platform: PlatformFit,
    profiles: ReferenceProfiles,
    clusters: Microclusters,
    cluster_weights: FloatVector,
    params: ResidualParams = ResidualParams(),
) -> FloatVector:
    """Return each cluster's log residual plus its lack of markers, both relative to the query's typical cluster."""
    halves = clusters.pooling @ halves
    expected = clusters.pooling @ platform.expected
    profile_variances = class_probabilities @ (params.cell_variance / np.maximum(profiles.class_sizes, 1))
    variances = params.base_variance + params.platform_variance_weight * platform.variance + profile_variances
    distances = compute_squared_residuals(halves, expected, params) / variances + params.distance_floor
    scores = np.log(distances / compute_weighted_quantile(distances, cluster_weights, 0.5)) / 2
    marker_scores = np.clip(marker_scores, 0, 1)
    scores += params.marker_weight * (np.average(marker_scores, weights=cluster_weights) - marker_scores)

    average_fractions = profiles.class_priors @ normalize_scores(profiles.class_fractions * platform.gene_factors)
    similarities = _compare_directions(halves.sum(axis=0), expected, average_fractions, params)
    offset = params.similarity_offset
    log_dissimilarities = np.log(
        (offset - np.maximum(similarities, params.min_similarity)) / (offset - params.neutral_similarity)
    )
    return scores + params.direction_weight * platform.shift_weight * log_dissimilarities


def compute_squared_residuals(halves: FloatMatrix, expected: FloatMatrix, params: ResidualParams) -> FloatVector:
    """Return the mean squared log ratio of the most deviant genes.

    Each square is the product of the two halves' log ratios, in which their independent sampling noise cancels.
    """
    half_depths = halves.sum(axis=2, keepdims=True)
    depths = half_depths.sum(axis=0)
    pseudo_counts = params.pseudo_fraction * depths + 1
    first, second = np.log((halves * (depths / (half_depths + EPSILON)) + pseudo_counts) / (expected + pseudo_counts))
    squares = first * second
    squares[first < 0] *= params.deficit_weight
    return np.maximum(np.sort(squares, axis=1)[:, -params.n_top_genes :].mean(axis=1), 0)


def _compare_directions(
    observed: FloatMatrix, expected: FloatMatrix, average_fractions: FloatVector, params: ResidualParams
) -> FloatVector:
    """Return the cosine between the observed and the expected deviations from the average class."""
    average = sum_rows(observed)[:, None] * average_fractions + params.direction_pseudo_count

    def compute_direction(molecules: FloatMatrix) -> FloatMatrix:
        molecules = molecules + params.direction_pseudo_count
        standard_errors = np.sqrt(params.direction_variance + 2 / (molecules + average))
        return normalize_rows(np.log(molecules / average) / standard_errors)

    return sum_rows(compute_direction(observed) * compute_direction(expected))
