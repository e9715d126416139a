"""Metacells: small groups of similar reference cells of one class, whose profiles a model keeps for all genes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.kmeans import find_nearest_centroids, fit_kmeans
from sctopoprop._core.mapping.profiles import estimate_profiles, select_deviant_genes
from sctopoprop._utils.arrays import EPSILON, compute_squared_norms, normalize_scores, split_by_group, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import sum_entries
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

MAX_LEVEL = 255


@dataclass(frozen=True)
class MetacellParams:
    max_cells: Chosen[int] = 20_000
    min_count: Chosen[int] = 300  # of metacells, if there are enough cells
    count_per_class: Chosen[int] = 5
    max_stored_values: Chosen[int] = 12_000_000  # metacells times genes, which bounds the size of a model file
    min_size: Chosen[int] = 10  # unless the class is smaller
    min_pooled_size: Chosen[int] = 3  # a smaller class is pooled with its nearest cells, so no single cell is stored
    level_step: Chosen[float] = 0.08  # between the logs of consecutive stored fractions
    shallow_quantile: Chosen[float] = 0.02


@dataclass(frozen=True)
class ShrinkageParams:
    """The weights of the priors of a profile, in cells."""

    class_weight: Chosen[float] = 2.0  # of its class's profile, in a metacell's
    pooled_weight: Chosen[float] = 0.25  # of the pooled profile, in a class's
    uniform_fraction: Chosen[float] = 0.005  # of the pooled profile, which keeps every fraction positive


@dataclass(frozen=True, eq=False)
class ReferenceProfiles:
    """The profiles of the metacells and of the classes over some genes. They are positive, and sum to 1."""

    fractions: FloatMatrix
    class_fractions: FloatMatrix  # a class with no metacell has the pooled profile
    class_indices: IndexArray
    sizes: IndexArray
    shallow_depth: float  # a low quantile of the reference cells' molecules in these genes
    class_depths: FloatVector | None = None  # the median molecules per cell, if the tested cells share that scale

    @classmethod
    def from_fractions(
        cls,
        fractions: FloatMatrix,
        class_indices: IndexArray,
        sizes: IndexArray,
        n_classes: int,
        shallow_depth: float,
        params: ShrinkageParams = ShrinkageParams(),
    ) -> Self:
        """Shrink the observed profile of each metacell toward its class's, and that toward the pooled one."""
        sums = normalize_scores(fractions) * sizes[:, None].astype(np.float32)
        class_sums = np.eye(n_classes, dtype=np.float32)[class_indices].T @ sums
        pooled = class_sums.sum(axis=0) / sizes.sum(dtype=np.float32) + params.uniform_fraction / fractions.shape[1]
        class_fractions = normalize_scores(class_sums + params.pooled_weight * pooled)
        shrunk_fractions = normalize_scores(sums + params.class_weight * class_fractions[class_indices])
        return cls(shrunk_fractions, class_fractions, class_indices, sizes, shallow_depth)

    @cached_property
    def class_sizes(self) -> FloatVector:
        return np.bincount(self.class_indices, self.sizes, len(self.class_fractions)).astype(np.float32)

    @cached_property
    def class_priors(self) -> FloatVector:
        """Proportional to the square root of the class sizes, because a query can have another composition."""
        return np.sqrt(self.class_sizes) / np.sqrt(self.class_sizes).sum()

    @cached_property
    def metacell_priors(self) -> FloatVector:
        return self.distribute_weights(self.class_priors)

    @cached_property
    def pooled_fractions(self) -> FloatVector:
        return self.class_priors @ self.class_fractions

    @cached_property
    def class_indicators(self) -> FloatMatrix:
        return np.eye(len(self.class_fractions), dtype=np.float32)[self.class_indices]

    def distribute_weights(self, class_weights: FloatMatrix) -> FloatMatrix:
        """Divide the weight of each class, along the last axis, among its metacells in proportion to their sizes."""
        within_class_weights = (self.sizes / self.class_sizes[self.class_indices]).astype(np.float32)
        return class_weights[..., self.class_indices] * within_class_weights

    def select_deviant_genes(self, n_genes: int) -> IndexArray:
        return select_deviant_genes(self.fractions, self.metacell_priors, self.pooled_fractions, n_genes)

    def select_genes(self, gene_indices: IndexArray) -> ReferenceProfiles:
        retained_fractions = sum_rows(self.class_fractions[:, gene_indices])
        return replace(
            self,
            class_depths=None if self.class_depths is None else self.class_depths * retained_fractions,
            fractions=normalize_scores(self.fractions[:, gene_indices]),
            class_fractions=normalize_scores(self.class_fractions[:, gene_indices]),
            shallow_depth=self.shallow_depth * float(self.pooled_fractions[gene_indices].sum()),
        )


