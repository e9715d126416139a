"""The interface, the result type and the search space of the neighbor indexes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._utils.arrays import normalize_rows
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

INDEX_METRICS = ("cosine", "euclidean")


@dataclass(frozen=True, eq=False)
class KNNResult:
    """One row per query, with its nearest neighbor first."""

    indices: IndexArray
    distances: FloatMatrix

    def to_sparse(self, values: FloatMatrix, n_columns: int | None = None) -> CSRMatrix:
        """Return a matrix with `values` in the columns of each query's neighbors. It shares their memory."""
        n_queries, n_neighbors = self.indices.shape
        indptr = np.arange(n_queries + 1) * n_neighbors
        return CSRMatrix((values.ravel(), self.indices.ravel(), indptr), (n_queries, n_columns or n_queries))

    def drop_self(self, query_indices: IndexArray) -> KNNResult:
        """Remove each query from its own row. Among duplicate points it may be absent: then the last is removed."""
        keep_mask = self.indices != query_indices[:, None]
        keep_mask[keep_mask.all(axis=1), -1] = False
        shape = (len(query_indices), -1)
        return KNNResult(self.indices[keep_mask].reshape(shape), self.distances[keep_mask].reshape(shape))


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """Reduces a cosine or Euclidean search to one by squared Euclidean distance."""

    metric: str
    origin: FloatVector  # its dtype is the precision of the search

    def transform(self, points: FloatMatrix) -> FloatMatrix:
        centered = points - self.origin
        return normalize_rows(centered) if self.metric == "cosine" else centered

    def create_result(self, indices: IndexArray, squared_distances: FloatMatrix) -> KNNResult:
        distances = squared_distances / 2 if self.metric == "cosine" else np.sqrt(squared_distances)
        return KNNResult(indices.astype(np.int32, copy=False), distances.astype(np.float32, copy=False))


class NeighborIndex(Protocol):
    """A search structure over fixed points, for a fixed number of neighbors."""

    @property
    def n_neighbors(self) -> int: ...

    def query(self, queries: FloatMatrix, context: ComputeContext) -> KNNResult:
        """Find the neighbors of each query, independently of the other queries."""
