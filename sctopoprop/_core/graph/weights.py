"""Edge weights of a kNN graph."""

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._core.neighbors.protocol import KNNResult
from sctopoprop._utils.arrays import EPSILON, make_slices
from sctopoprop._utils.sparse import get_row_view, map_values, replace_values, stack_rows
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector

NEWTON_STEPS = 6
MIN_NEWTON_SLOPE = 1e-6
MAX_DECAY_RATE = 30


def compute_fuzzy_connectivities(neighbors: KNNResult, context: ComputeContext) -> CSRMatrix:
    """Return UMAP's fuzzy simplicial set: the union `1 - (1 - w)(1 - w')` of the two directions of each edge."""
    directed = _sort_memberships(neighbors, context)
    reverse = CSRMatrix(directed.T)

    def unite_block(rows: slice) -> CSRMatrix:
        # One sum aligns the two directions, as the real and the imaginary part.
        pairs = get_row_view(directed, rows) + map_values(get_row_view(reverse, rows), lambda values: values * 1j)
        return map_values(pairs, lambda values: values.real + values.imag - values.real * values.imag)

    return stack_rows(context.map(unite_block, make_slices(len(neighbors.indices), NumpyBackend.block_rows)))


def _sort_memberships(neighbors: KNNResult, context: ComputeContext) -> CSRMatrix:
    """Return the directed graph with sorted rows, which SciPy adds faster."""
    indices = np.empty(neighbors.indices.shape, np.int32)

    def sort_block(rows: slice) -> FloatMatrix:
        weight_bits = compute_memberships(neighbors.distances[rows].astype(np.float32, copy=False)).view(np.uint32)
        keys = np.sort(neighbors.indices[rows].astype(np.int64) << 32 | weight_bits, axis=1)
        indices[rows] = keys >> 32
        return keys.astype(np.uint32).view(np.float32)

    memberships = context.map_row_blocks(sort_block, len(indices))
    return KNNResult(indices, memberships).to_sparse(memberships)


def compute_memberships(distances: FloatMatrix) -> FloatMatrix:
    """Return weights that decay exponentially from 1 at the nearest neighbor, and sum to log2(k + 1) in each row."""
    target_sum = np.float32(np.log2(distances.shape[1] + 1))
    excess = np.subtract(distances.T, distances[:, 0], order="C")  # a row per rank, so that sums are vector operations
    excess /= -np.maximum(excess[-1], EPSILON)
    rates = np.zeros(len(distances), np.float32)
    weights = np.ones_like(excess)
    for _ in range(NEWTON_STEPS):  # the log of the sum is convex in the rate, so Newton's method does not overshoot
        sums = weights.sum(axis=0)
        slopes = np.maximum(-np.einsum("ij,ij->j", weights, excess) / sums, MIN_NEWTON_SLOPE)
        rates = np.clip(rates + np.log(sums / target_sum) / slopes, 0, MAX_DECAY_RATE)
        np.exp(np.multiply(rates, excess, out=weights), out=weights)
    return weights.T


def compute_cosine_similarities(neighbors: KNNResult) -> CSRMatrix:
    """Return the directed graph of cosine similarities, clipped at zero, from cosine distances."""
    return neighbors.to_sparse(np.maximum(1 - neighbors.distances.astype(np.float64), 0)).copy()


def compute_adjacency(graph: CSRMatrix) -> CSRMatrix:
    """Return the symmetric 0/1 matrix that has an edge wherever `graph` has one in either direction."""
    edges = CSRMatrix(graph + graph.T)
    edges.eliminate_zeros()
    return replace_values(edges, np.ones(edges.nnz))


def compute_degrees(graph: CSRMatrix) -> FloatVector:
    return graph @ np.ones(graph.shape[1], graph.dtype)
