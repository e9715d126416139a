"""The interface between the algorithms and the hardware."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray

type DeviceArray = Any  # a NumPy array or a PyTorch tensor; callers use only the operations that both have

# A batch of distances to one tile fills 12 of the 16 vector registers of AVX2.
TILE_SIZE = 16  # the number of indexed points that the neighbor search compares with a query at once
QUERY_BATCH_SIZE = 6  # the number of queries that the compiled kernel compares with a tile at once
PADDING_DISTANCE = 1e25


@dataclass(frozen=True, eq=False)
class InvertedLists:
    """Points in lists, each padded to whole tiles. The offset of a point is `tile * TILE_SIZE + column`.

    Points and centroids come from `augment_points`, and queries from `augment_queries`, so their inner products are
    squared distances.

    A query first searches its assigned list, which bounds the squared distance to its k-th neighbor. Of the adjacent
    lists, it then probes the nearest, and each whose squared centroid distance exceeds the smallest by at most
    `probe_radius` times the bound.
    """

    tiles: NDArray[Any]  # (n_tiles, n_dimensions + 2, TILE_SIZE)
    list_starts: IndexArray  # the first tile of each list, and the number of tiles
    centroids: FloatMatrix
    adjacent_lists: IndexArray  # a row per list: itself, and then the others by the distance of their centroids
    probe_radius: float


class ArrayBackend(Protocol):
    """Array operations on one device. Two backends are equal if they use the same device."""

    block_rows: int  # the number of rows that one task processes
    block_values: int  # the size of a temporary matrix in an elementwise computation

    def activate(self) -> AbstractContextManager[None]:
        """Return the scope of the process-wide settings that the backend requires."""

    def supports(self, dtype: np.dtype[Any]) -> bool: ...

    def to_device(self, array: NDArray[Any]) -> DeviceArray: ...

    def sparse_to_device(self, matrix: CSRMatrix) -> Any: ...

    def lists_to_device(self, lists: InvertedLists) -> Any: ...

    def to_host(self, array: DeviceArray) -> NDArray[Any]: ...

    def allocate_like(self, array: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
        """Return an uninitialized array with the dtype of `array`."""

    def multiply_sparse(self, matrix: Any, values: DeviceArray, out: DeviceArray, n_total_rows: int) -> None:
        """Set `out = matrix @ values`, where `matrix` is one block of a matrix with `n_total_rows` rows."""

    def search_lists(
        self, lists: Any, queries: FloatMatrix, assigned_lists: IndexArray, n_neighbors: int
    ) -> tuple[IndexArray, FloatMatrix]:
        """Return the offsets and squared distances of each query's neighbors. `assigned_lists` must be sorted."""
