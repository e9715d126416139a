"""A matrix of measurements, with what is known about its columns."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._core.preprocessing.count_scale import infer_count_scale
from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop._utils.typing import BoolMask, FloatVector, Matrix

type Assay = Literal["rna", "panel", "atac", "intensity"]

TRANSCRIPT_ASSAYS = ("rna", "panel")
FEATURE_NOUNS: dict[Assay, str] = {"rna": "genes", "panel": "genes", "atac": "peaks", "intensity": "markers"}


@dataclass(frozen=True, eq=False)
class Modality:
    """A matrix of one assay, with its feature names, feature selection and normalization state."""

    source: str  # its slot, for messages
    matrix: ChunkedMatrix
    feature_names: pd.Index  # for matching
    display_names: pd.Index
    feature_mask: BoolMask  # the columns that are of the assay and are selected
    highly_variable_mask: BoolMask | None  # as flagged by the user
    normalization: NormalizationState
    sample_chunk: Matrix  # the rows from which the normalization was detected
    assay: Assay

    @property
    def library_size_weights(self) -> FloatVector:
        return self.feature_mask.astype(np.float32)

    @property
    def has_transcript_counts(self) -> bool:
        """Whether the tests in gene space apply. They model counts of transcripts, which may be log-normalized."""
        return self.assay in TRANSCRIPT_ASSAYS and self.normalization.is_non_negative

    def to_count_scale(self) -> Modality:
        """Describe transcripts as counts if they can be recovered, whatever size factors and logarithm were applied."""
        if self.assay not in TRANSCRIPT_ASSAYS:
            return self
        state = self.normalization
        sample = self.sample_chunk[:, self.feature_mask]
        return replace(self, normalization=infer_count_scale(sample, state, is_expression=state.kind == "log") or state)
