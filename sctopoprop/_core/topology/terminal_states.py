"""Terminal states as the persistent maxima of time on the cell graph."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.graph.weights import compute_adjacency, compute_degrees
from sctopoprop._core.topology.tomato import find_density_clusters
from sctopoprop._utils.arrays import EPSILON, make_slices, remap_codes
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import reduce_entries, repeat_per_nonzero, replace_values, stack_rows
from sctopoprop._utils.typing import CSRMatrix, FloatVector, IndexArray

PRODUCT_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class TerminalStateParams:
    min_relative_overlap: Chosen[float] = 0.6  # of an edge's shared neighbors, against the cell's best edge
    n_smoothing_steps: Chosen[int] = 10
    # Fractions of the range of the smoothed time ranks.
    min_branch_length: Chosen[float] = 0.04
    max_state_length: Chosen[float] = 0.1
    min_cells: Chosen[int] = 5
    ranking_tolerance: Chosen[float] = 1e-4


def find_terminal_states(
    graph: CSRMatrix,
    time: FloatVector,
    context: ComputeContext,
    params: TerminalStateParams = TerminalStateParams(),
) -> IndexArray:
    """Return the state of each cell, or -1. States are in order of descending persistence.

    The persistence of a local maximum of time is the length of its branch, and its state is the end of that branch.
    A cell whose `time` is NaN takes that of its neighbors.
    """
    walk = compute_transition_matrix(_remove_shortcuts(compute_adjacency(graph), context, params))
    has_time = np.isfinite(time)
    ranks = np.where(has_time, np.sort(time[has_time]).searchsorted(time), 0)
    sums = SparseOperator(walk, context).diffuse(np.c_[ranks, has_time], 1, params.n_smoothing_steps)
    is_reached = sums[:, 1] > 0
    smoothed = sums[:, 0] / np.maximum(sums[:, 1], EPSILON)
    smoothed /= np.ptp(smoothed) or 1
    branches = find_density_clusters(walk, smoothed, params.min_branch_length)
    min_times = branches.peak_densities - np.minimum(branches.prominences, params.max_state_length)
    is_terminal = is_reached & (smoothed > min_times[branches.cluster_indices])
    sizes = np.bincount(branches.cluster_indices[is_terminal], minlength=len(min_times))
    is_kept = sizes >= np.clip(sizes.max(), 1, params.min_cells)
    return remap_codes(np.where(is_terminal, branches.cluster_indices, -1), np.where(is_kept, is_kept.cumsum() - 1, -1))


def _remove_shortcuts(adjacency: CSRMatrix, context: ComputeContext, params: TerminalStateParams) -> CSRMatrix:
    """Drop the edges with few shared neighbors, since a single one between two branches would merge them."""
    blocks = context.map(
        lambda rows: (adjacency[rows] @ adjacency).multiply(adjacency[rows]) + adjacency[rows] * EPSILON,
        make_slices(adjacency.shape[0], PRODUCT_BLOCK_ROWS),
    )
    overlaps = CSRMatrix(stack_rows(blocks))
    degrees = compute_degrees(adjacency)
    overlaps.data /= np.sqrt(repeat_per_nonzero(overlaps, degrees) * degrees[overlaps.indices])
    best_overlaps = repeat_per_nonzero(overlaps, reduce_entries(overlaps, np.maximum, overlaps.data, 0))
    strong_edges = replace_values(overlaps, (overlaps.data >= params.min_relative_overlap * best_overlaps) * 1.0)
    spanning_tree = minimum_spanning_tree(replace_values(overlaps, 2 - overlaps.data))  # keeps the graph connected
    return compute_adjacency(strong_edges + spanning_tree)


def rank_by_net_flow(graph: CSRMatrix, params: TerminalStateParams = TerminalStateParams()) -> FloatVector:
    """Return the potential whose differences best fit the net flow on each edge (HodgeRank; Jiang et al. 2011).

    It orders the cells like a time, and is zero for a uniform random walk on an undirected graph.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import cg

    transition_matrix = compute_transition_matrix(graph)
    n_targets = np.diff(transition_matrix.indptr)
    weights = replace_values(
        transition_matrix, transition_matrix.data * repeat_per_nonzero(transition_matrix, n_targets)
    )
    total_weights = weights + weights.T
    net_flow = (weights - weights.T).multiply(total_weights.power(-1))
    adjacency = total_weights.sign()
    degrees = compute_degrees(adjacency)
    inflow = -compute_degrees(net_flow)
    tolerance = params.ranking_tolerance
    return cg(diags_array(degrees) - adjacency, inflow, rtol=tolerance, atol=tolerance, M=diags_array(1 / degrees))[0]
