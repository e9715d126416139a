"""Detects the assay of a matrix, and selects the columns that belong to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sctopoprop._core.preprocessing.count_scale import infer_count_scale
from sctopoprop._core.preprocessing.intensities import INTENSITIES
from sctopoprop._core.preprocessing.normalization import (
    NormalizationState,
    detect_normalization,
    get_nonzero_values,
    has_equal_totals,
)
from sctopoprop._domain.feature_kinds import (
    ANTIBODY_PATTERN,
    CONTROL_PROBE_PATTERN,
    are_cd_markers,
    are_placeholders,
    find_peaks,
    match_names,
)
from sctopoprop._domain.modality import Assay
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatVector, Matrix

GENE_TYPE = "Gene Expression"
PEAK_TYPE = "Peaks"
ANTIBODY_TYPE = "Antibody Capture"


@dataclass(frozen=True)
class AssayDetectionParams:
    max_panel_size: Chosen[int] = 600  # MERFISH has 500 genes and some blanks
    # Unnamed peaks are detected by their counts, which rarely exceed the two copies of a locus.
    min_peak_count: Chosen[int] = 1000
    min_diploid_fraction: Chosen[float] = 0.95  # of the nonzero counts, that are at most 2
    max_peak_value: Chosen[int] = 20


@dataclass(frozen=True, eq=False)
class FeatureKinds:
    """The kind of each feature, from 10x's `feature_types` if any is recognized, and otherwise from the names."""

    names: pd.Index
    feature_types: pd.Series | None

    @cached_property
    def is_antibody(self) -> BoolMask:
        return self._find_type(ANTIBODY_TYPE) if self._has_types else match_names(ANTIBODY_PATTERN, self.names)

    @cached_property
    def is_peak(self) -> BoolMask:
        return self._find_type(PEAK_TYPE) if self._has_types else find_peaks(self.names)

    @cached_property
    def is_gene(self) -> BoolMask:
        return self._find_type(GENE_TYPE) if self._has_types else ~(self.is_antibody | self.is_peak)

    def select_columns(self, assay: Assay) -> BoolMask:
        """Return the features of the kind that `assay` measures, or all if there is none."""
        match assay:
            case "rna":
                mask = self.is_gene
            case "panel":
                mask = self.is_gene & ~match_names(CONTROL_PROBE_PATTERN, self.names)
            case "atac":
                mask = self.is_peak
            case "intensity":
                mask = self.is_antibody
        return mask if mask.any() else np.ones(len(mask), bool)

    @cached_property
    def _has_types(self) -> bool:
        return self.feature_types is not None and self.feature_types.isin([GENE_TYPE, PEAK_TYPE, ANTIBODY_TYPE]).any()

    def _find_type(self, feature_type: str) -> BoolMask:
        assert self.feature_types is not None
        return self.feature_types.isin([feature_type]).to_numpy(dtype=bool)


def detect_assay(sample: Matrix, kinds: FeatureKinds, params: AssayDetectionParams = AssayDetectionParams()) -> Assay:
    """Detect the assay from the number and names of the genes and from `sample`. Genes take precedence over peaks."""
    if not kinds.is_gene.any():
        return "atac" if kinds.is_peak.any() else "intensity"
    column_mask = kinds.is_gene
    names = kinds.names[column_mask]
    if len(names) > params.max_panel_size:
        is_unnamed = len(names) >= params.min_peak_count and are_placeholders(names)
        return "atac" if is_unnamed and _are_diploid_counts(get_nonzero_values(sample, column_mask), params) else "rna"
    if are_cd_markers(names):
        return "intensity"
    if detect_normalization(sample, column_mask) != INTENSITIES or _are_normalized_counts(sample[:, column_mask]):
        return "panel"
    return "intensity"


def detect_assay_normalization(sample: Matrix, feature_mask: BoolMask, assay: Assay) -> NormalizationState:
    if assay == "intensity":
        return INTENSITIES
    return detect_normalization(sample, feature_mask, can_be_features=assay == "rna")


def _are_diploid_counts(values: FloatVector, params: AssayDetectionParams) -> bool:
    if not values.size or values.min() < 0 or values.max() > params.max_peak_value:
        return False
    return bool((values == np.round(values)).all() and (values <= 2).mean() >= params.min_diploid_fraction)


def _are_normalized_counts(sample: Matrix) -> bool:
    """Return whether `sample` has a minimum of 0, and either recoverable counts or equal row totals.

    The zeros are required because intensities can be normalized to equal totals too.
    """
    if sample.min() != 0:  # also for NaN
        return False
    has_count_scale = infer_count_scale(sample, INTENSITIES, is_expression=False) is not None
    return has_count_scale or has_equal_totals(sample, NormalizationState("counts"))
