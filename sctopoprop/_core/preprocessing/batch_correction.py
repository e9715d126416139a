"""Batch correction: matches cells by mutual nearest neighbors (MNN), and removes the effect that the data support."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.kmeans import KMeansParams, find_nearest_centroids, fit_kmeans
from sctopoprop._core.preprocessing.batch_effect import (
    BatchEffect,
    BatchEffectParams,
    ClusterMatches,
    PrincipalAxes,
    compute_support,
    estimate_batch_effect,
)
from sctopoprop._utils.arrays import (
    EPSILON,
    compute_group_means,
    compute_squared_distances,
    compute_squared_norms,
    interpolate,
    normalize_rows,
    softmax,
    split_by_group,
    subsample,
)
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class BatchCorrectionParams:
    sample_size: Chosen[int] = 1000  # cells of a batch, and twice as many of the reference
    moment_sample_size: Chosen[int] = 20_000  # for the mean and the variance of the embedding
    min_batch_size: Chosen[int] = 20
    neighbor_fraction: Chosen[float] = 0.01  # of the searched sample, which is the batch or the reference
    min_neighbors: Chosen[int] = 3
    n_iterations: Chosen[int] = 4
    effect: BatchEffectParams = BatchEffectParams()
    kmeans: KMeansParams = KMeansParams(n_iterations=10)


def correct_batches(
    embedding: FloatMatrix,
    covariate_codes: Sequence[IndexArray],
    seed: int,
    context: ComputeContext,
    reference: FloatMatrix | None = None,
    params: BatchCorrectionParams = BatchCorrectionParams(),
) -> FloatMatrix:
    """Correct the batches of one covariate after the other. The cells with the code -1 form one batch.

    Each batch is aligned to `reference`, or else to all larger batches, which together hold more classes than one does.
    """
    corrected = embedding.copy()
    partitions = [_split_batches(codes, params.min_batch_size) for codes in covariate_codes]
    reference_size = 2 * params.sample_size
    for batches in sorted(partitions, key=len):  # a covariate with many batches can be nested in one with few
        aligner = BatchAligner.from_embedding(corrected if reference is None else reference, seed, context, params)
        if reference is not None:
            for rows in batches:
                corrected[rows] = aligner.align_batch(corrected[rows], subsample(reference, reference_size, seed))
        elif batches:
            ordered_rows = np.concatenate(batches)
            for rows, n_aligned in zip(batches[1:], np.cumsum(list(map(len, batches))), strict=False):
                reference_rows = subsample(ordered_rows[:n_aligned], reference_size, seed)
                corrected[rows] = aligner.align_batch(corrected[rows], corrected[reference_rows])
    return corrected


def _split_batches(codes: IndexArray, min_size: int) -> list[IndexArray]:
    """Return the rows of each batch that is large enough, by decreasing size."""
    batches = split_by_group(codes.astype(int) + 1, int(codes.max()) + 2)
    return sorted((rows for rows in batches if len(rows) >= min_size), key=lambda rows: (-len(rows), rows[0]))


@dataclass(frozen=True, eq=False)
class BatchClusters:
    """A sample of a batch, divided by k-means."""

    points: FloatMatrix
    cluster_indices: IndexArray
    centroids: FloatMatrix
    variance: float  # of one coordinate within a cluster

    @classmethod
    def from_points(cls, points: FloatMatrix, seed: int, context: ComputeContext, params: KMeansParams) -> Self:
        directions = normalize_rows(points - points.mean(axis=0))
        centers = fit_kmeans(directions, round(math.sqrt(len(points) / 2)), seed, context, params)
        cluster_indices = find_nearest_centroids(directions, centers, context)
        centroids = compute_group_means(points, cluster_indices, len(centers))
        return cls(points, cluster_indices, centroids, float(np.square(points - centroids[cluster_indices]).mean()))

    def match_reference(
        self, reference: FloatMatrix, shifts: FloatMatrix, params: BatchCorrectionParams
    ) -> ClusterMatches:
        """Find the MNN pairs by cosine similarity after adding `shifts` to the points, and average them per cluster."""
        similarities = normalize_rows(self.points + shifts) @ normalize_rows(reference).T
        is_mutual = _mark_row_maxima(similarities, params)
        is_mutual &= _mark_row_maxima(np.ascontiguousarray(similarities.T), params).T
        rows, columns = np.nonzero(is_mutual)
        matched_clusters, groups = np.unique_inverse(self.cluster_indices[rows])
        n_groups = len(matched_clusters)

        def count_distinct(indices: IndexArray) -> IndexArray:
            return np.bincount(np.unique_values(indices * n_groups + groups) % n_groups)

        return ClusterMatches(
            cluster_indices=matched_clusters,
            batch_means=compute_group_means(self.points[rows], groups, n_groups).astype(float),
            displacements=compute_group_means(reference[columns] - self.points[rows], groups, n_groups).astype(float),
            sampling_variances=self.variance / np.minimum(count_distinct(rows), count_distinct(columns)),
        )

    def interpolate_values(self, points: FloatMatrix, cluster_indices: IndexArray, values: FloatMatrix) -> FloatMatrix:
        """Average the `values` of some clusters, weighted by each point's posterior under a Gaussian mixture."""
        distances = compute_squared_distances(points, self.centroids[cluster_indices])
        return softmax(-distances / (2 * self.variance + EPSILON)) @ values.astype(np.float32)


