"""The default query strategy: facility location, weighted by uncertainty and by inverse density."""

import math
from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.active_learning.facility_location import FacilityLocationSolver
from sctopoprop._core.active_learning.params import Reason, SelectionParams
from sctopoprop._core.linalg.kmeans import find_nearest_centroids
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._core.topology.tomato import DensityClusters
from sctopoprop._core.uncertainty.label_errors import LabelErrorScores
from sctopoprop._utils.arrays import (
    EPSILON,
    compute_group_means,
    compute_squared_distances,
    compute_squared_norms,
    rank_within_groups,
    sample_indices,
    subsample,
)
from sctopoprop._utils.sparse import repeat_per_nonzero, replace_values
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class CurrentPrediction:
    """The result of the fit on the current labels."""

    probabilities: FloatMatrix
    population_ids: IndexArray
    label_errors: LabelErrorScores
    n_labels: int


def select_cells(
    embedding: SmoothedEmbedding,
    clusters: DensityClusters,
    prediction: CurrentPrediction | None,
    labeled_indices: IndexArray,
    batch_codes: IndexArray | None,
    count: int,
    seed: int,
    context: ComputeContext,
    params: SelectionParams = SelectionParams(),
) -> tuple[IndexArray, list[Reason]]:
    """Return up to `count` unlabeled cells, the most useful first, and the reason for each."""
    cell_groups, group_reasons = _find_priority_groups(embedding, clusters, prediction, labeled_indices, params)
    unlabeled = np.delete(np.arange(embedding.n_cells), labeled_indices)
    sample = subsample(unlabeled, max(params.n_candidates, 2 * count), seed)
    priority_cells = np.flatnonzero(cell_groups >= 0)
    group_ranks = rank_within_groups(cell_groups[priority_cells], seed)
    priority_cells = priority_cells[group_ranks < params.candidates_per_priority_group]
    candidates = np.r_[sample, np.setdiff1d(priority_cells, np.r_[sample, labeled_indices])]
    groups = cell_groups[candidates]

    uncertainty = np.ones(len(candidates), np.float32)
    if prediction is not None:
        uncertainty = _compute_uncertainty_weights(prediction, candidates, params)
    solver = _create_solver(embedding, candidates, len(sample), uncertainty, labeled_indices, seed, params)

    period = params.priority_period
    pending_groups = list(range(min(len(group_reasons), math.ceil(count / period))))
    priority_phase = period - 1 if prediction is None else 0  # with no labels, the common types come first
    count = min(count, len(candidates))
    for step in range(count):
        score_multiplier = np.sqrt(uncertainty)  # the label of an uncertain cell is also useful for that cell
        if batch_codes is not None:
            covered_cells = np.r_[labeled_indices, candidates[solver.selected]]
            batch_weights = _compute_batch_balance_weights(batch_codes, covered_cells, params)
            score_multiplier *= batch_weights[batch_codes[candidates]]
        is_priority_step = pending_groups and (step % period == priority_phase or count - step <= len(pending_groups))
        facility = solver.add_facility(score_multiplier, groups == pending_groups.pop(0) if is_priority_step else None)
        pending_groups = [group for group in pending_groups if group != groups[facility]]
    strata = cell_groups if batch_codes is None else cell_groups * len(batch_codes) + batch_codes
    for _ in range(params.n_swap_iterations):
        solver.refine_by_swaps(np.sqrt(uncertainty), strata[candidates])

    cells = candidates[solver.selected]
    ordinary = np.flatnonzero(cell_groups[cells] < 0)  # the cells of priority groups keep their ranks
    if not len(labeled_indices):
        cells = _find_representatives(embedding, cells, strata, seed, context, params)
    cells[ordinary] = cells[ordinary[np.argsort(-solver.compute_removal_losses()[ordinary], kind="stable")]]

    def get_reason(cell: int) -> Reason:
        if cell_groups[cell] >= 0:
            return group_reasons[cell_groups[cell]]
        is_uncertain = prediction is not None and prediction.probabilities[cell].max() < params.boundary_probability
        return Reason.BOUNDARY if is_uncertain else Reason.TYPICAL

    return cells, [get_reason(cell) for cell in cells]


