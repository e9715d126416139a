"""The option `within`: splits the cells by an earlier annotation, and merges the results of the parts."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.label_table import LabelTable, encode_labels, get_type_indices
from sctopoprop._domain.result import Annotation
from sctopoprop._pipeline.annotation import AnnotationFit
from sctopoprop._pipeline.refinement import SplitType, refine_annotation
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask, IndexArray

MIN_PARTITION_SIZE = 2  # for a graph
MAX_LISTED_TYPES = 20


@dataclass(frozen=True, eq=False)
class Partition:
    """Cells that are processed together: all selected ones, or those of one parent type."""

    cell_mask: BoolMask
    parent_type: Any = None


def split_partitions(dataset: CellDataset, labels: LabelTable) -> list[Partition]:
    """Return the parent types that contain a finer label, or without `within` all selected cells."""
    if dataset.covariates.parent_types is None:
        return [Partition(dataset.cell_mask)]
    codes = find_refined_codes(dataset, labels)
    if not len(codes):
        raise InputError("No type of the column `within` contains a finer label, so there is nothing to split.")
    return [get_partition(dataset, code) for code in codes]


def find_refined_codes(dataset: CellDataset, labels: LabelTable) -> IndexArray:
    """Return the codes of the parent types that contain a finer label."""
    parents = dataset.covariates.parent_types
    assert parents is not None
    is_finer = labels.is_labeled & (encode_labels(labels.cell_types, parents.categories) != parents.codes)
    return np.unique(parents.codes[dataset.cell_mask & (parents.codes >= 0) & is_finer])


def select_split_codes(dataset: CellDataset, labels: LabelTable, split_types: Collection[Any] | None) -> IndexArray:
    """Return the codes of the parent types that the user is splitting, as stated or else as the inputs imply."""
    parents = dataset.covariates.parent_types
    assert parents is not None
    sizes = np.bincount(parents.codes[dataset.cell_mask & (parents.codes >= 0)], minlength=1)
    available_codes = np.flatnonzero(sizes >= MIN_PARTITION_SIZE)
    names = parents.categories[available_codes]
    if not len(names):
        raise InputError(f"No type of the column `within` has at least {MIN_PARTITION_SIZE} selected cells.")
    if split_types is not None:
        indices = get_type_indices(split_types, names)
        if not len(indices) or indices.min() < 0:
            invalid_names = [name for name, index in zip(split_types, indices, strict=True) if index < 0]
            raise InputError(
                f"`split_types` must name types of `within` with at least {MIN_PARTITION_SIZE} selected cells, got "
                f"{format_examples(invalid_names)}. These types are {format_examples(names, MAX_LISTED_TYPES)}."
            )
        return np.unique(available_codes[indices])
    if len(refined_codes := find_refined_codes(dataset, labels)):
        return refined_codes
    has_subtypes = labels.hierarchy.get_descendant_mask(names, list(labels.hierarchy.parents)).any(axis=1)
    if has_subtypes.any():
        return available_codes[has_subtypes]
    if len(names) > 1:
        logger.warning(
            "No type of `within` has a finer label, so the suggestions are from all %d. Select some in `split_types`.",
            len(names),
        )
    return available_codes


def get_partition(dataset: CellDataset, parent_code: int) -> Partition:
    parents = dataset.covariates.parent_types
    assert parents is not None
    return Partition(dataset.cell_mask & (parents.codes == parent_code), parents.categories[parent_code])


def merge_partitions(labels: LabelTable, fits: list[AnnotationFit], coarse: Annotation | None) -> Annotation:
    """Return one annotation of all cells. `coarse` is the one that `within` names."""
    given_labels = labels.cell_types.copy()
    given_labels[~labels.is_manual] = np.nan
    for fit in fits:  # a coarse label is replaced by a subtype
        given_labels[fit.setup.features.subset.indices[fit.setup.prepared.coarse_label_indices]] = np.nan
    if coarse is None:
        (fit,) = fits
        result = fit.result.expand_rows(fit.setup.features.subset, fit.setup.features.context)
        return Annotation(result, fit.setup.prepared.classes, given_labels, labels.hierarchy)
    splits = [SplitType(fit.setup.features.subset.indices, fit.setup.prepared.classes, fit.result) for fit in fits]
    return refine_annotation(coarse, splits, given_labels, labels.hierarchy)