@dataclass(frozen=True, eq=False)
class BatchAligner:
    origin: FloatVector
    total_variance: float
    seed: int
    context: ComputeContext
    params: BatchCorrectionParams

    @classmethod
    def from_embedding(
        cls, embedding: FloatMatrix, seed: int, context: ComputeContext, params: BatchCorrectionParams
    ) -> Self:
        sample = subsample(embedding, params.moment_sample_size, seed)
        return cls(sample.mean(axis=0), float(sample.var(axis=0).sum()), seed, context, params)

    def align_batch(self, batch: FloatMatrix, reference: FloatMatrix) -> FloatMatrix:
        """Return `batch` without its supported effect against `reference`."""
        params = self.params
        if len(reference) < params.min_batch_size:
            return batch
        sample = subsample(batch, params.sample_size, self.seed) - self.origin
        clusters = BatchClusters.from_points(sample, self.seed, self.context, params.kmeans)
        reference = reference - self.origin
        axes = PrincipalAxes.from_points(reference)

        shifts = np.zeros_like(sample)
        for iteration in range(params.n_iterations):
            matches = clusters.match_reference(reference, shifts, params)
            effect = estimate_batch_effect(matches, axes, params.effect)
            shifts[:] = _estimate_matching_shift(effect, matches)
            if iteration == params.n_iterations - 2:  # earlier, local shifts would reinforce false pairs
                local_shifts = effect.shifts - effect.shared_shift
                shifts += clusters.interpolate_values(sample, matches.cluster_indices, local_shifts)

        support = compute_support(effect, matches, axes, self.total_variance, params.effect)
        if support == 0:
            return batch

        def shift_block(rows: slice) -> FloatMatrix:
            points = batch[rows] - self.origin
            return batch[rows] + clusters.interpolate_values(points, matches.cluster_indices, support * effect.shifts)

        return self.context.map_row_blocks(shift_block, len(batch))


def _estimate_matching_shift(effect: BatchEffect, matches: ClusterMatches) -> FloatVector:
    """Return the shift for the next MNN search. It is shrunk less if the clusters' displacements agree."""
    mean = effect.cluster_weights @ matches.displacements
    agreement = mean @ mean / (effect.cluster_weights @ compute_squared_norms(matches.displacements) + EPSILON)
    return interpolate(effect.shared_shift, mean, agreement**2)


def _mark_row_maxima(values: FloatMatrix, params: BatchCorrectionParams) -> BoolMask:
    """Mark the largest `neighbor_fraction` of each row."""
    count = max(params.min_neighbors, round(params.neighbor_fraction * values.shape[1]))
    return values >= np.partition(values, -count, axis=1)[:, -count, None]
