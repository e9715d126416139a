"""The results that the pipeline hands to the writers. None is modified in place."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.uncertainty.error_control import ErrorControl
from sctopoprop._core.uncertainty.prediction_sets import Calibration
from sctopoprop._domain.dataset import CellSubset
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.label_table import get_type_indices
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.exceptions import emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray


class CellStatus(StrEnum):
    """The values and their order are part of the stored format."""

    GIVEN = "given"
    CONFIDENT = "confident"
    AMBIGUOUS = "ambiguous"
    UNKNOWN = "unknown"
    NO_DATA = "no data"
    LOW_QUALITY = "low quality"
    DOUBLET = "doublet"


# The statuses of a cell whose label is its most probable type.
PREDICTED_STATUSES = (CellStatus.CONFIDENT, CellStatus.AMBIGUOUS, CellStatus.DOUBLET)


class CalibrationKind(StrEnum):
    """How the prediction sets were calibrated. The values are part of the stored format."""

    ESTIMATE = "estimate"
    SPLIT_CONFORMAL = "split conformal"
    SPLIT_CONFORMAL_PER_CLASS = "split conformal per type"


@dataclass(frozen=True, eq=False)
class AnnotationResult:
    """One row per cell, and one column per class."""

    probabilities: FloatMatrix
    prediction_sets: BoolMask
    has_data: BoolMask
    has_scores: BoolMask  # False if no label was propagated to the cell
    error_probabilities: FloatVector  # that the most probable class is wrong
    novelty_scores: FloatVector
    population_ids: IndexArray  # -1: in no unknown population
    is_low_quality: BoolMask  # implies `is_unassigned`
    is_doublet: BoolMask
    is_unassigned: BoolMask

    @classmethod
    def create_uninformative(cls, n_cells: int, n_classes: int) -> Self:
        return cls(
            probabilities=np.full((n_cells, n_classes), 1 / n_classes, np.float32),
            prediction_sets=np.ones((n_cells, n_classes), bool),
            has_data=np.zeros(n_cells, bool),
            has_scores=np.zeros(n_cells, bool),
            error_probabilities=np.ones(n_cells, np.float32),
            novelty_scores=np.zeros(n_cells, np.float32),
            population_ids=np.full(n_cells, -1),
            is_low_quality=np.zeros(n_cells, bool),
            is_doublet=np.zeros(n_cells, bool),
            is_unassigned=np.ones(n_cells, bool),
        )

    @cached_property
    def best_classes(self) -> IndexArray:
        return self.probabilities.argmax(axis=1)

    def copy(self) -> AnnotationResult:
        return replace(self, **{field.name: getattr(self, field.name).copy() for field in fields(self)})

    def insert_parts(self, parts: list[tuple[IndexArray, IndexArray, AnnotationResult]]) -> AnnotationResult:
        """Return a copy in which each part replaces its rows. Its classes are the given columns."""
        merged = self.copy()
        for rows, columns, part in parts:
            first_id = merged.population_ids.max() + 1
            for field in fields(self):
                values = getattr(merged, field.name)
                if values.ndim == 1 or np.array_equal(columns, np.arange(values.shape[1])):
                    values[rows] = getattr(part, field.name)
                else:
                    values[rows] = 0
                    values[np.ix_(rows, columns)] = getattr(part, field.name)
            merged.population_ids[rows] = np.where(part.population_ids >= 0, part.population_ids + first_id, -1)
        return merged

    def expand_rows(self, subset: CellSubset, context: ComputeContext | None = None) -> AnnotationResult:
        """Return the rows in the order of the data set, with uninformative ones for the cells outside `subset`."""
        empty = self.create_uninformative(1, self.probabilities.shape[1])
        names = [field.name for field in fields(self)]
        return replace(
            self, **{name: subset.expand_rows(getattr(self, name), getattr(empty, name), context) for name in names}
        )

    def restrict_to_candidate_classes(self, rows: IndexArray, candidate_mask: BoolMask) -> AnnotationResult:
        """Condition some cells on being of one of their candidate classes."""
        if not rows.size:
            return self
        restricted = self.copy()
        probabilities = np.where(candidate_mask, self.probabilities[rows] + EPSILON, 0)
        restricted.probabilities[rows] = probabilities / probabilities.sum(axis=1, keepdims=True)
        restricted.prediction_sets[rows] &= candidate_mask
        restricted.prediction_sets[rows, probabilities.argmax(axis=1)] = True
        restricted.has_data[rows] = True
        restricted.has_scores[rows] = True
        restricted.error_probabilities[rows] = 1 - restricted.probabilities[rows].max(axis=1)
        restricted.is_low_quality[rows] = False
        restricted.is_unassigned[rows] = False
        restricted.population_ids[rows] = -1
        return restricted


@dataclass(frozen=True, eq=False)
class Annotation:
    """A result for all cells of a data set, with the names of its classes."""

    result: AnnotationResult
    classes: pd.Index
    given_labels: pd.Categorical  # never overridden; all columns of types have its categories
    hierarchy: TypeHierarchy
    # Inherited from an earlier run. Where it is missing, it is derived from the prediction set and the error.
    is_confident: pd.arrays.BooleanArray | None = None

    @cached_property
    def best_labels(self) -> pd.Categorical:
        """The most probable type, also of an unassigned cell."""
        codes = get_type_indices(self.classes, self.given_labels.categories)[self.result.best_classes]
        return pd.Categorical.from_codes(np.where(self.result.has_scores, codes, -1), dtype=self.given_labels.dtype)

    @cached_property
    def labels(self) -> pd.Categorical:
        predicted_codes = np.where(self.result.is_unassigned, -1, self.best_labels.codes)
        codes = np.where(self.given_labels.codes >= 0, self.given_labels.codes, predicted_codes)
        return pd.Categorical.from_codes(codes, dtype=self.given_labels.dtype)

    @property
    def population_names(self) -> pd.Index:
        return pd.Index([f"unknown {number + 1}" for number in range(self.result.population_ids.max() + 1)], dtype=str)


@dataclass(frozen=True, eq=False)
class LabelAudit:
    """One row per cell, which is missing if the cell has no label that could be cross-validated."""

    error_scores: FloatVector
    alternative_types: pd.Categorical


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Problems with the labels of one fit. The caller decides how to show them."""

    suspect_cell_names: pd.Index
    excluded_types: pd.Index  # all their labeled cells are masked out or have no data
    n_cross_validated_labels: int
    n_required_labels: int
    coverage: float

    def emit(self) -> None:
        if len(self.excluded_types):
            emit_warning(
                f"All cells labelled {format_examples(self.excluded_types)} are masked out or have no counts, "
                "so that type is not predicted."
            )
        if self.n_cross_validated_labels < self.n_required_labels:
            logger.warning(
                "coverage=%g requires at least %d cross-validated labels, got %d. "
                "Prediction sets contain all cell types.",
                self.coverage,
                self.n_required_labels,
                self.n_cross_validated_labels,
            )
        if len(self.suspect_cell_names):
            emit_warning(
                f"These cells' labels are probably wrong: {format_examples(self.suspect_cell_names)} "
                f"({len(self.suspect_cell_names)} in all). `tl.audit_labels` ranks them with their likelier types."
            )


