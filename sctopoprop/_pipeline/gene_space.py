"""Compares the clusters of a query with the metacells of a reference, over the genes that they share."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.discriminant import classify_by_metacells
from sctopoprop._core.mapping.markers import score_markers, score_pooled_markers
from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._core.mapping.platform import PlatformFit, fit_platform
from sctopoprop._core.mapping.profiles import ExpressionLink, estimate_profiles
from sctopoprop._core.mapping.residuals import score_cluster_novelty
from sctopoprop._core.mapping.structure import correlate_structure
from sctopoprop._core.uncertainty.shift import estimate_accuracy
from sctopoprop._core.uncertainty.temperature import apply_temperature
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._pipeline.query import GeneInputs
from sctopoprop._pipeline.query_correction import CorrectedQuery, QueryComparison
from sctopoprop._pipeline.query_graph import QueryGraph
from sctopoprop._utils.arrays import interpolate, normalize_scores, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class GeneSpaceParams:
    n_genes: Chosen[int] = 3000  # of the highest fraction in any cluster or class
    depth_prior_weight: Chosen[float] = 0.3  # in mean cluster depths, which keeps a tiny cluster from choosing genes
    cluster_temperature: Chosen[float] = 0.4  # a cluster's type is more certain than the types of its cells
    refit_weight: Chosen[float] = 0.5  # in the ensemble, at full shift
    full_loading_fraction: Chosen[float] = 0.2  # below this `loading_fraction`, the stored classifier loses weight
    # A cluster is unknown above this novelty, or below this marker score.
    max_novelty: Chosen[float] = 0.76
    min_marker_score: Chosen[float] = 0.05
    clear_marker_score: Chosen[float] = 0.75  # replaces that minimum if the query as a whole is unrelated
    novelty_width: Chosen[float] = 0.07  # of the logistic curve from a novelty score to the probability of "unknown"
    min_novel_neighbor_fraction: Chosen[float] = 0.5  # of a cell in an unknown population, after smoothing


@dataclass(frozen=True, eq=False)
class _ClusterFit:
    """The query's clusters as mixtures of metacells, over the shared genes at `gene_indices`."""

    gene_indices: IndexArray
    profiles: ReferenceProfiles
    halves: FloatMatrix
    link: ExpressionLink
    class_probabilities: FloatMatrix
    weights: FloatVector
    marker_scores: FloatVector
    known_mask: BoolMask  # the clusters that have markers of some class
    platform: PlatformFit


def compare_in_gene_space(
    gene_inputs: GeneInputs,
    graph: QueryGraph,
    corrected: CorrectedQuery,
    context: ComputeContext,
    params: GeneSpaceParams = GeneSpaceParams(),
) -> QueryComparison:
    """Fit the platform factors, refit a classifier with them, and test each cluster's residuals.

    Where the shift can't be corrected, the refitted classifier is the multinomial one, which has no factors.
    """
    clusters = graph.clusters
    refitted = gene_inputs.tests.probabilities
    min_weight = 1 - gene_inputs.get_projection_weight(params.full_loading_fraction)
    initial_weight = max(min_weight, params.refit_weight * (1 - corrected.weight))
    initial = interpolate(corrected.scores[graph.sample], refitted[graph.sample], initial_weight)
    class_probabilities = apply_temperature(clusters.compute_means(initial), params.cluster_temperature)
    fit = _fit_clusters(gene_inputs, graph, class_probabilities, context, params)
    if corrected.weight > 0:
        refitted = interpolate(
            refitted, _refit_classifier(gene_inputs.profiles, graph, fit, context), corrected.weight, in_place=True
        )
    stored = graph.smooth_values(corrected.scores, fit.platform.shift_weight)
    refitted = graph.smooth_values(refitted, fit.platform.shift_weight, in_place=corrected.weight > 0)
    accuracy = estimate_accuracy(stored[graph.sample], refitted[graph.sample])
    weight = max(min_weight, params.refit_weight * interpolate(1.0, fit.platform.shift_weight, corrected.weight))

    match = _assess_match(gene_inputs, graph, fit, params)
    known_mask = fit.known_mask if match.is_related() else fit.marker_scores >= params.clear_marker_score
    baseline_weights = fit.weights * fit.known_mask
    novelty = score_cluster_novelty(
        fit.halves, fit.class_probabilities, fit.marker_scores, fit.platform, fit.profiles, clusters, baseline_weights
    )
    novelty = np.where(known_mask, novelty, np.maximum(novelty, params.max_novelty + params.novelty_width))
    is_novel = (novelty > params.max_novelty)[clusters.codes]
    novelty_scores = graph.smooth_values(novelty[clusters.codes])
    return QueryComparison(
        scores=interpolate(stored, refitted, weight, in_place=True),
        accuracy=accuracy,
        shift_weight=fit.platform.shift_weight,
        novelty_scores=novelty_scores,
        population_ids=clusters.group_cells(
            is_novel & (graph.smooth_values(is_novel) > params.min_novel_neighbor_fraction)
        ),
        unknown_probabilities=expit((novelty_scores - params.max_novelty) / params.novelty_width),
        match=match,
    )