@dataclass(frozen=True, eq=False)
class Metacells:
    """A level `v` stands for the fraction `exp((v - MAX_LEVEL) * level_step)`, and the level 0 for none."""

    levels: NDArray[np.uint8]  # (n_metacells, n_genes)
    level_step: float
    class_indices: IndexArray
    sizes: IndexArray
    shallow_depth: float  # a low quantile of the molecules per cell

    def get_profiles(
        self, gene_indices: IndexArray, n_classes: int, params: ShrinkageParams = ShrinkageParams()
    ) -> ReferenceProfiles:
        """Return the profiles that cells would have if only these genes were measured."""
        level_fractions = np.exp((np.arange(MAX_LEVEL + 1, dtype=np.float32) - MAX_LEVEL) * np.float32(self.level_step))
        level_fractions[0] = 0
        fractions = level_fractions[self.levels[:, gene_indices]]
        retained_fraction = float(np.average(sum_rows(fractions), weights=self.sizes))
        shallow_depth = self.shallow_depth * retained_fraction
        return ReferenceProfiles.from_fractions(
            fractions, self.class_indices, self.sizes, n_classes, shallow_depth, params
        )


def fit_metacells(
    counts: CSRMatrix,
    coordinates: FloatMatrix,
    class_indices: IndexArray,
    seed: int,
    context: ComputeContext,
    params: MetacellParams = MetacellParams(),
) -> Metacells:
    """Partition each class by k-means, into a number of metacells that grows with the square root of its size."""
    classes = [cells for cells in split_by_group(class_indices, class_indices.max() + 1) if cells.size]
    metacell_counts = _allocate_metacells(np.array([len(cells) for cells in classes]), counts.shape[1], params)
    groups = [
        (class_indices[cells[0]], members)
        for cells, count in zip(classes, metacell_counts, strict=True)
        for members in _partition_class(coordinates, cells, int(count), seed, context, params)
    ]
    sizes = np.array([len(members) for _, members in groups])
    rows = np.concatenate([members for _, members in groups])
    fractions, _ = estimate_profiles(counts[rows], np.repeat(np.arange(len(groups)), sizes), len(groups))
    levels = np.clip(np.round(MAX_LEVEL + np.log(fractions + EPSILON) / params.level_step), 0, MAX_LEVEL)
    return Metacells(
        levels=levels.astype(np.uint8),
        level_step=params.level_step,
        class_indices=np.array([class_index for class_index, _ in groups]),
        sizes=sizes,
        shallow_depth=float(np.quantile(sum_entries(counts, counts.data), params.shallow_quantile)),
    )


def _allocate_metacells(class_sizes: IndexArray, n_genes: int, params: MetacellParams) -> IndexArray:
    """Return each class's number of metacells. The minimum of 1 per class overrides `max_stored_values`."""
    max_count = params.max_stored_values // n_genes
    total_count = min(max(params.min_count, params.count_per_class * len(class_sizes)), max_count)
    weights = np.sqrt(class_sizes)
    counts = np.round(total_count * weights / weights.sum()).astype(int)
    counts = np.maximum(np.minimum(counts, class_sizes // (2 * params.min_size)), 1)
    while counts.sum() > max(max_count, len(counts)):  # from rounding up
        counts[counts.argmax()] -= 1
    return counts


def _partition_class(
    coordinates: FloatMatrix, cells: IndexArray, count: int, seed: int, context: ComputeContext, params: MetacellParams
) -> list[IndexArray]:
    points = coordinates[cells]
    if len(cells) < params.min_pooled_size:
        distances = compute_squared_norms(coordinates - points.mean(axis=0))
        distances[cells] = -1
        return [np.argsort(distances, kind="stable")[: params.min_pooled_size]]
    if count < 2:
        return [cells]
    centroids = fit_kmeans(points, count, seed, context)
    sizes = np.bincount(find_nearest_centroids(points, centroids, context), minlength=len(centroids))
    centroids = centroids[sizes >= params.min_size]
    return [cells[rows] for rows in split_by_group(find_nearest_centroids(points, centroids, context), len(centroids))]
