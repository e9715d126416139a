"""The directed transition matrix of an AnnData."""

import numpy as np
import pandas as pd

from sctopoprop._anndata.format_v1 import encode_config
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._core.graph.weights import compute_degrees
from sctopoprop._core.methods import stdd
from sctopoprop._domain.label_table import LabelTable
from sctopoprop._pipeline.direction import compute_direction, expand_transition_matrix
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.label_preparation import prepare_training_labels
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.sparse import repeat_per_nonzero, replace_values


class DirectedOperator:
    """The `matrix` and the `time` of the cells in `subset`. With `labels`, the option `root` can name a cell type."""

    def __init__(self, pipeline: BoundPipeline, labels: pd.Categorical | None = None) -> None:
        self._pipeline = pipeline
        with pipeline.context:
            features = pipeline.get_features()
            self.subset = features.subset
            prepared = None
            if labels is not None and pipeline.config.direction.root is not None:
                prepared = prepare_training_labels(_select_core_labels(labels, features), self.subset, None)
            direction = compute_direction(features, prepared)
            self.time = direction.time
            self.matrix = stdd.build_transition_matrix(features, pipeline.config.method.create_params(), direction)

    def write_results(self, key: str) -> None:
        keys = ResultKeys(key)
        config = self._pipeline.config
        transaction = self._pipeline.create_transaction(keys.transitions)
        transaction.results.obsp[keys.transitions] = expand_transition_matrix(self.matrix, self.subset)
        if config.direction.root is not None and self.time is not None:
            transaction.results.obs[keys.pseudotime] = self.subset.expand_rows(self.time.astype(np.float32), np.nan)
        transaction.commit({"params": encode_config(config)})


def _select_core_labels(labels: pd.Categorical, features: FeatureCache) -> LabelTable:
    """Keep the half of each type whose neighbors agree most, because the most extreme cell is often mislabelled."""
    graph = features.get_graph(stdd.ADJACENCY_GRAPH)
    codes = labels.codes[features.subset.indices]
    is_same_type = repeat_per_nonzero(graph, codes) == codes[graph.indices]
    agreements = pd.Series(compute_degrees(replace_values(graph, is_same_type * 1.0)) / compute_degrees(graph).clip(1))
    is_core = agreements >= agreements.groupby(codes).transform("median")
    core_codes = features.subset.expand_rows(np.where(is_core, codes, -1), -1)
    return LabelTable.from_manual(pd.Categorical.from_codes(core_codes, dtype=labels.dtype))
