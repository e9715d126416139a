"""Combines a coarse annotation with the subtypes of some of its types: P(subtype) = P(type) P(subtype | type)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.label_table import encode_labels, get_type_indices, merge_labels
from sctopoprop._domain.result import Annotation, AnnotationResult
from sctopoprop._utils.arrays import encode_one_hot, get_row_maxima, remap_codes, sum_rows
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray

TIE_BREAKING_FACTOR = 1.001


@dataclass(frozen=True, eq=False)
class SplitType:
    """The annotation of the cells of one coarse type, conditional on that type."""

    cell_indices: IndexArray
    classes: pd.Index
    result: AnnotationResult


def refine_annotation(
    coarse: Annotation, splits: list[SplitType], given_labels: pd.Categorical, hierarchy: TypeHierarchy
) -> Annotation:
    """`given_labels` are the manual labels of the fine level. A cell outside `splits` keeps its coarse result."""
    is_split = np.zeros(len(given_labels), bool)
    for split in splits:
        is_split[split.cell_indices] = True
    kept_types = _find_kept_types(coarse, is_split)
    inherited_labels = coarse.given_labels.copy()
    inherited_labels[is_split] = np.nan
    given_labels = merge_labels(given_labels, inherited_labels.set_categories(kept_types))
    names = [*kept_types, *given_labels.remove_unused_categories().categories]
    names += [name for split in splits for name in split.classes]
    classes = given_labels.categories[np.unique(get_type_indices(names, given_labels.categories))]

    result = _combine_levels(coarse, splits, is_split, classes)
    given_classes = encode_labels(given_labels, classes)
    is_contradicted = (given_classes != result.best_classes) | ~result.has_scores
    result = _fix_classes(result, np.where(is_contradicted & ~is_split, given_classes, -1))
    population_ids = pd.Categorical(np.where(result.population_ids >= 0, result.population_ids, np.nan)).codes
    result = replace(result, population_ids=population_ids.astype(int))  # without gaps

    is_confident = None
    if coarse.is_confident is not None:
        is_confident = coarse.is_confident.copy()
        is_confident[is_split & (is_confident | (coarse.given_labels.codes >= 0))] = pd.NA
    return Annotation(result, classes, given_labels, hierarchy, is_confident)


def _find_kept_types(coarse: Annotation, is_split: BoolMask) -> pd.Index:
    """A split type stays a class only if it has cells that are masked out or have no data."""
    codes = coarse.labels.codes
    is_kept = coarse.result.probabilities[coarse.result.has_scores].any(axis=0)
    is_kept[codes[is_split]] = False
    is_kept[codes[~is_split & (codes >= 0)]] = True
    return coarse.classes[is_kept]


def _fix_classes(result: AnnotationResult, class_indices: IndexArray) -> AnnotationResult:
    """Give probability 1 to each cell's class, unless it is -1."""
    rows = np.flatnonzero(class_indices >= 0)
    n_classes = result.probabilities.shape[1]
    return result.restrict_to_candidate_classes(rows, encode_one_hot(class_indices[rows], n_classes) > 0)


def _combine_levels(
    coarse: Annotation, splits: list[SplitType], is_split: BoolMask, classes: pd.Index
) -> AnnotationResult:
    coarse_codes = coarse.labels.codes
    coarse_result = _fix_classes(coarse.result, np.where(is_split, coarse.given_labels.codes, -1))
    columns = get_type_indices(coarse.classes, classes)
    parts = [(split.cell_indices, get_type_indices(split.classes, classes), split.result) for split in splits]

    # Conditional on its own coarse type, a cell that is not split has that type.
    coarse_class_mask = encode_one_hot(remap_codes(coarse_codes, columns), len(classes))
    fine_result = replace(
        coarse_result, probabilities=coarse_class_mask, prediction_sets=coarse_class_mask > 0
    ).insert_parts(parts)
    # Conditional on another type that is split, it has the mean probabilities of that type's cells.
    subtype_fractions = encode_one_hot(columns, len(classes))
    for rows, subtype_columns, part in parts:
        subtype_fractions[coarse_codes[rows[0]]] = 0
        subtype_fractions[coarse_codes[rows[0]], subtype_columns] = part.probabilities.mean(axis=0, dtype=float)

    is_coarse_type = coarse_codes[:, None] == np.arange(len(coarse.classes))
    probabilities = (coarse_result.probabilities * ~is_coarse_type) @ subtype_fractions
    probabilities += sum_rows(coarse_result.probabilities * is_coarse_type)[:, None] * fine_result.probabilities
    _keep_most_probable(probabilities, np.where(coarse_codes >= 0, fine_result.best_classes, -1))
    prediction_sets = fine_result.prediction_sets | (
        (coarse_result.prediction_sets & ~is_coarse_type) @ subtype_fractions > 0
    )
    prediction_sets[np.arange(len(probabilities)), probabilities.argmax(axis=1)] = True
    probabilities[~fine_result.has_scores] = 1 / len(classes)
    prediction_sets[~fine_result.has_scores] = True

    fine_errors = np.where(is_split, fine_result.error_probabilities, 0)
    return replace(
        fine_result,
        probabilities=probabilities,
        prediction_sets=prediction_sets,
        error_probabilities=coarse_result.error_probabilities + (1 - coarse_result.error_probabilities) * fine_errors,
        is_doublet=coarse_result.is_doublet | fine_result.is_doublet,
    )


def _keep_most_probable(probabilities: FloatMatrix, class_indices: IndexArray) -> None:
    """Raise each cell's class to the maximum of its row, in place, unless it is -1.

    Otherwise a cell could change its coarse type only because that type's probability is divided among subtypes.
    """
    rows = np.flatnonzero((class_indices >= 0) & (class_indices != probabilities.argmax(axis=1)))
    probabilities[rows, class_indices[rows]] = TIE_BREAKING_FACTOR * get_row_maxima(probabilities[rows])
    probabilities[rows] /= sum_rows(probabilities[rows])[:, None]