def _fit_clusters(
    gene_inputs: GeneInputs,
    graph: QueryGraph,
    class_probabilities: FloatMatrix,
    context: ComputeContext,
    params: GeneSpaceParams,
) -> _ClusterFit:
    assert graph.projection is not None
    assert graph.sample_counts is not None
    clusters = graph.clusters
    halves, link = clusters.count_molecules(graph.sample_counts)
    if (target_sum := graph.projection.target_sum) != link.target_sum:  # the link must lead to the projection's input
        _, link = estimate_profiles(graph.sample_counts, clusters.sample_codes, len(clusters.sizes), target_sum)
    genes = np.union1d(_select_genes(halves.sum(axis=0), gene_inputs.profiles, params), graph.projection.gene_indices)
    halves = halves[:, :, genes]
    profiles = gene_inputs.profiles.select_genes(genes)
    weights = clusters.compute_balanced_weights(class_probabilities.argmax(axis=1))
    marker_scores = score_markers(clusters.compute_means(gene_inputs.tests.marker_counts[graph.sample]), clusters.sizes)
    known_mask = marker_scores >= min(params.min_marker_score, marker_scores.max())
    platform = fit_platform(halves.sum(axis=0), profiles, class_probabilities, known_mask, context)
    return _ClusterFit(genes, profiles, halves, link, class_probabilities, weights, marker_scores, known_mask, platform)


def _assess_match(
    gene_inputs: GeneInputs, graph: QueryGraph, fit: _ClusterFit, params: GeneSpaceParams
) -> ReferenceMatch:
    clusters = graph.clusters
    predicted_fractions = fit.class_probabilities @ fit.profiles.class_fractions
    return ReferenceMatch(
        marker_score=score_pooled_markers(gene_inputs.tests.marker_counts[graph.sample]),
        structure_score=correlate_structure(
            clusters.pooling @ fit.halves.sum(axis=0), predicted_fractions, fit.weights
        ),
        matched_fraction=float(np.average(fit.marker_scores >= params.clear_marker_score, weights=clusters.sizes)),
    )


def _refit_classifier(
    profiles: ReferenceProfiles, graph: QueryGraph, fit: _ClusterFit, context: ComputeContext
) -> FloatMatrix:
    """Give each metacell the coordinates that it would have if it were measured like the query."""
    projection = graph.projection
    assert projection is not None
    factors = np.ones(profiles.fractions.shape[1], np.float32)
    factors[fit.gene_indices] = fit.platform.gene_factors
    fractions = normalize_scores(profiles.fractions * factors)[:, projection.gene_indices]
    centers = (fit.link.to_mean_logs(fractions) - projection.means) @ projection.loadings
    composition = np.average(fit.class_probabilities, axis=0, weights=graph.clusters.sizes).astype(np.float32)
    return classify_by_metacells(graph.coordinates, centers, profiles, graph.clusters, composition, context)


def _select_genes(observed: FloatMatrix, profiles: ReferenceProfiles, params: GeneSpaceParams) -> IndexArray:
    depths = sum_rows(observed)[:, None]
    fractions = observed / (depths + params.depth_prior_weight * depths.mean())
    peaks = np.maximum(fractions.max(axis=0), profiles.class_fractions.max(axis=0))
    return np.argsort(-peaks, kind="stable")[: params.n_genes]