def count_region_sizes(
    embedding: SmoothedEmbedding,
    cells: IndexArray,
    labeled_indices: IndexArray,
    seed: int,
    context: ComputeContext,
    params: SelectionParams = SelectionParams(),
) -> IndexArray:
    """Return the size of the Voronoi region of each of `cells`, among these and the labeled cells."""
    sites = np.r_[cells, subsample(labeled_indices, params.max_region_labels, seed)]
    regions = _assign_regions(embedding.smoothed, embedding.get_neighborhood_means(sites), cells, context)
    return np.bincount(regions)[: len(cells)]


def _find_representatives(
    embedding: SmoothedEmbedding,
    cells: IndexArray,
    strata: IndexArray,
    seed: int,
    context: ComputeContext,
    params: SelectionParams,
) -> IndexArray:
    """Replace each cell by the most representative cell of its Voronoi region and stratum.

    That cell is near the centroid, and a random walk from it stays in the region.
    """
    n_regions = len(cells)
    sample = np.union1d(sample_indices(embedding.n_cells, params.lloyd_sample_size, seed), cells)
    coordinates = embedding.get_neighborhood_means(sample)
    centroids = embedding.get_neighborhood_means(cells)
    for _ in range(params.n_lloyd_iterations):
        regions = _assign_regions(coordinates, centroids, np.searchsorted(sample, cells), context)
        centroids = compute_group_means(coordinates, regions, n_regions)
    cell_regions = _assign_regions(embedding.smoothed, centroids, cells, context)
    retentions = _compute_retentions(embedding.transition_matrix, cell_regions, params.n_retention_steps)

    regions = cell_regions[sample]
    distances = compute_squared_norms(coordinates - centroids[regions])
    variances = np.bincount(regions, distances) / np.bincount(regions)
    costs = distances / (variances[regions] + EPSILON) - np.log(retentions[sample] + EPSILON)
    costs[strata[sample] != strata[cells][regions]] = np.inf
    order = np.lexsort((costs, regions))
    return sample[order[np.searchsorted(regions[order], np.arange(n_regions))]]


def _assign_regions(
    coordinates: FloatMatrix, sites: FloatMatrix, site_rows: IndexArray, context: ComputeContext
) -> IndexArray:
    """Return each row's nearest site. Site `i` always gets `site_rows[i]`, so that its region is not empty."""
    regions = find_nearest_centroids(coordinates, sites, context).astype(np.int32)
    regions[site_rows] = np.arange(len(site_rows))
    return regions


def _compute_retentions(transition_matrix: CSRMatrix, regions: IndexArray, n_steps: int) -> FloatVector:
    """Return the probability that a random walk from each cell does not leave its region in `n_steps`."""
    is_internal = repeat_per_nonzero(transition_matrix, regions) == regions[transition_matrix.indices]
    internal_transitions = replace_values(transition_matrix, transition_matrix.data * is_internal)
    retentions = np.ones(len(regions), np.float32)
    for _ in range(n_steps):
        retentions = internal_transitions @ retentions
    return retentions


