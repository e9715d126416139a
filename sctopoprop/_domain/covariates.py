"""The obs columns that the pipeline reads besides the labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from sctopoprop._utils.typing import FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class QualityCovariates:
    """The obs columns that can reveal a group of cells as an artifact."""

    measures: Mapping[str, pd.Series] = field(default_factory=dict)
    # By the name that the result gives each: "sample", "condition", or another column of `batch_key`.
    groupings: Mapping[str, pd.Categorical] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Covariates:
    batches: tuple[pd.Categorical, ...] = ()  # one per column of `batch_key`
    clusters: pd.Categorical | None = None  # from `groupby`
    parent_types: pd.Categorical | None = None  # from `within`
    time: FloatVector | None = None  # NaN where it is missing
    load_quality: Callable[[], QualityCovariates] = QualityCovariates

    def get_batch_codes(self, cell_indices: IndexArray) -> list[IndexArray]:
        """Return the codes of these cells in each column of `batch_key`, with -1 for a missing value."""
        return [batches.codes[cell_indices] for batches in self.batches]

    def get_joint_batch_codes(self, cell_indices: IndexArray) -> IndexArray | None:
        """Number the combinations of batches among these cells from 0."""
        joint_codes = np.zeros(len(cell_indices), int)
        for codes in self.get_batch_codes(cell_indices):
            joint_codes, _ = pd.factorize(joint_codes * (int(codes.max()) + 2) + codes, sort=True)
        return joint_codes if self.batches else None
