"""The session of one level of the tree of cell types."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_writer import stage_propagation
from sctopoprop._anndata.transaction import SlotUpdates
from sctopoprop._domain.label_table import LabelsLike, get_type_indices
from sctopoprop._domain.result import Propagation
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.partitions import MIN_PARTITION_SIZE, get_partition
from sctopoprop._session.session import AnnotationSession
from sctopoprop._utils.exceptions import InputError


class LevelSession(AnnotationSession):
    """Reads its labels from obs columns as `tl.propagate` does, so that such a call gives the same result."""

    def __init__(self, adata: AnnData, labels: LabelsLike | None = None, **options: Any) -> None:
        super().__init__(adata, labels, **options)
        self.pipeline = self._pipeline
        self._options = options

    def read_labels(self, column: str) -> None:
        parents = self._options.get("parents")
        self.pipeline.read_labels(column, self._unlabelled, parents)
        self.pipeline.read_terms(column, parents, self._options.get("tissue"), self._options.get("term_ids"))

    def propagate_labels(self) -> tuple[Propagation, dict[str, Any]]:
        """Return the result and its obs columns under the default key. The app shows the diagnostics itself."""
        with self.pipeline.context:
            propagation = self.pipeline.annotate()
        self.pipeline.discard_diagnostics()
        updates = SlotUpdates()
        stage_propagation(updates, ResultKeys(), propagation, prob_columns=False)
        return propagation, updates.obs

    def get_features(self, parent_name: str | None) -> FeatureCache:
        """Return the features of all cells, or the re-embedding of those of one type of the coarser level."""
        if parent_name is None:
            return self.pipeline.get_features()
        parents: pd.Categorical = self.pipeline.dataset.covariates.parent_types
        (code,) = get_type_indices([parent_name], parents.categories)
        if code < 0 or np.count_nonzero(parents.codes == code) < MIN_PARTITION_SIZE:
            raise InputError(f"{parent_name!r} has fewer than {MIN_PARTITION_SIZE} cells, so it cannot be split.")
        return self.pipeline.get_features(get_partition(self.pipeline.dataset, code))

    def write_results_to(self, adata: AnnData, key: str, prob_columns: bool | None) -> None:
        """Write the results under `key` to another AnnData, which has the cells of the session."""
        pipeline = copy(self.pipeline)
        pipeline.adata = adata
        pipeline.write_annotation(key, prob_columns)
