"""Tests for doublets and low-quality cells, with the data set's clusters as the reference."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.mapping.cell_tests import CellTester, CellTestParams
from sctopoprop._core.mapping.doublets import find_doublets, find_specific_genes, fit_deconvolution
from sctopoprop._core.mapping.metacells import MetacellParams, ReferenceProfiles
from sctopoprop._core.novelty.cluster_tree import ClusterTree
from sctopoprop._utils.arrays import compute_group_means, split_by_group, subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero, replace_values, select_columns, sum_entries
from sctopoprop._utils.typing import BoolMask, CSRMatrix, IndexArray


@dataclass(frozen=True)
class ArtifactParams:
    n_groups: Chosen[int] = 24
    min_relative_depth: Chosen[float] = 0.25  # of a cell that enters the profiles, relative to the median cell
    min_specific_fraction: Chosen[float] = 0.02  # of the molecules, for two groups to be two classes
    max_tested_cells: Chosen[int] = 30  # per group
    min_doublet_fraction: Chosen[float] = 0.5  # of the tested cells, above which a group consists of doublets
    cells: CellTestParams = CellTestParams()


def fit_cell_tester(
    tree: ClusterTree, sample_counts: CSRMatrix, params: ArtifactParams = ArtifactParams()
) -> CellTester:
    """Fit reference profiles to groups of the tree, excluding shallow cells and groups of doublets."""
    depths = sum_entries(sample_counts, sample_counts.data)
    is_deep = depths >= params.min_relative_depth * np.median(depths)
    counts = sample_counts if is_deep.all() else sample_counts[is_deep]
    _, groups = np.unique(tree.cut_into_groups(params.n_groups)[tree.leaves.sample_codes[is_deep]], return_inverse=True)
    cell_fractions = replace_values(counts, counts.data / repeat_per_nonzero(counts, depths[is_deep]))
    fractions = compute_group_means(cell_fractions, groups, int(groups.max()) + 1)
    quantile = MetacellParams().shallow_quantile
    shallow_depth = float(np.quantile(depths[is_deep], quantile))

    def build_profiles(group_classes: IndexArray) -> ReferenceProfiles:
        """Each group is a metacell of its class, or is left out if that is -1."""
        kept = np.flatnonzero(group_classes >= 0)
        classes, class_indices = np.unique(group_classes[kept], return_inverse=True)
        profiles = ReferenceProfiles.from_fractions(
            fractions[kept], class_indices, np.bincount(groups)[kept], len(classes), shallow_depth
        )
        class_depths = [np.median(depths[is_deep][group_classes[groups] == index]) for index in classes]
        return replace(profiles, class_depths=np.array(class_depths))

    profiles = build_profiles(np.arange(len(fractions)))
    genes = profiles.select_deviant_genes(params.cells.n_genes)
    members = split_by_group(groups, len(fractions))
    group_counts = [select_columns(counts[subsample(cells, params.max_tested_cells, 0)], genes) for cells in members]
    group_classes = _classify_groups(profiles.select_genes(genes), group_counts, params)
    tester = CellTester.from_profiles(build_profiles(group_classes), len(tree.leaves.codes), params.cells)

    # A shallow cell that can be classified counts as a reference cell, so a shallow batch is not of low quality.
    is_uninformative = depths < params.cells.max_low_quality_depth
    is_uninformative[is_uninformative] = tester.find_uninformative_cells(sample_counts[is_uninformative])
    limit = params.cells.max_relative_low_quality_depth * np.quantile(depths[is_deep | ~is_uninformative], quantile)
    return replace(tester, low_quality_depth=min(tester.low_quality_depth, float(limit)))


def _classify_groups(profiles: ReferenceProfiles, group_counts: list[CSRMatrix], params: ArtifactParams) -> IndexArray:
    """Map each group to a larger one with the same genes, to -1 if it is doublets of larger ones, or else to itself.

    Groups with the same genes must be one class, or deconvolution would split a cell's mixture among them.
    """
    n_groups = len(group_counts)
    groups = np.arange(n_groups)
    is_specific = find_specific_genes(profiles, groups[:, None], groups)
    differences = np.einsum("ijk,ik->ij", is_specific, profiles.class_fractions)
    differences = differences + differences.T
    classes = np.full(n_groups, -1)
    for group in np.argsort(-profiles.sizes, kind="stable"):
        is_parent = classes == np.arange(n_groups)
        parent_differences = np.where(is_parent, differences[group], np.inf)
        if parent_differences.min() < params.min_specific_fraction:
            classes[group] = parent_differences.argmin()
        elif not _are_doublets(group_counts[group], replace(profiles, sizes=profiles.sizes * is_parent), params):
            classes[group] = group
    return classes


def _are_doublets(counts: CSRMatrix, parents: ReferenceProfiles, params: ArtifactParams) -> bool:
    if np.count_nonzero(parents.sizes) < 2:
        return False
    return bool(
        find_doublets(counts, counts @ fit_deconvolution(parents), parents).mean() > params.min_doublet_fraction
    )


def exempt_labeled_classes(is_artifact: BoolMask, labels: TrainingLabels, predicted_classes: IndexArray) -> BoolMask:
    """Clear the flag in each class that has it on most of its labels, such as a type with little RNA."""
    flagged_counts = np.bincount(labels.class_indices, is_artifact[labels.cell_indices], labels.n_classes)
    return is_artifact & (2 * flagged_counts <= labels.class_counts)[predicted_classes]