@dataclass(frozen=True, eq=False)
class FitDetails:
    """What is stored about a fit that covers all selected cells. Matrices have a row for every cell."""

    selected_params: Mapping[str, Any]
    calibration: Calibration
    transition_matrix: CSRMatrix | None
    eigenpairs: Eigenpairs | None


@dataclass(frozen=True, eq=False)
class Propagation:
    """The output of `tl.propagate`, before it is written."""

    annotation: Annotation
    error_control: ErrorControl
    training_labels: pd.Categorical  # manual and weak
    dropped_label_indices: IndexArray
    audit: LabelAudit
    pseudotime: FloatVector | None
    stability: FloatVector | None
    classifier_digests: list[str]  # one per partition
    details: FitDetails | None  # None with several partitions
    unknown_populations: pd.DataFrame | None
    mixed_clusters: list[str]


@dataclass(frozen=True, eq=False)
class Prediction:
    """The output of `tl.predict`, before it is written."""

    annotation: Annotation
    is_adapted: bool
    temperature: float | None
    error_control: ErrorControl
    is_reference_cell: BoolMask
    match: ReferenceMatch
    reference_markers: list[str] | None  # one list of genes per class, as text
    unknown_populations: pd.DataFrame | None
    umap: FloatMatrix | None  # the coordinates on the reference's map
