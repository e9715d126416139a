"""From the label table of a data set to the training labels of one set of cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.protocol import Classifier
from sctopoprop._domain.dataset import CellSubset
from sctopoprop._domain.label_table import LabelTable, get_type_indices
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask, IndexArray


@dataclass(frozen=True, eq=False)
class PreparedLabels:
    """The classes are the labeled types that have no labeled subtype. Indices are positions in the subset."""

    classes: pd.Index
    fine_labels: TrainingLabels
    coarse_label_indices: IndexArray
    candidate_class_mask: BoolMask  # for each coarse label, its subtypes
    excluded_types: pd.Index
    is_undescribed: BoolMask | None

    def resolve_coarse_labels(self, classifier: Classifier) -> TrainingLabels:
        """Return the fine labels, and a weak label of its highest-scoring subtype for each coarse one."""
        fine = self.fine_labels
        if not self.coarse_label_indices.size:
            return fine
        scores = classifier.fit(fine).decision_function(self.coarse_label_indices)
        subtypes = np.where(self.candidate_class_mask, scores, -np.inf).argmax(axis=1)
        labels = replace(
            fine,
            cell_indices=np.r_[fine.cell_indices, self.coarse_label_indices],
            class_indices=np.r_[fine.class_indices, subtypes],
            is_manual=np.r_[fine.is_manual, np.zeros(len(subtypes), bool)],
        )
        return labels[labels.cell_indices.argsort()]


def prepare_training_labels(table: LabelTable, subset: CellSubset, parent_type: Any = None) -> PreparedLabels:
    """Select the labels of a subset. `parent_type`, if all its cells have one, is an ancestor of the other types."""
    type_names = table.cell_types.categories
    codes = table.cell_types.codes[subset.indices].astype(int)
    used_codes = np.unique(codes[codes >= 0])
    if not used_codes.size:
        raise InputError("Every labelled cell is excluded by `mask_obs` or has no counts.")

    descendant_mask = table.hierarchy.get_descendant_mask(type_names, type_names[used_codes])
    excluded_codes = np.empty(0, int)
    if parent_type is None:
        excluded_codes = np.setdiff1d(table.cell_types.codes[table.is_manual], used_codes)
    elif (parent_code := get_type_indices([parent_type], type_names)[0]) >= 0:
        descendant_mask[parent_code] |= used_codes != parent_code
    is_class = ~descendant_mask[used_codes].any(axis=1)

    class_by_code = np.full(len(type_names), -1)
    class_by_code[used_codes[is_class]] = np.arange(is_class.sum())
    class_indices = remap_codes(codes, class_by_code)
    coarse_label_indices = np.flatnonzero((codes >= 0) & (class_indices < 0))
    classes = type_names[used_codes[is_class]]
    fine_labels = TrainingLabels.from_codes(class_indices, len(classes), table.is_manual[subset.indices])
    return PreparedLabels(
        classes=classes,
        fine_labels=replace(fine_labels, sibling_codes=table.hierarchy.get_sibling_codes(classes)),
        coarse_label_indices=coarse_label_indices,
        candidate_class_mask=descendant_mask[:, is_class][codes[coarse_label_indices]],
        excluded_types=type_names[excluded_codes],
        is_undescribed=None if table.is_undescribed is None else subset.select_rows(table.is_undescribed),
    )
