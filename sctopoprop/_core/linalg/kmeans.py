"""k-means by a fixed number of Lloyd iterations on a sample, for partitions that need to be compact, not optimal."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._utils.arrays import compute_group_means, compute_squared_norms, subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, IndexArray

MIN_BLOCK_ROWS = 256


@dataclass(frozen=True)
class KMeansParams:
    n_iterations: Chosen[int] = 5
    samples_per_cluster: Chosen[int] = 30
    min_sample_size: Chosen[int] = 2000


def fit_kmeans(
    samples: FloatMatrix, n_clusters: int, seed: int, context: ComputeContext, params: KMeansParams = KMeansParams()
) -> FloatMatrix:
    """Return at most `n_clusters` centroids, from a random initialization. Empty clusters are dropped."""
    samples = subsample(samples, max(params.samples_per_cluster * n_clusters, params.min_sample_size), seed)
    centroids = subsample(samples, n_clusters, seed + 1)
    for _ in range(params.n_iterations):
        clusters = find_nearest_centroids(samples, centroids, context)
        centroids = compute_group_means(samples, clusters, len(centroids))[np.flatnonzero(np.bincount(clusters))]
    return centroids


def find_nearest_centroids(samples: FloatMatrix, centroids: FloatMatrix, context: ComputeContext) -> IndexArray:
    """Return the index of each sample's nearest centroid, which maximizes `x . c - |c|^2 / 2`."""
    coefficients = np.vstack([centroids.T, -compute_squared_norms(centroids) / 2]).astype(samples.dtype)

    def assign_block(rows: slice) -> IndexArray:
        block = samples[rows]
        return (np.column_stack([block, np.ones(len(block), block.dtype)]) @ coefficients).argmax(axis=1)

    block_rows = max(MIN_BLOCK_ROWS, NumpyBackend.block_values // len(centroids))
    return context.map_row_blocks(assign_block, len(samples), block_rows)
