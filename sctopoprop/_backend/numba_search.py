"""The search of `InvertedLists` on the CPU.

A neighbor is one float64 *key*: its float32 distance, with its offset in the 29 bits of the mantissa that this leaves
free. A sorted row of keys takes an insertion without a branch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctopoprop._backend.numba_compile import compile_kernel, intrinsics
from sctopoprop._backend.protocol import QUERY_BATCH_SIZE, TILE_SIZE, InvertedLists
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

OFFSET_MASK = 2**29 - 1
MIN_DISTANCE = np.finfo(np.float32).tiny  # keeps a key from being subnormal


def search_lists(
    lists: InvertedLists, queries: FloatMatrix, assigned_lists: IndexArray, n_neighbors: int
) -> tuple[IndexArray, FloatMatrix]:
    """Implement `ArrayBackend.search_lists`."""
    keys = np.full((len(queries), n_neighbors), np.inf)
    starts = np.flatnonzero(np.diff(assigned_lists, prepend=-1, append=-1))
    adjacent_lists = lists.adjacent_lists[assigned_lists[starts[:-1]]]
    arrays = (lists.tiles, lists.list_starts, lists.centroids)
    _search_groups(*arrays, adjacent_lists, lists.probe_radius, queries, starts, keys)
    offsets = (keys.view(np.int64) & OFFSET_MASK).astype(np.int32)
    keys.view(np.int64)[:] ^= offsets
    return offsets, np.where(keys > MIN_DISTANCE, keys.astype(np.float32), 0)


@compile_kernel
def _search_groups(
    tiles: NDArray[Any],
    list_starts: IndexArray,
    centroids: FloatMatrix,
    adjacent_lists: IndexArray,
    probe_radius: float,
    all_queries: FloatMatrix,
    group_starts: IndexArray,
    all_keys: FloatMatrix,
) -> None:
    """The queries of a group have the same assigned list, and so the same row of `adjacent_lists`."""
    products = np.empty((QUERY_BATCH_SIZE, TILE_SIZE), tiles.dtype)
    hits = np.empty(QUERY_BATCH_SIZE, np.uint32)
    for group in range(len(adjacent_lists)):
        lists = adjacent_lists[group]
        queries = all_queries[group_starts[group] : group_starts[group + 1]]
        keys = all_keys[group_starts[group] : group_starts[group + 1]]
        distances = centroids[lists] @ queries.T
        bounds = np.full(len(queries), np.inf, queries.dtype)
        limits = bounds.copy()
        rows = np.zeros(len(queries) + QUERY_BATCH_SIZE, np.int32)  # padded to whole batches
        for rank in range(len(lists)):
            if rank == 1:
                _set_limits(distances, bounds, probe_radius, limits)
            n_rows = np.int64(0)  # a literal would compile the callee twice
            for row in range(len(queries)):
                rows[n_rows] = row
                n_rows += distances[rank, row] <= limits[row]
            if n_rows:
                tile_range = range(list_starts[lists[rank]], list_starts[lists[rank] + 1])
                _search_tiles(queries, rows, n_rows, tiles, tile_range, bounds, keys, products, hits)


@compile_kernel
def _set_limits(distances: FloatMatrix, bounds: FloatVector, probe_radius: float, limits: FloatVector) -> None:
    for rank in range(1, len(distances)):
        for row in range(len(limits)):
            limits[row] = min(limits[row], distances[rank, row])
    for row in range(len(limits)):
        limits[row] = max(limits[row], min(limits[row], distances[0, row]) + probe_radius * bounds[row])


@compile_kernel
def _search_tiles(
    queries: FloatMatrix,
    rows: IndexArray,
    n_rows: int,
    tiles: NDArray[Any],
    tile_range: range,
    bounds: FloatVector,
    keys: FloatMatrix,
    products: FloatMatrix,
    hits: IndexArray,
) -> None:
    for tile in tile_range:
        for start in range(0, n_rows, QUERY_BATCH_SIZE):
            intrinsics.compare_tile(queries, rows, start, tiles, tile, bounds, products, hits)
            for index in range(min(QUERY_BATCH_SIZE, n_rows - start)):
                remaining_hits = np.int64(hits[index])
                while remaining_hits:
                    column = intrinsics.count_trailing_zeros(remaining_hits)
                    remaining_hits &= remaining_hits - 1
                    distance = np.float64(max(np.float32(products[index, column]), MIN_DISTANCE))
                    key = np.int64(distance.view(np.int64) | tile * TILE_SIZE + column).view(np.float64)
                    row = np.uint32(rows[start + index])
                    previous = 0.0
                    for rank in range(keys.shape[1]):
                        current = keys[row, rank]
                        keys[row, rank] = max(previous, min(current, key))
                        previous = current
                    bounds[row] = keys[row, -1]
