"""Divides points into compact groups of bounded size by two levels of k-means, in about linear time."""

import math
from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.kmeans import KMeansParams, find_nearest_centroids, fit_kmeans
from sctopoprop._utils.arrays import compute_squared_norms, split_by_group, subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.row_order import argsort_rows
from sctopoprop._utils.typing import FloatMatrix, IndexArray


@dataclass(frozen=True)
class PartitionParams:
    max_size_factor: Chosen[int] = 2  # times the mean size
    kmeans: KMeansParams = KMeansParams(n_iterations=3, min_sample_size=0)


@dataclass(frozen=True)
class LocalityParams:
    min_points: Chosen[int] = 80_000  # fewer fit into the CPU cache in any order
    n_clusters: Chosen[int] = 96
    sample_size: Chosen[int] = 3000


def partition_points(
    points: FloatMatrix, mean_size: int, seed: int, context: ComputeContext, params: PartitionParams = PartitionParams()
) -> list[IndexArray]:
    """Return the members of each group. The groups of one first-level cluster are consecutive."""

    def partition_cluster(members: IndexArray) -> list[IndexArray]:
        cluster_points = points[members]
        groups = _cluster_by_kmeans(cluster_points, round(len(members) / mean_size), seed, context, params)
        max_size = params.max_size_factor * mean_size
        return [members[part] for group in groups for part in _split_group(cluster_points, group, max_size)]

    clusters = _cluster_by_kmeans(points, round(math.sqrt(len(points) / mean_size)), seed, context, params)
    return [group for groups in context.map(partition_cluster, clusters, "Indexing cells") for group in groups]


def _cluster_by_kmeans(
    points: FloatMatrix, n_clusters: int, seed: int, context: ComputeContext, params: PartitionParams
) -> list[IndexArray]:
    """Return the sorted members of each cluster that has any."""
    centroids = fit_kmeans(points, max(n_clusters, 1), seed, context, params.kmeans)
    return list(filter(len, split_by_group(find_nearest_centroids(points, centroids, context), len(centroids))))


def order_by_locality(
    points: FloatMatrix, context: ComputeContext, params: LocalityParams = LocalityParams()
) -> IndexArray:
    """Return a canonical order in which similar points are close, so that products with their graph hit the cache."""
    order = argsort_rows(points)
    if len(points) < params.min_points:
        return order
    from scipy.cluster.hierarchy import leaves_list, linkage

    centroids = fit_kmeans(points[subsample(order, params.sample_size, 0)], params.n_clusters, 0, context)
    if len(centroids) > 1:
        centroids = centroids[leaves_list(linkage(centroids, "average"))]
    clusters = context.map_row_blocks(
        lambda rows: find_nearest_centroids(points.take(order[rows], axis=0), centroids, context), len(order)
    )
    return order[np.concatenate(split_by_group(clusters, len(centroids)))]


def _split_group(points: FloatMatrix, members: IndexArray, max_size: int) -> list[IndexArray]:
    """Split along the axis from the mean to the farthest member. Unlike k-means, this also divides duplicates."""
    if len(members) <= max_size:
        return [members]
    offsets = points[members] - points[members].mean(axis=0)
    order = (offsets @ offsets[compute_squared_norms(offsets).argmax()]).argsort(kind="stable")
    return np.array_split(members[order], math.ceil(len(members) / max_size))
