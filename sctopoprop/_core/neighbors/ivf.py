"""Approximate search in an inverted file (IVF) index: the points are grouped into lists around k-means centroids.

`InvertedLists` defines which lists a query probes. The probe radius and the number of adjacent lists are estimated on
a sample of the points, so the recall holds for any distribution.

Recall does not imply connectivity: on a curve, 97% of the neighbors lie in the query's list, and the others are the
only edges between the lists. So a query always probes the nearest other list.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.device_arrays import augment_points, augment_queries
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._backend.protocol import PADDING_DISTANCE, TILE_SIZE, ArrayBackend, InvertedLists
from sctopoprop._core.linalg.kmeans import find_nearest_centroids
from sctopoprop._core.linalg.partition import partition_points
from sctopoprop._core.neighbors.protocol import KNNResult, SearchSpace
from sctopoprop._utils.arrays import compute_squared_distances, compute_squared_norms, subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

MIN_SQUARED_DISTANCE = 1e-20
TILES_PER_BLOCK = 64
CENTROIDS_PER_BLOCK = 128
N_SAMPLE_TASKS = 4


@dataclass(frozen=True)
class IVFParams:
    min_list_size: Chosen[int] = 128  # on average
    list_size_per_neighbor: Chosen[int] = 4
    sample_size: Chosen[int] = 256
    target_recall: Chosen[float] = 0.93  # on the sample, so that the recall on all points reaches 0.9
    adjacent_recall: Chosen[float] = 0.99  # of a search of all adjacent lists
    min_adjacent_lists: Chosen[int] = 32
    min_probe_radius: Chosen[float] = 0.1
    # If set, it limits the mean number of points that a query is compared with, per neighbor, at a cost in recall.
    max_candidates_per_neighbor: Chosen[int | None] = None
    max_adjacent_factor: Chosen[int] = 6  # then the adjacent lists hold at most this many times the candidates
    min_bound_ulps: Chosen[int] = 1000  # of a point's squared norm; closer neighbors can't be ranked reliably
    max_imprecise_fraction: Chosen[float] = 0.01


@dataclass(frozen=True, eq=False)
class IVFIndex:
    space: SearchSpace
    n_neighbors: int
    lists: InvertedLists
    point_indices: IndexArray  # for each offset, the row of the input, or -1 for padding
    backend: ArrayBackend
    device_lists: Any

    def query(self, queries: FloatMatrix, context: ComputeContext) -> KNNResult:
        queries = self.space.transform(queries)
        assigned_lists = find_nearest_centroids(queries, self.get_centroids(), context)
        order = assigned_lists.argsort(kind="stable")
        offsets, squared_distances = self.search(queries[order], assigned_lists[order])
        rows = order.argsort()
        return self.space.create_result(self.point_indices[offsets[rows]], squared_distances[rows])

    def query_indexed_points(self, offsets: IndexArray, _: ComputeContext) -> KNNResult:
        """Find the neighbors of the indexed points at the sorted `offsets`, excluding themselves."""
        neighbor_offsets, squared_distances = self.search_offsets(offsets)
        result = self.space.create_result(self.point_indices.take(neighbor_offsets), squared_distances)
        return result.drop_self(self.point_indices[offsets])

    def search(self, queries: FloatMatrix, assigned_lists: IndexArray) -> tuple[IndexArray, FloatMatrix]:
        """Return the offsets and squared distances of the neighbors. `assigned_lists` must be sorted."""
        return self.backend.search_lists(self.device_lists, augment_queries(queries), assigned_lists, self.n_neighbors)

    def search_offsets(self, offsets: IndexArray) -> tuple[IndexArray, FloatMatrix]:
        return self.search(self.get_points(offsets), self.get_list_indices(offsets))

    def get_points(self, offsets: IndexArray) -> FloatMatrix:
        tile_indices, columns = np.divmod(offsets, TILE_SIZE)
        return self.lists.tiles[tile_indices, :-2, columns] / -2

    def get_centroids(self) -> FloatMatrix:
        return self.lists.centroids[:, :-2] / -2

    def get_list_indices(self, offsets: IndexArray) -> IndexArray:
        return np.searchsorted(self.lists.list_starts, offsets // TILE_SIZE, side="right") - 1

    def with_lists(self, backend: ArrayBackend, **changes: Any) -> IVFIndex:
        lists = replace(self.lists, **changes)
        return replace(self, lists=lists, backend=backend, device_lists=backend.lists_to_device(lists))


def build_ivf_index(
    space: SearchSpace,
    points: FloatMatrix,
    n_neighbors: int,
    seed: int,
    context: ComputeContext,
    params: IVFParams = IVFParams(),
) -> IVFIndex | None:
    """Index `points`, which are already transformed to `space`. This runs on the CPU, so every device gets one index.

    Return None if float32 can't rank the neighbors, because their distances are near their rounding errors.
    """
    list_size = max(params.min_list_size, params.list_size_per_neighbor * n_neighbors)
    lists, point_indices = _build_lists(points, partition_points(points, list_size, seed, context), context)
    index = IVFIndex(space, n_neighbors, lists, point_indices, NumpyBackend(), lists)
    sample = subsample(np.flatnonzero(point_indices >= 0), params.sample_size, seed)
    bounds = index.search_offsets(sample)[1][:, -1]
    min_bounds = params.min_bound_ulps * np.finfo(np.float32).eps * compute_squared_norms(index.get_points(sample))
    if points.dtype == np.float32 and (bounds < min_bounds).mean() > params.max_imprecise_fraction:
        return None
    n_adjacent_lists, probe_radius = _estimate_probes(index, sample, bounds, context, params)
    adjacent_lists = _find_adjacent_lists(index.get_centroids(), n_adjacent_lists, context)
    return index.with_lists(context.get_backend(points.dtype), adjacent_lists=adjacent_lists, probe_radius=probe_radius)


def _build_lists(
    points: FloatMatrix, groups: list[IndexArray], context: ComputeContext
) -> tuple[InvertedLists, IndexArray]:
    """Return lists that are adjacent only to themselves, and the index of the point at each offset."""
    sizes = np.array(list(map(len, groups)))
    list_starts = np.r_[0, (-(-sizes // TILE_SIZE)).cumsum()]
    point_indices = np.full(list_starts[-1] * TILE_SIZE, -1, np.int32)
    offsets = np.arange(len(points)) + np.repeat(list_starts[:-1] * TILE_SIZE - sizes.cumsum() + sizes, sizes)
    point_indices[offsets] = np.concatenate(groups)
    tile_sums = np.empty((list_starts[-1], points.shape[1]), points.dtype)

    def build_tiles(tile_range: slice) -> NDArray[Any]:
        indices = point_indices[tile_range.start * TILE_SIZE : tile_range.stop * TILE_SIZE]
        tile_points = points.take(indices, axis=0)
        tile_points[indices < 0] = 0
        tile_sums[tile_range] = np.ones(TILE_SIZE, points.dtype) @ tile_points.reshape(-1, TILE_SIZE, points.shape[1])
        augmented = augment_points(tile_points)
        augmented[indices < 0, -2] = PADDING_DISTANCE
        return augmented.reshape(-1, TILE_SIZE, augmented.shape[1]).transpose(0, 2, 1)

    tiles = np.ascontiguousarray(context.map_row_blocks(build_tiles, list_starts[-1], TILES_PER_BLOCK))
    centroids = np.add.reduceat(tile_sums, list_starts[:-1]) / sizes[:, None].astype(points.dtype)
    assigned_lists = np.arange(len(groups), dtype=np.int32)[:, None]
    return InvertedLists(tiles, list_starts, augment_points(centroids), assigned_lists, 0.0), point_indices


def _find_adjacent_lists(centroids: FloatMatrix, count: int, context: ComputeContext) -> IndexArray:
    norms = compute_squared_norms(centroids)

    def sort_lists(rows: slice) -> IndexArray:
        distances = (-2 * centroids[rows]) @ centroids.T
        distances += norms
        np.fill_diagonal(distances[:, rows], -np.inf)
        lists = distances.argpartition(count - 1, axis=1)[:, :count]
        order = np.take_along_axis(distances, lists, axis=1).argsort(axis=1)
        return np.take_along_axis(lists, order, axis=1).astype(np.int32)

    return context.map_row_blocks(sort_lists, len(centroids), CENTROIDS_PER_BLOCK)


def _estimate_probes(
    index: IVFIndex, sample: IndexArray, bounds: FloatVector, context: ComputeContext, params: IVFParams
) -> tuple[int, float]:
    """Return the number of adjacent lists and the probe radius at which the sample reaches the target recall."""
    centroids = index.get_centroids()
    assigned_lists = index.get_list_indices(sample)
    exhaustive_index = index.with_lists(index.backend, list_starts=index.lists.list_starts[[0, -1]])
    neighbor_offsets = context.map_row_blocks(
        lambda rows: exhaustive_index.search_offsets(sample[rows])[0], len(sample), len(sample) // N_SAMPLE_TASKS
    )
    neighbor_lists = index.get_list_indices(neighbor_offsets[:, min(1, index.n_neighbors - 1) :])  # without the query
    list_sizes = np.diff(index.lists.list_starts) * TILE_SIZE
    max_candidates = (params.max_candidates_per_neighbor or np.inf) * index.n_neighbors

    separations = compute_squared_distances(centroids[assigned_lists], centroids)
    sorted_separations = np.sort(separations, axis=1)
    neighbor_separations = np.take_along_axis(separations, neighbor_lists, axis=1)
    ranks = list(map(np.searchsorted, sorted_separations, neighbor_separations, strict=True))
    max_count = params.max_adjacent_factor * max_candidates / list_sizes.mean()
    count = min(np.quantile(ranks, params.adjacent_recall) + 1, max_count)
    # At least `n_neighbors` lists, so that they hold enough points even if each has only one.
    count = min(int(max(count, params.min_adjacent_lists, index.n_neighbors)), len(centroids))

    radii = compute_squared_distances(index.get_points(sample), centroids)
    radii[separations > sorted_separations[:, [count - 1]]] = PADDING_DISTANCE
    radii = (radii - radii.min(axis=1, keepdims=True).astype(float)) / np.maximum(bounds[:, None], MIN_SQUARED_DISTANCE)
    radii[np.arange(len(sample)), assigned_lists] = 0
    radius = np.quantile(np.take_along_axis(radii, neighbor_lists, axis=1), params.target_recall)
    rows, lists = np.nonzero(radii <= radius)
    order = radii[rows, lists].argsort()
    is_within_budget = list_sizes[lists[order]].cumsum() <= max_candidates * len(sample)
    return count, float(radii[rows, lists][order[is_within_budget]].max(initial=params.min_probe_radius))
