"""Detects changes that the user made to a stored label column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.format_v1 import decode_excluded_labels, get_run_metadata
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._domain.result import PREDICTED_STATUSES, CellStatus
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, IndexArray


@dataclass(frozen=True)
class RenameDetectionParams:
    max_split_fraction: Chosen[float] = 0.1  # of the cells of a renamed class that can have other new names


def find_edited_cells(adata: AnnData, keys: ResultKeys, fallback_labels: pd.Categorical) -> BoolMask:
    """Mark the cells whose label differs from what the other result columns imply.

    That needs no metadata, so it also works after subsetting and concatenation. The label of an excluded cell is in no
    other column: it is compared with the metadata or, failing that, with `fallback_labels`.
    """
    current = pd.Categorical(read_column(adata.obs, keys.label))
    current_names = current.categories.astype(str)

    def encode_current(labels: pd.Categorical) -> IndexArray:
        """Return codes of `current`, and a code beyond those for a name that it lacks."""
        lookup = {name: code for code, name in enumerate(current_names)}
        return remap_codes(
            labels.codes, [lookup.get(name, len(current_names)) for name in labels.categories.astype(str)]
        )

    expected = encode_current(fallback_labels)
    if keys.status in adata.obs.columns and keys.best in adata.obs.columns:
        status = read_column(adata.obs, keys.status)
        best = encode_current(pd.Categorical(read_column(adata.obs, keys.best)))
        is_given = status.isin([CellStatus.GIVEN.value]).to_numpy()
        is_assigned = is_given | status.isin([name.value for name in PREDICTED_STATUSES]).to_numpy()
        implied = np.where(is_assigned, best, -1)
        if keys.training_labels in adata.obs.columns:
            training_codes = encode_current(pd.Categorical(read_column(adata.obs, keys.training_labels)))
            implied = np.where(is_given & (training_codes >= 0), training_codes, implied)
        recorded_labels = decode_excluded_labels(get_run_metadata(adata, keys.label))
        if recorded_labels:
            recorded_codes = encode_current(pd.Categorical(adata.obs_names.map(recorded_labels)))
            expected = np.where(recorded_codes >= 0, recorded_codes, expected)
        expected = np.where(is_given & (implied < 0), expected, implied)
    return current.codes != expected


def infer_renamed_classes(
    classes: pd.Index,
    original_codes: IndexArray,
    labels: pd.Categorical,
    best: pd.Categorical,
    params: RenameDetectionParams = RenameDetectionParams(),
) -> list[object]:
    """Return the present name of each class, after `rename_categories` or a merge of categories of the label column.

    `original_codes` holds the class that each cell was assigned, or -1. A class is renamed if most of its cells have
    one other label, and its own name is gone or has passed to another class. A class that was split into new
    types is not renamed, because its probability belongs to none of them.
    """
    names = list(classes)
    is_counted = (original_codes >= 0) & (labels.codes >= 0)
    n_labels = len(labels.categories)
    pair_codes = original_codes[is_counted].astype(int) * n_labels + labels.codes[is_counted]
    counts = np.bincount(pair_codes, minlength=len(classes) * n_labels).reshape(len(classes), n_labels)
    targets = {}
    for index, name in enumerate(classes):
        if counts[index].any() and 2 * counts[index].max() > counts[index].sum():
            targets[index] = labels.categories[counts[index].argmax()]
        elif n_labels == len(best.categories) and name in best.categories:  # no cells, but renaming keeps the order
            candidate = labels.categories[best.categories.get_loc(name)]
            if candidate not in best.categories:
                targets[index] = candidate
    present_names = set(labels.categories.astype(str))
    target_names = {str(target) for index, target in targets.items() if str(target) != str(classes[index])}
    is_new_name = ~labels.categories.astype(str).isin([*classes.astype(str), *target_names])
    is_split = counts[:, is_new_name].sum(axis=1) > params.max_split_fraction * counts.sum(axis=1)
    for index, target in targets.items():
        name = str(classes[index])
        if not is_split[index] and str(target) != name and (name not in present_names or name in target_names):
            names[index] = target
    return names