def _create_solver(
    embedding: SmoothedEmbedding,
    candidates: IndexArray,
    n_sampled: int,
    uncertainty: FloatVector,
    labeled_indices: IndexArray,
    seed: int,
    params: SelectionParams,
) -> FacilityLocationSolver:
    """The first `n_sampled` candidates are a uniform sample. The others get `priority_candidate_weight`."""
    coordinates = embedding.get_neighborhood_means(candidates)
    squared_distances = compute_squared_distances(coordinates, coordinates)
    weights = np.where(np.arange(len(candidates)) < n_sampled, 1, params.priority_candidate_weight)
    bandwidth = params.density_bandwidth_fraction * squared_distances.mean() + EPSILON
    density = np.exp(-squared_distances / bandwidth) @ weights.astype(np.float32) + 1
    distances = np.power(squared_distances, params.distance_exponent / 2, out=squared_distances)
    if len(labeled_indices):
        labeled = embedding.get_neighborhood_means(subsample(labeled_indices, params.max_labeled_facilities, seed))
        initial_distances = compute_squared_distances(coordinates, labeled).min(axis=1) ** (
            params.distance_exponent / 2
        )
    else:
        initial_distances = np.full(len(candidates), distances.max() + 1, np.float32)
    weights = (weights * uncertainty * density**params.density_exponent).astype(np.float32)
    return FacilityLocationSolver(distances, weights, initial_distances)


def _compute_uncertainty_weights(
    prediction: CurrentPrediction, cells: IndexArray, params: SelectionParams
) -> FloatVector:
    """Return each cell's error probability, weighted by the rarity of the missed class, plus a floor for few labels."""
    probabilities = prediction.probabilities[cells]
    n_classes = probabilities.shape[1]
    relative_frequencies = probabilities.mean(axis=0) * n_classes + params.rarity_offset
    weighted = probabilities / relative_frequencies**params.rarity_exponent
    weighted[np.arange(len(cells)), probabilities.argmax(axis=1)] = 0
    return weighted.sum(axis=1) + params.uncertainty_floor_label_count * n_classes / prediction.n_labels


def _compute_batch_balance_weights(
    batch_codes: IndexArray, covered_cells: IndexArray, params: SelectionParams
) -> FloatVector:
    """Return a factor per batch that is above 1 if it has fewer covered cells than its size implies."""
    expected_counts = np.bincount(batch_codes) / len(batch_codes) * (len(covered_cells) + 1)
    actual_counts = np.bincount(batch_codes[covered_cells], minlength=len(expected_counts))
    return ((expected_counts + 1) / (actual_counts + 1)) ** params.batch_balance_exponent


def _find_priority_groups(
    embedding: SmoothedEmbedding,
    clusters: DensityClusters,
    prediction: CurrentPrediction | None,
    labeled_indices: IndexArray,
    params: SelectionParams,
) -> tuple[IndexArray, list[Reason]]:
    """Return each cell's group or -1, and the reason of each group. A lower number is a higher priority."""
    groups: list[tuple[Reason, IndexArray]] = []
    if prediction is not None:
        population_ids = prediction.population_ids
        groups += [(Reason.UNKNOWN, np.flatnonzero(population_ids == code)) for code in range(population_ids.max() + 1)]

    sizes = np.bincount(clusters.cluster_indices)
    is_rare = (sizes >= params.min_rare_size) & (sizes < params.max_rare_fraction * embedding.n_cells)
    is_rare &= clusters.prominences > params.min_rare_prominence
    is_rare[clusters.cluster_indices[labeled_indices]] = False
    rare_clusters = np.flatnonzero(is_rare)[: params.max_rare_groups]
    groups += [(Reason.RARE, np.flatnonzero(clusters.cluster_indices == cluster)) for cluster in rare_clusters]

    if prediction is not None:
        errors = prediction.label_errors
        n_reviewed = min(params.max_reviewed_labels, np.count_nonzero(errors.scores > params.review_threshold))
        reviewed_cells = errors.cell_indices[np.argsort(-errors.scores)[:n_reviewed]]
        groups += [(Reason.NEAR_SUSPECT_LABEL, embedding.transition_matrix[[cell]].indices) for cell in reviewed_cells]

    cell_groups = np.full(embedding.n_cells, -1)
    for group, (_, cells) in reversed(list(enumerate(groups))):
        cell_groups[cells] = group
    return cell_groups, [reason for reason, _ in groups]
