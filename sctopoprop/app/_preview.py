"""A fast estimate of the cells that get a new label's type, which the page shows until the annotation is ready."""

import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.typing import IndexArray
from sctopoprop.app._label_state import LabelState, Source


class Previewer:
    """Created on the worker thread. It then only reads the features, so any thread may use it concurrently."""

    def __init__(self, features: FeatureCache) -> None:
        self._embedding = features.get_smoothed_embedding()
        self._estimate_members = features.config.method.spec.estimate_members
        self._seed = features.seed
        self._cell_indices = features.subset.indices
        self._positions = features.subset.expand_rows(np.arange(len(features.subset)), -1)

    def find_cells_of_type(self, state: LabelState, type_id: int, cells: IndexArray) -> IndexArray:
        """Return those of `cells` that get the type, and not one of its siblings."""
        parent_id = state.get_type(type_id).parent_id
        sibling_ids = [other_id for other_id, item in state.types.items() if item.parent_id == parent_id]
        type_ids = state.type_ids[:, len(state.get_path(parent_id)), self._cell_indices]
        is_manual = type_ids[Source.CELL] >= 0
        label_ids = np.where(is_manual, type_ids[Source.CELL], type_ids[Source.GROUP].clip(-1))
        class_ids = np.intersect1d(label_ids[label_ids >= 0], sibling_ids)
        cells = cells[self._positions[cells] >= 0]
        if self._estimate_members is None or type_id not in class_ids or not len(cells):
            return cells[:0]
        class_by_id = np.full(max(state.types) + 1, -1)
        class_by_id[class_ids] = np.arange(len(class_ids))
        labels = TrainingLabels.from_codes(remap_codes(label_ids, class_by_id), len(class_ids), is_manual)
        return cells[
            self._estimate_members(self._embedding, labels, class_by_id[type_id], self._positions[cells], self._seed)
        ]
