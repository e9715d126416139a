"""The marker genes of the reference's classes, and whether a cell has those of its class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._utils.arrays import EPSILON, MIN_LOGIT, split_by_group, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero, sum_entries
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class ClassMarkerParams:
    n_markers: Chosen[int] = 30
    max_marker_fraction: Chosen[float] = 0.2  # of the genes, for a small panel
    pseudo_fraction: Chosen[float] = 1e-3  # favors genes that are detected in a typical cell
    min_fold_change: Chosen[float] = 3.0  # a platform effect could hide a weaker marker
    baseline_quantile: Chosen[float] = 0.25  # over the classes, so that related classes can share a marker
    max_depth: Chosen[int] = 1000  # deeper cells are downsampled, because detection saturates
    max_observed_ratio: Chosen[int] = 2  # of a cell's observed to its expected markers
    n_depths: Chosen[int] = 20  # at which the expected numbers of detected genes are tabulated
    # The score of a class with no markers.
    prior_score: Chosen[float] = 0.5
    # The weight of that prior, in markers per cell. Averaging over cells removes only the sampling part.
    platform_prior_weight: Chosen[float] = 0.5
    sampling_prior_weight: Chosen[float] = 1.5


def find_class_markers(
    profiles: ReferenceProfiles, params: ClassMarkerParams = ClassMarkerParams()
) -> tuple[list[IndexArray], FloatVector]:
    """Return each class's markers by descending fold change, and each gene's fraction where it is no marker."""
    fractions = profiles.class_fractions
    baseline = np.quantile(fractions[profiles.class_sizes > 0], params.baseline_quantile, axis=0, method="lower")
    n_markers = max(1, min(params.n_markers, int(params.max_marker_fraction * fractions.shape[1])))
    markers = []
    for class_fractions in fractions:
        genes = np.flatnonzero(class_fractions > params.min_fold_change * baseline)
        fold_changes = (class_fractions[genes] + params.pseudo_fraction) / (baseline[genes] + params.pseudo_fraction)
        markers.append(genes[np.argsort(-fold_changes, kind="stable")[:n_markers]])
    return markers, baseline


@dataclass(frozen=True, eq=False)
class MarkerCounter:
    """Counts detected markers instead of molecules, which gives each marker the same weight.

    The tables hold the expected numbers of detected genes, for each class and each of several depths.
    """

    is_marker: BoolMask  # (n_classes, n_genes)
    gene_table: FloatMatrix  # of all genes
    marker_table: FloatMatrix
    baseline_table: FloatMatrix  # of the markers, in a cell of another class or with shuffled genes
    params: ClassMarkerParams

    @classmethod
    def from_profiles(cls, profiles: ReferenceProfiles, params: ClassMarkerParams = ClassMarkerParams()) -> Self:
        markers, baseline = find_class_markers(profiles, params)
        is_marker = np.zeros(profiles.class_fractions.shape, bool)
        for class_index, genes in enumerate(markers):
            is_marker[class_index, genes] = True
        depths = np.geomspace(1, params.max_depth, params.n_depths, dtype=np.float32)

        gene_table = np.empty((len(is_marker), len(depths)), np.float32)
        marker_table = np.empty_like(gene_table)
        for column, depth in enumerate(depths):
            detections = 1 - np.exp(-depth * profiles.class_fractions)
            gene_table[:, column] = sum_rows(detections)
            marker_table[:, column] = sum_rows(detections * is_marker)
        baseline_table = is_marker @ -np.expm1(-np.outer(baseline, depths))
        baseline_table = np.maximum(baseline_table, gene_table * is_marker.mean(axis=1, keepdims=True))
        return cls(is_marker, gene_table, marker_table, baseline_table, params)

    def count_markers(self, counts: CSRMatrix, class_indices: IndexArray) -> FloatMatrix:
        """Return the observed and the expected number of each cell's markers above their baseline.

        The expectation is for the cell's number of detected genes instead of its depth, to allow for overdispersion.
        """
        retention = np.minimum(self.params.max_depth / np.maximum(sum_entries(counts, counts.data), 1), 1)
        log_losses = np.log(np.maximum(1 - retention, EPSILON))
        detections = 1 - np.exp(np.maximum(repeat_per_nonzero(counts, log_losses) * counts.data, MIN_LOGIT))
        gene_counts = sum_entries(counts, detections)
        expected = np.empty_like(gene_counts)
        baseline = np.empty_like(gene_counts)
        for index, cells in enumerate(split_by_group(class_indices, len(self.is_marker))):
            expected[cells] = np.interp(gene_counts[cells], self.gene_table[index], self.marker_table[index])
            baseline[cells] = np.interp(gene_counts[cells], self.gene_table[index], self.baseline_table[index])
        is_marker = self.is_marker.take(repeat_per_nonzero(counts, class_indices * counts.shape[1]) + counts.indices)
        expected = np.maximum(expected - baseline, 0)
        observed = sum_entries(counts, detections * is_marker) - baseline
        return np.column_stack([np.clip(observed, -expected, self.params.max_observed_ratio * expected), expected])


def score_pooled_markers(marker_counts: FloatMatrix) -> float:
    """Return the marker score of all cells together."""
    return float(score_markers(marker_counts.mean(axis=0, dtype=float), len(marker_counts)))


def score_markers(
    marker_counts: FloatMatrix, n_cells: IndexArray | int = 1, params: ClassMarkerParams = ClassMarkerParams()
) -> FloatVector:
    """Return 1 for as many markers as expected, and 0 for their baseline. The counts are means over `n_cells`."""
    prior_weight = params.platform_prior_weight + params.sampling_prior_weight / n_cells
    observed = np.maximum(marker_counts[..., 0], 0)
    return (observed + params.prior_score * prior_weight) / (marker_counts[..., 1] + prior_weight)
