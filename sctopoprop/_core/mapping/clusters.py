"""Small clusters of cells, which pool enough molecules to be compared gene by gene."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.kmeans import KMeansParams, find_nearest_centroids, fit_kmeans
from sctopoprop._core.mapping.profiles import ExpressionLink, estimate_profiles
from sctopoprop._utils.arrays import EPSILON, compute_group_means, remap_codes
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero, sum_entries
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray, Matrix


@dataclass(frozen=True)
class ClusterParams:
    size: Chosen[int] = 30
    max_count: Chosen[int] = 200
    min_count: Chosen[int] = 24  # unless the clusters would be smaller than `min_size`
    min_size: Chosen[int] = 8
    pooling_factor: Chosen[float] = 2.0  # times the edges to an adjacent cluster, relative to those within
    min_adjacent_weight: Chosen[float] = 0.05  # in the pooling, for two clusters to be of one population
    # A population has this many sampled cells, or this fraction of them.
    min_population_size: Chosen[int] = 12
    min_population_fraction: Chosen[float] = 0.02
    balance_exponent: Chosen[float] = 0.5  # 1 would give each predicted class the same weight
    kmeans: KMeansParams = KMeansParams(n_iterations=10, samples_per_cluster=100)


@dataclass(frozen=True, eq=False)
class Microclusters:
    codes: IndexArray  # of every cell
    sample_indices: IndexArray  # the cells whose counts were read; each cluster has some
    flows: FloatMatrix  # (n_clusters, n_clusters): the transition probabilities of the sampled cells, summed
    params: ClusterParams

    @cached_property
    def sample_codes(self) -> IndexArray:
        return self.codes[self.sample_indices]

    @cached_property
    def sizes(self) -> IndexArray:
        return np.bincount(self.sample_codes)

    @cached_property
    def pooling(self) -> FloatMatrix:
        """The weight, from 0 to 1, with which each cluster (column) is pooled into each cluster (row)."""
        pooling = np.minimum(self.params.pooling_factor * self.flows / (np.diag(self.flows)[:, None] + EPSILON), 1)
        np.fill_diagonal(pooling, 1)
        return pooling

    def compute_means(self, sample_rows: Matrix) -> FloatMatrix:
        return compute_group_means(sample_rows, self.sample_codes, len(self.sizes))

    def compute_balanced_weights(self, cluster_classes: IndexArray) -> FloatVector:
        """Return weights that sum to 1, in which no single class dominates."""
        class_sizes = np.bincount(cluster_classes, self.sizes)[cluster_classes]
        weights = self.sizes / class_sizes**self.params.balance_exponent
        return (weights / weights.sum()).astype(np.float32)

    def group_cells(self, cell_mask: BoolMask) -> IndexArray:
        """Return each cell's connected component of selected clusters, by descending size, or -1 if it is too small."""
        params = self.params
        selected, positions = np.unique(self.codes[cell_mask], return_inverse=True)
        adjacency = self.pooling[np.ix_(selected, selected)] > params.min_adjacent_weight
        components = connected_components(adjacency, directed=False)[1][positions]
        group_ids = np.full(len(cell_mask), -1)
        group_ids[cell_mask] = components
        sizes = np.bincount(group_ids[self.sample_indices] + 1, minlength=components.max(initial=-1) + 2)[1:]
        min_size = min(params.min_population_size, params.min_population_fraction * len(self.sample_indices))
        return remap_codes(group_ids, np.where(sizes >= min_size, np.argsort(-sizes, kind="stable").argsort(), -1))

    def count_molecules(self, sample_counts: CSRMatrix) -> tuple[FloatMatrix, ExpressionLink]:
        """Return the molecules in each of two halves of each cluster, with the shape (2, n_clusters, n_genes)."""
        n_clusters = len(self.sizes)
        half_codes = np.empty_like(self.sample_codes)
        order = np.argsort(self.sample_codes, kind="stable")
        half_codes[order] = self.sample_codes[order] + np.arange(len(order)) % 2 * n_clusters
        fractions, link = estimate_profiles(sample_counts, half_codes, 2 * n_clusters)
        depths = np.bincount(half_codes, sum_entries(sample_counts, sample_counts.data), 2 * n_clusters)
        return (fractions * depths[:, None].astype(np.float32)).reshape(2, n_clusters, -1), link


def find_microclusters(
    coordinates: FloatMatrix,
    transition_matrix: CSRMatrix,
    sample_indices: IndexArray,
    seed: int,
    context: ComputeContext,
    params: ClusterParams = ClusterParams(),
    transform: Callable[[FloatMatrix], FloatMatrix] = np.asarray,
) -> Microclusters:
    """Partition the sample by k-means, and assign every cell to its nearest cluster. `transform` maps rows."""
    sample = transform(coordinates[sample_indices])

    def assign_cells(centroids: FloatMatrix) -> IndexArray:
        return context.map_row_blocks(
            lambda rows: find_nearest_centroids(transform(coordinates[rows]), centroids, context), len(coordinates)
        )

    count = max(len(sample) // params.size, min(len(sample) // params.min_size, params.min_count), 1)
    centroids = fit_kmeans(sample, min(count, params.max_count), seed, context, params.kmeans)
    codes = assign_cells(centroids)
    sampled_clusters = np.unique(codes[sample_indices])
    if len(sampled_clusters) < len(centroids):
        codes = assign_cells(centroids[sampled_clusters])
    n_clusters = len(sampled_clusters)

    transitions = transition_matrix[sample_indices]
    pair_codes = repeat_per_nonzero(transitions, codes[sample_indices]) * n_clusters + codes[transitions.indices]
    flows = np.bincount(pair_codes, transitions.data, n_clusters**2).reshape(n_clusters, n_clusters)
    return Microclusters(codes, sample_indices, flows.astype(np.float32), params)
