"""Counts the cells of each type in each sample."""

from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.results_reader import StoredAnnotation, is_plain_label_column, read_type_labels
from sctopoprop._domain.label_table import count_label_pairs, get_unassigned_name
from sctopoprop._domain.result import CellStatus
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray


class SampleCounts:
    """The last of `cell_types` is the unassigned cells. Cells of low quality, or with no data or sample, are excluded.

    Parameters
    ----------
    source
        The description of `samples` in an error message.
    """

    def __init__(self, adata: AnnData, key: str, samples: pd.Categorical, source: str) -> None:
        self.adata = adata
        self.stored = None if is_plain_label_column(adata, key) else StoredAnnotation(adata, key)
        self.labels = read_type_labels(adata, key) if self.stored is None else self.stored.labels
        samples = samples.copy()
        if self.stored is not None:
            for status in (CellStatus.NO_DATA, CellStatus.LOW_QUALITY):
                samples[self.stored.get_status_mask(status)] = np.nan
        self.samples = samples.remove_unused_categories()
        if self.samples.categories.empty:
            raise InputError(f"No annotated cell has a value in {source}.")
        self.cell_types = pd.Index([*self.labels.categories, get_unassigned_name(self.labels.categories)])
        self.counts = count_label_pairs(self.samples, self.labels)

    @cached_property
    def predicted_samples(self) -> pd.Categorical:
        """The samples of the cells whose label is a prediction, and so is subject to misclassification."""
        samples = self.samples.copy()
        samples[slice(None) if self.stored is None else self.stored.is_manual] = np.nan
        return samples

    @property
    def predicted_counts(self) -> IndexArray:
        return count_label_pairs(self.predicted_samples, self.labels)

    def read_covariate(self, name: str) -> pd.Series:
        """Return an obs column that has one value per sample."""
        by_sample = read_column(self.adata.obs, name).reset_index(drop=True).groupby(self.samples, observed=True)
        value_counts = by_sample.nunique()
        if value_counts.max() > 1:
            raise InputError(
                f"obs[{name!r}] is not a covariate: it varies within the sample {str(value_counts.idxmax())!r}."
            )
        return by_sample.first()
