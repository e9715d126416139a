"""Nystrom extension: the score of a new cell is a kernel-weighted mean over its nearest reference cells."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.neighbors.protocol import KNNResult, NeighborIndex
from sctopoprop._core.neighbors.search import SearchParams, build_index, find_neighbors
from sctopoprop._utils.arrays import EPSILON, sum_rows
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray

DUPLICATE_DISTANCE_TOLERANCE = 1e-6  # relative to the largest distance


@dataclass(frozen=True, eq=False)
class NystromScorer:
    """Scores each query cell independently of the others."""

    search_params: ClassVar[SearchParams] = SearchParams()

    reference_indices: IndexArray  # the training cells that serve as the reference
    reference_embedding: FloatMatrix
    reference_scores: FloatMatrix
    metric: str
    n_neighbors: int
    bandwidth: float | None  # None: adaptive, from the distances of each query cell

    def build_index(self, context: ComputeContext) -> NeighborIndex:
        return build_index(self.reference_embedding, self.n_neighbors, self.metric, 0, context, self.search_params)

    def compute_weights(self, neighbors: KNNResult) -> CSRMatrix:
        """Return Gaussian weights over the reference that sum to 1 in each row."""
        squared_distances = 2 * neighbors.distances if self.metric == "cosine" else neighbors.distances**2
        excess = squared_distances - squared_distances[:, :1]  # so that no row underflows
        variance = excess.mean(axis=1, keepdims=True) if self.bandwidth is None else self.bandwidth**2
        weights = np.exp(-excess / np.maximum(variance, EPSILON))
        return neighbors.to_sparse(weights / sum_rows(weights)[:, None], len(self.reference_embedding))

    def decision_function(self, embedding: FloatMatrix, weights: CSRMatrix, context: ComputeContext) -> FloatMatrix:
        """Return the scores of query cells, from their coordinates and their `compute_weights`."""
        return weights @ self.reference_scores


def fit_nystrom_scorer(
    embedding: FloatMatrix, scores: FloatMatrix, metric: str, n_neighbors: int, context: ComputeContext
) -> NystromScorer:
    """Use all training cells, with their median positive neighbor distance as the bandwidth."""
    distances = find_neighbors(embedding, n_neighbors, metric, 0, context).distances
    if metric == "cosine":
        distances = np.sqrt(2 * distances)
    positive = distances[distances > DUPLICATE_DISTANCE_TOLERANCE * distances.max(initial=0)]
    bandwidth = float(np.median(positive)) if positive.size else 1.0
    return NystromScorer(np.arange(len(scores)), embedding, scores.astype(np.float32), metric, n_neighbors, bandwidth)
