"""Selects the search algorithm: brute force for small data, an IVF index above that, a library for other metrics."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.neighbors.exact import ExactIndex
from sctopoprop._core.neighbors.ivf import IVFIndex, IVFParams, build_ivf_index
from sctopoprop._core.neighbors.protocol import INDEX_METRICS, KNNResult, NeighborIndex, SearchSpace
from sctopoprop._utils.arrays import compute_squared_norms, make_slices, subsample
from sctopoprop._utils.caches import ensure_writable_caches
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix

MIN_SEARCH_TASKS = 8
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class SearchParams:
    max_exact_points: Chosen[int] = 10_000
    min_nndescent_neighbors: Chosen[int] = 30  # NN-descent needs a wider search for a recall above 0.9
    ivf: IVFParams = IVFParams()


# For a graph that is only averaged over, where a slightly more distant neighbor serves as well as a missed one.
BOUNDED_SEARCH = SearchParams(ivf=IVFParams(max_candidates_per_neighbor=100))
# For steps that run several searches, such as reference mapping. It is approximate from fewer points.
MAPPING_SEARCH = SearchParams(max_exact_points=4000, ivf=BOUNDED_SEARCH.ivf)


@dataclass(frozen=True)
class MetricParams:
    min_cosine_dimensions: Chosen[int] = 10
    max_squared_mean_ratio: Chosen[float] = 0.25  # the squared norm of a centered embedding's mean, per total variance
    sample_size: Chosen[int] = 20_000


def infer_metric(points: FloatMatrix, params: MetricParams = MetricParams()) -> str:
    """Return "cosine" for centered components, and "euclidean" for few dimensions or an arbitrary origin."""
    sample = subsample(points, params.sample_size, 0)
    squared_mean = (sample.mean(axis=0, dtype=float) ** 2).sum()
    total_variance = compute_squared_norms(sample).mean(dtype=float) - squared_mean
    is_centered = squared_mean <= params.max_squared_mean_ratio * total_variance
    return "cosine" if is_centered and points.shape[1] >= params.min_cosine_dimensions else "euclidean"


def build_index(
    points: FloatMatrix,
    n_neighbors: int,
    metric: str,
    seed: int,
    context: ComputeContext,
    params: SearchParams = SearchParams(),
) -> NeighborIndex:
    """Index `points` for one of `INDEX_METRICS`."""
    n_neighbors = min(n_neighbors, len(points))
    origin = np.zeros(points.shape[1]) if metric == "cosine" else points.mean(axis=0, dtype=float)

    def transform_points(dtype: type) -> tuple[SearchSpace, FloatMatrix]:
        space = SearchSpace(metric, origin.astype(dtype))
        return space, context.map_row_blocks(lambda rows: space.transform(points[rows]), len(points), BLOCK_ROWS)

    if len(points) <= params.max_exact_points:
        return ExactIndex(*transform_points(np.float64), n_neighbors)
    index = build_ivf_index(*transform_points(np.float32), n_neighbors, seed, context, params.ivf)
    index = index or build_ivf_index(*transform_points(np.float64), n_neighbors, seed, context, params.ivf)
    assert index is not None
    return index


def query_in_blocks(index: NeighborIndex, queries: FloatMatrix, context: ComputeContext) -> KNNResult:
    """Query an index on all threads, with bounded temporary arrays."""
    shape = (len(queries), index.n_neighbors)
    result = KNNResult(np.empty(shape, np.int32), np.empty(shape, np.float32))

    def query_block(rows: slice) -> None:
        block = index.query(queries[rows], context)
        result.indices[rows] = block.indices
        result.distances[rows] = block.distances

    context.map(query_block, make_slices(len(queries), 2 * context.backend.block_rows), "Searching neighbours")
    return result


def find_neighbors(
    points: FloatMatrix,
    n_neighbors: int,
    metric: str,
    seed: int,
    context: ComputeContext,
    params: SearchParams = SearchParams(),
) -> KNNResult:
    """Return the `n_neighbors` nearest other points of each point, or all other points if there are fewer."""
    n_points = len(points)
    n_neighbors = min(n_neighbors, n_points - 1)
    if metric not in INDEX_METRICS:
        return _search_with_library(points, n_neighbors + 1, metric, seed, params).drop_self(np.arange(n_points))
    index = build_index(points, n_neighbors + 1, metric, seed, context, params)
    if not isinstance(index, IVFIndex):
        return index.query(points, context).drop_self(np.arange(n_points))

    # In the index's own order, the queries of one task probe the same lists.
    offsets = np.flatnonzero(index.point_indices >= 0)
    slices = make_slices(n_points, min(n_points // MIN_SEARCH_TASKS, context.backend.block_rows))
    offset_blocks = [offsets[rows] for rows in slices]
    blocks = context.map_distributed(IVFIndex.query_indexed_points, index, offset_blocks, "Searching neighbours")
    result = KNNResult(np.empty((n_points, n_neighbors), np.int32), np.empty((n_points, n_neighbors), np.float32))

    def store_block(block_index: int) -> None:
        rows = index.point_indices[offset_blocks[block_index]]
        result.indices[rows] = blocks[block_index].indices
        result.distances[rows] = blocks[block_index].distances

    context.map(store_block, range(len(blocks)))
    return result


def _search_with_library(
    points: FloatMatrix, n_neighbors: int, metric: str, seed: int, params: SearchParams
) -> KNNResult:
    from sklearn.neighbors import VALID_METRICS, NearestNeighbors

    if len(points) <= params.max_exact_points and metric in VALID_METRICS["brute"]:
        estimator = NearestNeighbors(n_neighbors=n_neighbors, metric=metric, algorithm="brute").fit(points)
        distances, indices = estimator.kneighbors(points)
    else:
        ensure_writable_caches()
        from pynndescent import NNDescent
        from pynndescent.distances import named_distances

        if metric not in named_distances:
            raise InputError(f"`metric` must be one of {', '.join(sorted(named_distances))}, got {metric!r}.")
        search_width = max(n_neighbors, min(max(2 * n_neighbors, params.min_nndescent_neighbors), len(points) - 1))
        indices, distances = NNDescent(points, metric, n_neighbors=search_width, random_state=seed).neighbor_graph
    return KNNResult(indices[:, :n_neighbors].astype(np.int32), distances[:, :n_neighbors].astype(np.float32))
