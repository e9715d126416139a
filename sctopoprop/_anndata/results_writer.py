"""From an annotation to AnnData slots."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.colors import read_colors, select_colors
from sctopoprop._anndata.edits import find_edited_cells
from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.format_v1 import encode_excluded_labels
from sctopoprop._anndata.keys import ResultKeys, get_colors_key
from sctopoprop._anndata.term_columns import build_term_columns
from sctopoprop._anndata.transaction import SlotUpdates, WriteTransaction
from sctopoprop._core.uncertainty.error_control import ErrorControl
from sctopoprop._domain.colors import fill_missing_colors, format_hex_color
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.result import Annotation, CellStatus, LabelAudit, Prediction, Propagation
from sctopoprop._domain.unique_rows import find_unique_rows
from sctopoprop._utils.arrays import transpose_rows
from sctopoprop._utils.exceptions import emit_warning
from sctopoprop._utils.typing import BoolMask, IndexArray

MAX_DEFAULT_PROBABILITY_COLUMNS = 50
SET_SEPARATOR = " | "
STATUS_CATEGORIES = [status.value for status in CellStatus]
STATUS_CODES = {status: code for code, status in enumerate(CellStatus)}


def stage_prediction(updates: SlotUpdates, keys: ResultKeys, prediction: Prediction, prob_columns: bool | None) -> None:
    _stage_annotation(updates, keys, prediction.annotation, prediction.error_control, prob_columns)
    updates.obs[keys.is_reference_cell] = prediction.is_reference_cell
    if prediction.umap is not None:
        updates.obsm[keys.umap] = prediction.umap


def _compute_status_codes(annotation: Annotation) -> IndexArray:
    """Return the status of each cell. A predicted cell gets `CONFIDENT`, which `build_set_columns` then revises."""
    result = annotation.result
    masks = {
        CellStatus.GIVEN: annotation.given_labels.codes >= 0,
        CellStatus.NO_DATA: ~result.has_data,
        CellStatus.LOW_QUALITY: result.is_low_quality,
        CellStatus.UNKNOWN: result.is_unassigned,
        CellStatus.DOUBLET: result.is_doublet,
    }
    return np.select(
        list(masks.values()), [STATUS_CODES[status] for status in masks], STATUS_CODES[CellStatus.CONFIDENT]
    )


def _stage_annotation(
    updates: SlotUpdates,
    keys: ResultKeys,
    annotation: Annotation,
    error_control: ErrorControl,
    prob_columns: bool | None,
) -> None:
    """Add what `propagate` and `predict` have in common."""
    result = annotation.result
    status_codes = _compute_status_codes(annotation)
    updates.obsm[keys.probabilities] = result.probabilities
    updates.obsm[keys.prediction_sets] = result.prediction_sets
    updates.obs[keys.label] = annotation.labels
    updates.obs[keys.best] = annotation.best_labels
    updates.obs[keys.probability] = result.probabilities[np.arange(len(status_codes)), result.best_classes]
    updates.obs[keys.error_probability] = error_control.error_probabilities
    updates.obs[keys.novelty] = result.novelty_scores
    updates.obs[keys.population] = pd.Categorical.from_codes(result.population_ids, annotation.population_names)
    updates.obs |= build_set_columns(
        keys,
        result.prediction_sets,
        status_codes,
        annotation.labels,
        annotation.classes,
        annotation.hierarchy,
        error_control,
        annotation.is_confident,
    )
    if prob_columns or (prob_columns is None and len(annotation.classes) <= MAX_DEFAULT_PROBABILITY_COLUMNS):
        updates.obs |= dict(
            zip(keys.get_probability_columns(annotation.classes), transpose_rows(result.probabilities), strict=True)
        )


def stage_propagation(
    updates: SlotUpdates, keys: ResultKeys, propagation: Propagation, prob_columns: bool | None
) -> None:
    _stage_annotation(updates, keys, propagation.annotation, propagation.error_control, prob_columns)
    updates.obs[keys.training_labels] = propagation.training_labels
    stage_audit(updates, keys, propagation.audit)
    if propagation.pseudotime is not None:
        updates.obs[keys.pseudotime] = propagation.pseudotime
    if propagation.stability is not None:
        updates.obs[keys.stability] = propagation.stability
    if (details := propagation.details) is not None:
        if details.transition_matrix is not None:
            updates.obsp[keys.transitions] = details.transition_matrix
        if details.eigenpairs is not None:
            updates.obsm[keys.eigenvectors] = details.eigenpairs.vectors


def stage_audit(updates: SlotUpdates, keys: ResultKeys, audit: LabelAudit) -> None:
    updates.obs[keys.label_error] = audit.error_scores
    updates.obs[keys.alternative_type] = audit.alternative_types


def build_set_columns(
    keys: ResultKeys,
    prediction_sets: BoolMask,
    status_codes: IndexArray,
    labels: pd.Categorical,
    classes: pd.Index,
    hierarchy: TypeHierarchy,
    error_control: ErrorControl | None,
    inherited_confidence: pd.arrays.BooleanArray | None = None,
) -> dict[str, Any]:
    """Return the obs columns that depend on the sets, and those of terms. A confident cell has a set of one class."""
    unique_sets, set_codes = find_unique_rows(prediction_sets)
    sizes = unique_sets.sum(axis=1, dtype=np.int32)[set_codes]
    confident = STATUS_CODES[CellStatus.CONFIDENT]
    ambiguous = STATUS_CODES[CellStatus.AMBIGUOUS]
    is_predicted = (status_codes == confident) | (status_codes == ambiguous)
    is_confident = is_predicted & (sizes == 1)
    if inherited_confidence is not None:
        is_confident &= inherited_confidence.isna()
    if error_control is not None:
        is_confident = error_control.select_confident(is_confident)
    if inherited_confidence is not None:
        is_confident |= inherited_confidence.to_numpy(dtype=bool, na_value=False)
    status_codes = np.where(is_predicted, np.where(is_confident, confident, ambiguous), status_codes)
    columns = {
        keys.status: pd.Categorical.from_codes(status_codes, STATUS_CATEGORIES),
        keys.set_names: format_sets(unique_sets, classes).take(set_codes),
        keys.set_size: sizes,
    }
    uses_set = is_predicted | (status_codes == STATUS_CODES[CellStatus.DOUBLET])
    if hierarchy:
        set_ancestors = hierarchy.find_lowest_common_ancestors(classes, unique_sets)
        ancestor_names = pd.Categorical([None if name is None else str(name) for name in set_ancestors])
        ancestors = np.where(uses_set, ancestor_names.take(set_codes), None)
        label_names = np.asarray(pd.Series(labels).astype(str), dtype=object)
        is_given = status_codes == STATUS_CODES[CellStatus.GIVEN]
        columns[keys.common_ancestor] = pd.Categorical(np.where(is_given, label_names, ancestors))
    return columns | build_term_columns(keys, hierarchy.terms, labels, classes, prediction_sets, uses_set)


def format_sets(prediction_sets: BoolMask, classes: pd.Index) -> pd.Categorical:
    class_names = np.asarray(classes.astype(str), dtype=object)
    return pd.Categorical([SET_SEPARATOR.join(class_names[row]) for row in prediction_sets])


def commit_annotation(
    transaction: WriteTransaction, keys: ResultKeys, metadata: Mapping[str, Any], input_colors: Mapping[Any, Any]
) -> None:
    """Commit a staged annotation. The colors and any manual edits of the one that it replaces are preserved."""
    adata = transaction.adata
    labels = transaction.results.obs[keys.label]
    colors = get_type_colors({**input_colors, **read_colors(adata, [keys.label])}, labels.categories)
    if colors is not None:
        for column in (keys.label, keys.best):
            transaction.results.uns[get_colors_key(column)] = np.array(colors, dtype=object)
    transaction.check_collisions()
    if keys.label in adata.obs.columns:
        _stage_edited_labels(adata, transaction.unowned, keys, labels)
    columns = transaction.results.obs
    is_excluded = labels.notna() & columns[keys.best].isna()
    excluded_labels = pd.Series(labels[is_excluded], adata.obs_names[is_excluded])
    transaction.commit({**metadata, **encode_excluded_labels(excluded_labels)})


def get_type_colors(known_colors: Mapping[Any, Any], cell_types: pd.Index) -> list[str] | None:
    """Return a color for every type, or None if none of them has a known one."""
    colors = [_format_color(color) for color in select_colors(known_colors, cell_types)]
    return fill_missing_colors(colors) if any(colors) else None


def _format_color(color: Any) -> str | None:
    """Return a color as a string, or None. AnnData stores a list of colors only if all are strings."""
    if color is None or isinstance(color, str):
        return None if color is None else str(color)
    return format_hex_color(color)


def _stage_edited_labels(adata: AnnData, updates: SlotUpdates, keys: ResultKeys, new_labels: pd.Categorical) -> None:
    n_edited = np.count_nonzero(find_edited_cells(adata, keys, new_labels))
    if n_edited:
        name = next(name for name in keys.generate_edited_names() if name not in adata.obs.columns)
        updates.obs[name] = read_column(adata.obs, keys.label).array.copy()
        if get_colors_key(keys.label) in adata.uns:
            updates.uns[get_colors_key(name)] = copy(adata.uns[get_colors_key(keys.label)])
        emit_warning(f"obs[{keys.label!r}] was edited for {n_edited:,} cells, so it is copied to obs[{name!r}].")
