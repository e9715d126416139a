"""Assigns types to small clusters by their marker scores, from coarse to fine, and selects seed cells."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.markers.scoring import MarkerScoreParams, Signatures, compute_marker_scores
from sctopoprop._utils.arrays import EPSILON, encode_one_hot, get_row_maxima, normalize_scores, subsample, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class CallingParams:
    min_score: Chosen[float] = 0.4  # of a cluster that gets a type
    min_described_score: Chosen[float] = 0.33  # after diffusion; below it, a cluster with no type is unknown
    # Both thresholds rise by this times the fraction of the cells whose best score is below `min_score`.
    mismatch_penalty: Chosen[float] = 0.15
    diffusion_alpha: Chosen[float] = 0.6
    min_type_size: Chosen[int] = 6  # in sampled cells

    subtype_scoring: MarkerScoreParams = MarkerScoreParams(min_range=0.6)
    min_subtype_margin: Chosen[float] = 0.1
    min_separation: Chosen[float] = 0.5  # of a subtype in the graph, from 0 to 1
    max_unexplained_fraction: Chosen[float] = 0.2  # of a type's cells, for its subtypes to replace it

    seed_candidate_fraction: Chosen[float] = 0.7  # of a type's cells; with fewer, its boundary has no seeds
    seeds_per_type: Chosen[int] = 50


@dataclass(frozen=True, eq=False)
class TypeCalls:
    """One row per cluster."""

    type_indices: IndexArray  # -1 for none
    margins: FloatVector  # over the second best type; they rank the clusters of one type
    coarse_indices: IndexArray
    coarse_scores: FloatVector  # the highest of any coarse type
    is_undescribed: BoolMask


def call_types(
    levels: FloatMatrix,
    sizes: IndexArray,
    flows: FloatMatrix,
    signatures: Signatures,
    params: CallingParams = CallingParams(),
) -> TypeCalls:
    """`levels` has a row per cluster and a column per gene, and `flows` holds the edge weights between clusters."""
    coarse_types = np.flatnonzero(signatures.parent_indices < 0)
    scores = compute_marker_scores(levels, sizes, signatures.select_types(coarse_types))
    coarse_scores = get_row_maxima(scores)
    penalty = params.mismatch_penalty * np.average(coarse_scores < params.min_score, weights=sizes)
    columns, margins = _select_best_types(scores, sizes, params.min_score + penalty, 0, params)
    coarse_indices = np.where(columns >= 0, coarse_types[columns], -1)

    # The scores are diffused over adjacent clusters, so that one borderline cluster is not called unknown.
    described_scores = scores[:, np.setdiff1d(columns, [-1])].max(axis=1, initial=0)
    diffusion = np.eye(len(flows)) - params.diffusion_alpha * normalize_scores(flows)
    surrounding_scores = (1 - params.diffusion_alpha) * np.linalg.solve(diffusion, described_scores)
    is_undescribed = (columns < 0) & (surrounding_scores < params.min_described_score + penalty)

    type_indices = coarse_indices.copy()
    pending_types = np.setdiff1d(coarse_indices, [-1]).tolist()
    while pending_types:
        rows = np.flatnonzero(type_indices == (parent := pending_types.pop()))
        if (
            split := _split_type(levels[rows], sizes[rows], flows[np.ix_(rows, rows)], signatures, parent, params)
        ) is not None:
            type_indices[rows], margins[rows] = split
            pending_types += np.setdiff1d(type_indices[rows], [-1, parent]).tolist()
    return TypeCalls(type_indices, margins, coarse_indices, coarse_scores, is_undescribed)


def select_seed_cells(
    calls: TypeCalls, cluster_codes: IndexArray, seed: int, params: CallingParams = CallingParams()
) -> IndexArray:
    """Return a type index for a sample of each type's cells in its clearer clusters, and -1 for the others."""
    cell_types = calls.type_indices[cluster_codes]
    codes = np.full(len(cluster_codes), -1)
    for type_index in np.setdiff1d(calls.type_indices, [-1]):
        cells = np.flatnonzero(cell_types == type_index)
        margins = calls.margins[cluster_codes[cells]]
        candidates = cells[margins >= np.quantile(margins, 1 - params.seed_candidate_fraction)]
        codes[subsample(candidates, params.seeds_per_type, seed)] = type_index
    return codes


def _select_best_types(
    scores: FloatMatrix, sizes: IndexArray, min_score: float, min_margin: float, params: CallingParams
) -> tuple[IndexArray, FloatVector]:
    """Return each cluster's best column, or -1, and its margin over the second best."""
    columns = scores.argmax(axis=1)
    second_scores, best_scores = np.partition(np.pad(scores, ((0, 0), (0, 1))), -2, axis=1)[:, -2:].T
    margins = best_scores - second_scores
    is_called = (best_scores > min_score) & (margins > min_margin)
    is_called &= np.bincount(columns, sizes * is_called)[columns] >= params.min_type_size
    return np.where(is_called, columns, -1), margins


def _split_type(
    levels: FloatMatrix,
    sizes: IndexArray,
    flows: FloatMatrix,
    signatures: Signatures,
    parent: int,
    params: CallingParams,
) -> tuple[IndexArray, FloatVector] | None:
    """Score the subtypes within the clusters of one type. Return None if no cluster gets one.

    The other clusters keep `parent`. They get -1 if several subtypes are called and these explain nearly all cells.
    """
    subtypes = np.flatnonzero(signatures.parent_indices == parent)
    if not subtypes.size:
        return None
    scores = compute_marker_scores(levels, sizes, signatures.select_types(subtypes), params.subtype_scoring)
    columns, margins = _select_best_types(scores, sizes, params.min_score, params.min_subtype_margin, params)
    if (called_columns := np.setdiff1d(columns, [-1])).size:
        groups = columns if len(called_columns) == 1 else scores[:, called_columns].argmax(axis=1)
        columns[_compute_separations(groups, flows) < params.min_separation] = -1
    is_called = columns >= 0
    if not is_called.any():
        return None
    best_scores = get_row_maxima(scores)
    unexplained_fraction = np.average(best_scores < params.min_described_score, weights=sizes)
    is_replaced = len(np.unique(columns[is_called])) > 1 and unexplained_fraction < params.max_unexplained_fraction
    return (
        np.where(is_called, subtypes[columns], -1 if is_replaced else parent),
        np.where(is_called, margins, -best_scores),
    )


def _compute_separations(group_codes: IndexArray, flows: FloatMatrix) -> FloatVector:
    """Return, for each cluster, how far its group's edges stay within the group: 0 by chance, and 1 if all do."""
    codes, groups = np.unique(group_codes, return_inverse=True)
    indicators = encode_one_hot(groups, len(codes))
    group_flows = indicators.T @ flows @ indicators
    totals = sum_rows(group_flows) + EPSILON
    expected_outflows = totals * (1 - totals / totals.sum()) + EPSILON
    return (1 - (totals - np.diag(group_flows) - EPSILON) / expected_outflows)[groups]
