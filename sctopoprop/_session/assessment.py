"""The checks of a stored annotation, and their verdict, for the report and the JSON summary."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.format_v1 import PROPAGATE_TOOL
from sctopoprop._anndata.match_summary import MARKER_SOURCE, SCORE_NAMES, format_reference_match, get_reference_match
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._core.preprocessing.batch_mixing import compute_mixing_score
from sctopoprop._core.uncertainty.label_errors import LabelErrorParams
from sctopoprop._core.uncertainty.prediction_sets import get_min_calibration_size
from sctopoprop._domain.reference_match import MatchStatus
from sctopoprop._domain.result import CalibrationKind, CellStatus
from sctopoprop._session.composition import SIGNIFICANCE_LEVEL, CompositionComparison, compare_conditions
from sctopoprop._session.stored_expression import list_type_markers
from sctopoprop._session.study_design import StudyDesign
from sctopoprop._session.umap import restore_pipeline
from sctopoprop._utils.arrays import split_by_group
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen


@dataclass(frozen=True)
class WarningParams:
    min_confident_fraction: Chosen[float] = 0.5  # of the predicted cells
    max_ambiguous_fraction: Chosen[float] = 0.5  # of a cell type whose abundance changes
    max_unassigned_fraction: Chosen[float] = 0.5
    max_artifact_fraction: Chosen[float] = 0.1
    min_predicted_cells: Chosen[int] = 20  # for a warning about one cell type
    min_mixing_score: Chosen[float] = 0.5


PARAMS = WarningParams()
MAX_LISTED_NAMES = 8

HEADLINES = {
    "good": "The checks found no problem with this annotation.",
    "caution": "Use this annotation with caution.",
    "poor": "Do not use this annotation as it is.",
}
MATCH_ADVICE = {
    MatchStatus.PARTIAL: "Check the unknown cells, and the marker genes of each cell type.",
    MatchStatus.POOR: "Use a reference or markers of the same tissue.",
}


def join_names(names: Collection[object]) -> str:
    """List the first names, and count the others."""
    n_omitted = len(names) - MAX_LISTED_NAMES
    return "; ".join(map(str, list(names)[:MAX_LISTED_NAMES])) + (f"; and {n_omitted} more" if n_omitted > 0 else "")


class Assessment:
    """Each check runs on first use. One that cannot run gives the reason as a string, in place of its result."""

    def __init__(self, stored: StoredAnnotation, design: StudyDesign) -> None:
        self.stored = stored
        self.design = design
        self.reference_match: Mapping[str, Any] = get_reference_match(stored.metadata)
        self.status_counts = pd.Series({status: int(stored.get_status_mask(status).sum()) for status in CellStatus})
        self.n_cells = stored.adata.n_obs - int(self.status_counts[CellStatus.NO_DATA])
        self.n_assigned = int(np.count_nonzero(stored.labels.codes >= 0))
        self.n_types = len(stored.labels.remove_unused_categories().categories)

    @property
    def verdict(self) -> str:
        """A key of `HEADLINES`."""
        if self.reference_match.get("status") == MatchStatus.POOR or self._is_mostly_unassigned:
            return "poor"
        return "caution" if self.warnings else "good"

    @cached_property
    def warnings(self) -> list[str]:
        checks = (
            self._check_match,
            self._check_confidence,
            self._check_cells,
            self._check_batches,
            self._check_conditions,
            self._check_changes,
        )
        return [warning for check in checks for warning in check()]

    @cached_property
    def limitations(self) -> list[str]:
        """What was not checked."""
        stored = self.stored
        kind = stored.metadata.get("calibration", {}).get("kind", CalibrationKind.ESTIMATE)
        sentences = ["Accuracy was not measured against independent labels. The error rates are estimates."]
        if kind != CalibrationKind.ESTIMATE:
            sentences = ["Only the prediction sets were calibrated on held-out labels. The error rates are estimates."]
        if self.reference_match and not self._has_match_score:
            sentences.append("No score was available to test whether the reference fits these data.")
        sentences.append("The annotation does not replace quality control or doublet detection.")
        reasons = [self.skipped_search_reason, self.batch_mixing, self.design.condition_key and self.comparison]
        return sentences + [reason for reason in reasons if isinstance(reason, str)]

    @cached_property
    def label_error_scores(self) -> pd.Series:
        """Those of the cross-validated labels."""
        column = self.stored.keys.label_error
        return self.stored.read_column(column).dropna() if self.stored.has_column(column) else pd.Series(dtype=float)

    @property
    def is_cross_validated(self) -> bool:
        """Whether there were enough labels for calibration."""
        return len(self.label_error_scores) >= get_min_calibration_size(self.stored.config.uncertainty.coverage)

    @cached_property
    def type_markers(self) -> pd.Series:
        return list_type_markers(self.stored)

    @property
    def n_populations(self) -> int:
        return self.stored.read_column(self.stored.keys.population).nunique()

    @property
    def skipped_search_reason(self) -> str | None:
        """Why the absence of unknown populations is no evidence, or None if they were searched for."""
        params = self.stored.metadata["params"]
        if self.n_populations:
            return None
        if "find_unknown" not in params:
            return "The stored result does not record whether unknown populations were searched for."
        if not params["find_unknown"]:
            return "Unknown populations were not searched for (find_unknown=False)."
        if not params.get("adapt", True):
            return "Unknown populations were not searched for, because each cell was labelled independently."
        if self.status_counts[CellStatus.GIVEN] == self.n_cells:
            return "Unknown populations were not searched for, because every cell had an input label."
        if self.reference_match.get("status") == MatchStatus.POOR and self.stored.metadata["tool"] != PROPAGATE_TOOL:
            return "No unknown population is listed, because the reference does not fit the query as a whole."
        return None

    @cached_property
    def batch_mixing(self) -> pd.DataFrame | str:
        """A score for each cell type and batch column. `attrs["embedding"]` names the coordinates."""
        if not self.design.batch_keys:
            return "Batch mixing was not checked, because no obs column of batches or samples was given or found."
        stored = self.stored
        try:
            pipeline = restore_pipeline(stored.adata, stored.keys.label)
            with pipeline.context:
                features = pipeline.get_features()
                coordinates = features.embedding
        except InputError as error:
            return f"Batch mixing was not checked. {error}"
        cell_indices = features.subset.indices
        _, *rows_by_type = split_by_group(stored.labels.codes[cell_indices] + 1, len(stored.labels.categories) + 1)
        table = pd.DataFrame(index=stored.labels.categories.rename("type"))
        for name in self.design.batch_keys:
            codes = read_groups(stored.adata, name).codes[cell_indices].astype(int)
            groups = (rows[codes[rows] >= 0] for rows in rows_by_type)
            table[name] = [compute_mixing_score(coordinates[rows], codes[rows], features.seed) for rows in groups]
        if table.isna().all(axis=None):
            return "Batch mixing was not checked, because no cell type has enough cells in two batches."
        table.attrs["embedding"] = features.embedding_key
        return table

    @cached_property
    def comparison(self) -> CompositionComparison | str:
        design = self.design
        if design.sample_key is None or design.condition_key is None:
            return "Conditions were not compared, because that requires obs columns of samples and of conditions."
        arguments = (design.sample_key, design.condition_key, design.baseline, design.pair_key)
        try:
            return compare_conditions(self.stored.adata, *arguments, self.stored.keys.label, self.stored.config.seed)
        except InputError as error:
            return f"Conditions were not compared. {error}"

    def describe_statuses(self) -> str:
        counts = self.status_counts.drop(CellStatus.NO_DATA)
        parts = [f"{count:,} {status} ({count / self.n_cells:.1%})" for status, count in counts.items() if count]
        text = f"{self.n_assigned:,} of {self.n_cells:,} cells have one of {self.n_types} cell types. By status: "
        n_excluded = self.status_counts[CellStatus.NO_DATA]
        return f"{text}{', '.join(parts)}." + (f" {n_excluded:,} more were masked or empty." if n_excluded else "")

    @property
    def _is_mostly_unassigned(self) -> bool:
        return self.n_cells - self.n_assigned > PARAMS.max_unassigned_fraction * self.n_cells

    @property
    def _has_match_score(self) -> bool:
        match = self.reference_match
        return (
            match.get("source") == MARKER_SOURCE
            or match["status"] != MatchStatus.GOOD
            or bool(match.keys() & SCORE_NAMES)
        )

    def _check_match(self) -> Iterator[str]:
        if advice := MATCH_ADVICE.get(self.reference_match.get("status", MatchStatus.GOOD)):
            yield f"{format_reference_match(self.reference_match)} {advice}"

    def _check_confidence(self) -> Iterator[str]:
        stored = self.stored
        is_confident = pd.Series(stored.get_status_mask(CellStatus.CONFIDENT))[stored.is_predicted]
        if is_confident.mean() < PARAMS.min_confident_fraction:
            yield f"Most predicted labels are uncertain: {is_confident.sum():,} of {len(is_confident):,} are confident."
        by_type = is_confident.groupby(stored.labels[stored.is_predicted], observed=True).agg(["any", "size"])
        names = by_type.index[~by_type["any"] & (by_type["size"] >= PARAMS.min_predicted_cells)]
        if is_confident.any() and len(names):
            yield f"No predicted cell of these types is confident: {join_names(names)}."
        n_validated = len(self.label_error_scores)
        if not stored.metadata["params"].get("calibrate", True):
            yield "The probabilities are not calibrated (calibrate=False)."
        elif stored.metadata["tool"] == PROPAGATE_TOOL and len(is_confident) and not self.is_cross_validated:
            yield f"The confidence is not calibrated on these data: {n_validated} cell labels were cross-validated."
        if n_suspect := (self.label_error_scores > LabelErrorParams().label_error_threshold).sum():
            yield f"Input labels that are probably wrong: {n_suspect:,} of {n_validated:,}."

    def _check_cells(self) -> Iterator[str]:
        if self.n_populations:
            n_members = self.stored.read_column(self.stored.keys.population).notna().sum()
            yield f"Populations that match no labelled cell type: {self.n_populations}, with {n_members:,} cells."
        if self._is_mostly_unassigned:
            yield f"{1 - self.n_assigned / self.n_cells:.0%} of the cells have no cell type."
        artifact_fraction = self.status_counts[[CellStatus.DOUBLET, CellStatus.LOW_QUALITY]].sum() / self.n_cells
        if artifact_fraction > PARAMS.max_artifact_fraction:
            yield f"{artifact_fraction:.0%} of the cells are flagged as doublets or as of low quality."

    def _check_conditions(self) -> Iterator[str]:
        if self.design.condition_key is None or not self.status_counts[CellStatus.GIVEN]:
            return
        conditions = read_groups(self.stored.adata, self.design.condition_key)
        labeled_conditions = conditions[self.stored.get_status_mask(CellStatus.GIVEN)]
        if names := sorted(set(conditions[self.stored.is_predicted].dropna().unique()) - set(labeled_conditions)):
            yield (
                "These conditions have no input label, so a shift in expression can look like a change in abundance: "
                f"{join_names(names)}."
            )

    def _check_changes(self) -> Iterator[str]:
        if isinstance(self.comparison, str):
            return
        table = self.comparison.table
        is_ambiguous = pd.Series(self.stored.get_status_mask(CellStatus.AMBIGUOUS))
        fractions = is_ambiguous.groupby(self.stored.labels, observed=True).mean()
        is_changed = fractions.index.isin(table["type"][table["p_adjusted"] < SIGNIFICANCE_LEVEL])
        if len(names := fractions.index[is_changed & (fractions > PARAMS.max_ambiguous_fraction)]):
            yield f"The changes in abundance of these types rest on mostly ambiguous labels: {join_names(names)}."

    def _check_batches(self) -> Iterator[str]:
        if isinstance(self.batch_mixing, str):
            return
        for name, scores in self.batch_mixing.items():
            if len(names := scores.index[scores < PARAMS.min_mixing_score]):
                yield (
                    f"The cells of {len(names)} of {scores.count()} tested types separate by {name!r}, through a batch "
                    f"effect or a biological difference: {join_names(names)}."
                )
