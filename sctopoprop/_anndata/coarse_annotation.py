"""Reads the annotation that `within` names, with its uncertainty if a tool of the package wrote it."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.results_reader import StoredAnnotation, find_annotation_key, prepend_categories
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.label_table import encode_labels
from sctopoprop._domain.result import Annotation, AnnotationResult, CellStatus
from sctopoprop._utils.arrays import get_row_maxima
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger


def read_coarse_annotation(adata: AnnData, column: str) -> Annotation:
    """Return the annotation in `obs[column]`. If no tool wrote the column, all its labels have the status `given`."""
    labels = read_groups(adata, column)
    if labels.categories.empty:
        raise InputError(f"obs[{column!r}], which `within` names, has only missing values.")
    if (key := find_annotation_key(adata, column)) is not None:
        try:
            return _convert_stored_annotation(StoredAnnotation(adata, key), labels)
        except InputError as error:
            logger.warning("The labels in obs[%r] are treated as given, with no uncertainty. %s", column, error)
    result = AnnotationResult.create_uninformative(adata.n_obs, len(labels.categories))
    return Annotation(result, labels.categories, labels, TypeHierarchy())


def _convert_stored_annotation(stored: StoredAnnotation, labels: pd.Categorical) -> Annotation:
    """Combine the stored scores with `labels`, which can have types that the user added after the run."""
    keys = stored.keys
    labels = prepend_categories(stored.resolve_labels(labels), stored.classes)
    is_unassigned = labels.codes < 0
    is_given = stored.is_manual & (labels.codes == encode_labels(stored.labels, labels.categories))
    given_labels = labels.copy()
    given_labels[~is_given & (labels.codes == stored.best_labels.codes)] = np.nan

    errors = 1 - get_row_maxima(stored.probabilities)
    if stored.has_column(keys.error_probability) and not stored.has_merged_classes:
        errors = stored.read_column(keys.error_probability).to_numpy()
    padding = ((0, 0), (0, len(labels.categories) - len(stored.classes)))
    result = AnnotationResult(
        probabilities=np.pad(stored.probabilities.astype(np.float32, copy=False), padding),
        prediction_sets=np.pad(stored.prediction_sets, padding),
        has_data=~stored.get_status_mask(CellStatus.NO_DATA),
        has_scores=stored.has_scores,
        error_probabilities=errors.astype(np.float32),
        novelty_scores=stored.read_column(keys.novelty).to_numpy(dtype=np.float32, copy=True),
        population_ids=np.where(is_unassigned, read_groups(stored.adata, keys.population).codes.astype(int), -1),
        is_low_quality=is_unassigned & stored.get_status_mask(CellStatus.LOW_QUALITY),
        is_doublet=stored.get_status_mask(CellStatus.DOUBLET),
        is_unassigned=is_unassigned,
    )
    is_confident = pd.array(stored.get_status_mask(CellStatus.CONFIDENT), dtype="boolean")
    return Annotation(result, labels.categories, given_labels, stored.hierarchy, is_confident)
