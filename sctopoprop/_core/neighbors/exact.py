"""Brute-force search."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.protocol import PADDING_DISTANCE
from sctopoprop._core.neighbors.protocol import KNNResult, SearchSpace
from sctopoprop._utils.arrays import compute_squared_norms, make_slices
from sctopoprop._utils.typing import FloatMatrix, IndexArray

BLOCK_ROWS = 128


@dataclass(frozen=True, eq=False)
class ExactIndex:
    space: SearchSpace
    points: FloatMatrix  # transformed to `space`
    n_neighbors: int

    def query(self, queries: FloatMatrix, context: ComputeContext) -> KNNResult:
        queries = self.space.transform(queries)
        blocks = context.map(lambda rows: self._search_block(queries[rows]), make_slices(len(queries), BLOCK_ROWS))
        indices, squared_distances = zip(*blocks, strict=True)
        return self.space.create_result(np.concatenate(indices), np.concatenate(squared_distances))

    @property
    def _group_size(self) -> int:
        return int((len(self.points) / self.n_neighbors) ** 0.5)

    @cached_property
    def _columns(self) -> FloatMatrix:
        """`[-2 x, |x|^2]`, padded to whole groups. The query's own norm does not change the order."""
        columns = np.vstack([-2 * self.points.T, compute_squared_norms(self.points)])
        columns = np.pad(columns, ((0, 0), (0, -len(self.points) % self._group_size)))
        columns[-1, len(self.points) :] = PADDING_DISTANCE
        return columns

    def _search_block(self, queries: FloatMatrix) -> tuple[IndexArray, FloatMatrix]:
        """The k nearest points lie in the k groups with the lowest minima, so only those are sorted."""
        distances = np.column_stack([queries, np.ones(len(queries))]) @ self._columns
        minima = distances.reshape(len(queries), self._group_size, -1).min(axis=1)
        groups = minima.argpartition(self.n_neighbors - 1, axis=1)[:, : self.n_neighbors]
        candidates = (groups[:, None] + minima.shape[1] * np.arange(self._group_size)[:, None]).reshape(
            len(queries), -1
        )
        rows = np.arange(len(queries))[:, None]
        distances = distances.take(candidates + rows * distances.shape[1])
        nearest = distances.argpartition(self.n_neighbors - 1, axis=1)[:, : self.n_neighbors]
        nearest = nearest[rows, distances[rows, nearest].argsort(axis=1, kind="stable")]
        squared_distances = distances[rows, nearest] + compute_squared_norms(queries)[:, None]
        return candidates[rows, nearest], np.maximum(squared_distances, 0)
