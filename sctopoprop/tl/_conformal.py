"""Split-conformal calibration of a stored annotation."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.format_v1 import PREDICT_TOOL, encode_calibration
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.labels import read_cell_labels
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._anndata.results_writer import STATUS_CATEGORIES, build_set_columns
from sctopoprop._anndata.transaction import SlotUpdates
from sctopoprop._backend.context import create_context
from sctopoprop._core.uncertainty.prediction_sets import fit_split_conformal, get_min_calibration_size
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.label_table import LabelsLike, LabelTable, encode_labels
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._domain.result import CalibrationKind
from sctopoprop._session.mapping import map_query
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask, IndexArray
from sctopoprop._utils.validation import check_interval
from sctopoprop.tl._model import Model, get_reference_model


@document_parameters
def conformal(
    adata: AnnData,
    calibration: LabelsLike,
    *,
    coverage: float = 0.9,
    per_class: bool = False,
    model: Model | None = None,
    unlabelled: Collection[object] = UNLABELLED,
    key: str = DEFAULT_KEY,
) -> Model | None:
    """Replace the estimated prediction sets by split-conformal ones, whose marginal coverage is guaranteed.

    Parameters
    ----------
    adata
        Data annotated by :func:`propagate` or :func:`predict`.
    calibration
        The true types of randomly drawn cells that were not used for training, in any form that `labels` has.
    per_class
        Guarantee the coverage for each cell type (class-conditional). The cells can then be drawn per type.
    model
        The model that labelled `adata`, to apply this calibration to later queries. That holds only for independent
        scores, so an adapted annotation is first replaced by that of `adapt=False`.

    Returns
    -------
    A calibrated copy of `model`, if one is given. In `adata`, it rewrites `obsm["stp_sets"]`, `obs["stp_set"]`,
    `obs["stp_set_size"]`, `obs["stp_status"]` and `uns["stp"]["calibration"]`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:100])
    >>> stp.tl.conformal(adata, adata.obs["cell_type"][100:200])
    >>> adata.uns["stp"]["calibration"]["kind"]
    'split conformal'
    """
    check_interval("coverage", coverage, 0, 1, closed="neither")
    stored = StoredAnnotation(adata, key)
    true_labels = LabelTable.from_manual(read_cell_labels(adata, calibration, unlabelled))
    true_labels.require_labels()
    _check_held_out(stored, true_labels.is_labeled)
    reference = None if model is None else get_reference_model(model)
    if reference is not None:
        _check_model(stored, reference)
    cells, class_indices = _select_calibration_cells(true_labels.cell_types, stored)
    if reference is not None and stored.metadata["params"].get("adapt", True):
        stored = _predict_independently(stored, reference)
    counts = np.bincount(class_indices, minlength=len(stored.classes)) if per_class else np.array([len(cells)])
    if n_missing := np.maximum(get_min_calibration_size(coverage) - counts, 0).sum():
        logger.warning("coverage=%g requires %d more calibration cells, so the sets are enlarged.", coverage, n_missing)

    temperature = stored.metadata.get("calibration", {}).get("temperature")
    fitted = fit_split_conformal(stored.probabilities[cells], class_indices, temperature, per_class)
    kind = CalibrationKind.SPLIT_CONFORMAL_PER_CLASS if per_class else CalibrationKind.SPLIT_CONFORMAL
    prediction_sets = fitted.predict_sets(stored.probabilities, coverage)
    prediction_sets[~stored.has_scores] = True
    _write_sets(stored, prediction_sets, encode_calibration(temperature, coverage, kind))
    if reference is None:
        return None
    fitted = replace(fitted, temperature=reference.calibration.temperature)
    return Model(replace(reference, calibration=fitted, coverage=float(coverage), calibration_kind=kind.value))


def _check_held_out(stored: StoredAnnotation, calibration_mask: BoolMask) -> None:
    keys = stored.keys
    is_prediction = stored.metadata["tool"] == PREDICT_TOOL
    column = keys.is_reference_cell if is_prediction else keys.training_labels
    if not stored.has_column(column):
        raise InputError(
            f"obs[{column!r}], which marks the training cells, is missing. Run `tl.propagate` or `tl.predict` again."
        )
    values = stored.read_column(column)
    is_training_cell = values.isin([True]) if is_prediction else values.notna()
    names = stored.adata.obs_names[calibration_mask & is_training_cell.to_numpy()]
    if len(names):
        raise InputError(
            f"{len(names)} cells in `calibration` were used for training ({format_examples(names)}). "
            "Split-conformal calibration requires held-out cells."
        )


def _check_model(stored: StoredAnnotation, model: ReferenceModel) -> None:
    if stored.metadata.get("model") != model.digest or "cell_types" in stored.metadata["params"]:
        raise InputError("To calibrate a model, first label the data with it, by `tl.predict` without `cell_types`.")
    if stored.has_merged_classes:
        raise InputError("Cell types were merged after `tl.predict`, so the calibration would not apply to `model`.")


def _predict_independently(stored: StoredAnnotation, model: ReferenceModel) -> StoredAnnotation:
    """The scores of one adapted query are not exchangeable with those of another."""
    logger.warning("A model is calibrated on independent scores, so the cells are labelled again with adapt=False.")
    params = stored.metadata["params"]
    options = {name: params[name] for name in ("max_error", "find_unknown") if name in params}
    map_query(
        stored.adata,
        model,
        stored.config.with_options(batch_key=None, **options),
        adapt=False,
        cell_types=None,
        prob_columns=stored.has_column(stored.keys.get_probability_columns(stored.stored_classes)[0]),
        key=stored.keys.label,
        context=create_context(),
    )
    return StoredAnnotation(stored.adata, stored.keys.label)


def _select_calibration_cells(true_types: pd.Categorical, stored: StoredAnnotation) -> tuple[IndexArray, IndexArray]:
    """Return the cells whose true type is a class, under its present or its stored name, and that class."""
    class_indices = encode_labels(stored.resolve_labels(true_types), stored.classes)
    cells = np.flatnonzero(class_indices >= 0)
    other_types = true_types[(true_types.codes >= 0) & (class_indices < 0)].unique()
    if not cells.size:
        raise InputError(
            f"No calibration cell is of a labelled type. They are {format_examples(other_types)}, "
            f"not {format_examples(stored.classes)}."
        )
    if len(other_types):
        emit_warning(
            f"No set can contain {format_examples(other_types)}, so those calibration cells are excluded. "
            "The guarantee applies to the other types."
        )
    return cells, class_indices[cells]


def _write_sets(stored: StoredAnnotation, prediction_sets: BoolMask, calibration: dict[str, Any]) -> None:
    keys = stored.keys
    status_codes = read_groups(stored.adata, keys.status).set_categories(STATUS_CATEGORIES).codes
    SlotUpdates(
        obs=build_set_columns(
            keys, prediction_sets, status_codes, stored.labels, stored.classes, stored.hierarchy, stored.error_control
        ),
        obsm={keys.prediction_sets: prediction_sets.take(stored.class_by_stored_column, axis=1)},
        uns={keys.label: {**stored.metadata, "calibration": calibration}},
    ).apply(stored.adata)
