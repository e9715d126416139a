"""The UMAP of a cell graph. Large data are laid out as landmarks, onto which all cells are projected."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.kmeans import find_nearest_centroids, fit_kmeans
from sctopoprop._core.neighbors.search import build_index, query_in_blocks
from sctopoprop._core.umap.optimizer import optimize_layout
from sctopoprop._core.umap.projection import ProjectionParams, project_cells
from sctopoprop._utils.arrays import EPSILON, compute_squared_norms, make_slices
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import get_row_view
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray

BLOCK_ROWS = 2**17


@dataclass(frozen=True)
class LayoutParams:
    max_landmarks: Chosen[int] = 20_000
    n_clusters: Chosen[int] = 256
    uniform_fraction: Chosen[float] = 0.7  # of the landmarks
    error_exponent: Chosen[float] = 2.0  # of the squared distance to the nearest centroid
    initial_std: Chosen[float] = 5.0  # of the first coordinate
    initial_noise: Chosen[float] = 0.01  # separates duplicates


def compute_layout(
    graph: CSRMatrix, embedding: FloatMatrix, seed: int, context: ComputeContext, params: LayoutParams = LayoutParams()
) -> FloatMatrix:
    """Return the 2-D coordinates of the nodes. `embedding` gives the initial layout and each cell's landmarks."""
    if len(embedding) <= params.max_landmarks:
        return _lay_out_nodes(graph, embedding, seed, params)
    landmark_indices = select_landmarks(embedding, seed, context, params)
    landmarks = embedding[landmark_indices]
    index = build_index(landmarks, ProjectionParams().n_neighbors, "euclidean", seed, context)
    neighbors = query_in_blocks(index, embedding, context)
    nearest_landmarks = neighbors.indices[:, 0].copy()
    nearest_landmarks[landmark_indices] = np.arange(len(landmarks))  # a duplicate would otherwise have no edges
    landmark_graph = contract_graph(graph, nearest_landmarks, len(landmarks), context)
    return project_cells(neighbors, _lay_out_nodes(landmark_graph, landmarks, seed, params), context)


def select_landmarks(embedding: FloatMatrix, seed: int, context: ComputeContext, params: LayoutParams) -> IndexArray:
    """Sample uniformly, and also by k-means error, which is high for a rare cluster that a uniform sample misses."""
    centroids = fit_kmeans(embedding, params.n_clusters, seed, context)
    clusters = find_nearest_centroids(embedding, centroids, context)
    errors = (
        context.map_row_blocks(
            lambda rows: compute_squared_norms(embedding[rows] - centroids[clusters[rows]]), len(embedding)
        ).astype(float)
        ** params.error_exponent
    )
    weights = params.uniform_fraction + (1 - params.uniform_fraction) * errors / max(errors.mean(), EPSILON)
    priorities = np.random.default_rng(seed).exponential(size=len(weights)) / weights
    return np.sort(np.argpartition(priorities, params.max_landmarks)[: params.max_landmarks])


def contract_graph(graph: CSRMatrix, group_codes: IndexArray, n_groups: int, context: ComputeContext) -> CSRMatrix:
    """Return the total edge weight between each two groups of nodes."""

    def contract_block(rows: slice) -> CSRMatrix:
        block = get_row_view(graph, rows)
        n_nodes = block.shape[0]
        shape = (n_nodes, n_groups)
        membership = CSRMatrix((np.ones(n_nodes, np.float32), group_codes[rows], np.arange(n_nodes + 1)), shape)
        return CSRMatrix(membership.T) @ CSRMatrix((block.data, group_codes[block.indices], block.indptr), shape)

    return reduce(add, context.map(contract_block, make_slices(len(group_codes), BLOCK_ROWS)))


def _lay_out_nodes(graph: CSRMatrix, embedding: FloatMatrix, seed: int, params: LayoutParams) -> FloatMatrix:
    """Start from two principal components, which unlike a spectral layout also arrange disconnected clusters."""
    centered = embedding - embedding.mean(axis=0, dtype=float)
    axes = np.linalg.eigh(centered.T @ centered).eigenvectors[:, :-3:-1]
    components = centered @ (axes * np.copysign(1, axes.sum(axis=0)))  # the solver's signs are arbitrary
    initial = np.random.default_rng(seed).normal(0, params.initial_noise, (len(embedding), 2))
    initial[:, : axes.shape[1]] += components * (params.initial_std / max(components[:, 0].std(), EPSILON))
    return optimize_layout(CSRMatrix(graph + graph.T), initial, seed)
