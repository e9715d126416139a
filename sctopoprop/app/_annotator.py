"""Keeps the annotation of each level consistent with the labels, and fits only the levels that changed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from anndata import AnnData

from sctopoprop._backend.context import ProgressCallback
from sctopoprop._domain.label_table import encode_labels, get_type_indices
from sctopoprop._domain.result import Propagation
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.memo import Memo
from sctopoprop._pipeline.partitions import MIN_PARTITION_SIZE
from sctopoprop._pipeline.pipeline import MemoTable
from sctopoprop._utils.arrays import remap_codes
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray
from sctopoprop.app._label_state import MAX_LEVELS, NO_TYPE, LabelState, Source, TypeIds
from sctopoprop.app._level_session import LevelSession
from sctopoprop.app._options import AppOptions
from sctopoprop.app._stored_inputs import get_input_column, get_level_key, get_level_options, write_inputs


@dataclass(frozen=True, eq=False)
class LevelResult:
    serial: int  # unique to this fit
    signature: tuple[Any, ...]  # of the labels and the types that it depends on
    inputs: TypeIds  # a row per source
    propagation: Propagation
    columns: dict[str, Any]
    type_ids: TypeIds  # of each cell
    class_ids: IndexArray  # of each column of the probabilities


class Annotator:
    """Fits each level on `adata`, the app's own copy, to which it writes the inputs. It is not thread-safe."""

    def __init__(self, adata: AnnData, options: AppOptions) -> None:
        self.adata = adata
        self.cell_names = adata.obs_names
        if not adata.obs_names.is_unique:  # suggestions are named by cell
            adata.obs_names_make_unique()
        self.options = options
        self.state = LabelState.create_empty(adata.n_obs)
        self.results: list[LevelResult] = []  # of the levels that have labels
        self._sessions: list[LevelSession] = []
        self._memos: defaultdict[int, MemoTable] = defaultdict(lambda: defaultdict(Memo))
        self._serials = count()
        self.report_progress: ProgressCallback = lambda *_: None
        self.get_session(0)

    def get_session(self, level: int) -> LevelSession:
        if level > min(len(self.results), MAX_LEVELS - 1):
            raise InputError(f"Only a type that has cells can be split, in at most {MAX_LEVELS} levels.")
        if level == len(self._sessions):
            key = self.options.key
            if level:
                self._sessions[-1].write_results_to(self.adata, get_level_key(key, level - 1), prob_columns=False)
            self._write_inputs(level, np.full_like(self.state.type_ids[:, level], NO_TYPE))
            session = LevelSession(self.adata, **self.options.literals, **get_level_options(key, level))
            session.pipeline.memos = self._memos[level]  # a type whose cells are unchanged keeps its graph
            session.pipeline.context.progress = lambda *progress: self.report_progress(*progress)
            self._sessions.append(session)
        return self._sessions[level]

    @contextmanager
    def use_features(self, scope_id: int) -> Iterator[FeatureCache]:
        """Provide the features of all cells, or of those of the type `scope_id`, inside their compute context."""
        session = self.get_session(len(self.state.get_path(scope_id)))
        with session.pipeline.context:
            yield session.get_features(None if scope_id == NO_TYPE else self.state.types[scope_id].name)

    def update_state(self, state: LabelState) -> None:
        self.state = state
        for level in range(MAX_LEVELS):
            inputs = self._select_inputs(level)
            if (inputs < 0).all():
                self._discard_results(level)
                return
            names = [
                (type_id, item) for type_id, item in state.types.items() if len(state.get_path(type_id)) <= level + 1
            ]
            signature = (inputs.tobytes(), names)
            # A manual label of a subtype implies its ancestors. They become inputs only where the fit contradicts them,
            # so that the cells and the map of a type stay the same while it is being split.
            subtype_ids = state.type_ids[Source.CELL, level + 1 :]
            implied_ids = state.get_ancestor_ids(subtype_ids, level).max(axis=0, initial=NO_TYPE)
            if (
                level == len(self.results)
                or self.results[level].signature != signature
                or self._has_outdated_labels(self.results[level], inputs, implied_ids)
            ):
                self._fit_level(level, inputs, signature)
            while (cells := self._find_contradicted_cells(self.results[level], implied_ids)).size:
                inputs = self.results[level].inputs.copy()
                inputs[Source.CELL, cells] = implied_ids[cells]
                self._fit_level(level, inputs, signature)

    def _select_inputs(self, level: int) -> TypeIds:
        """Return a level's labels, without those outside their parent type or in a parent that is too small."""
        inputs = self.state.type_ids[:, level].copy()
        if level:
            coarse_ids = self.results[level - 1].type_ids
            sizes = np.bincount(coarse_ids + 1)[coarse_ids + 1]
            is_in_parent = self.state.get_ancestor_ids(inputs, level - 1) == coarse_ids
            inputs[~is_in_parent | (sizes < MIN_PARTITION_SIZE)] = NO_TYPE
        return inputs

    @staticmethod
    def _has_outdated_labels(result: LevelResult, inputs: TypeIds, implied_ids: TypeIds) -> bool:
        """Return whether the fit used an implied label whose subtype label has since been removed or changed."""
        fitted_ids = result.inputs[Source.CELL]
        return bool(((fitted_ids != inputs[Source.CELL]) & (fitted_ids != implied_ids)).any())

    @staticmethod
    def _find_contradicted_cells(result: LevelResult, implied_ids: TypeIds) -> IndexArray:
        is_implied = (implied_ids != NO_TYPE) & (result.inputs[Source.CELL] != implied_ids)
        return np.flatnonzero(is_implied & (result.type_ids != implied_ids))

    def _discard_results(self, first_level: int) -> None:
        del self.results[first_level:], self._sessions[first_level + 1 :]
        if first_level < len(self._sessions) and self._sessions[first_level].pipeline.labels.is_labeled.any():
            self._read_inputs(first_level, np.full_like(self.state.type_ids[:, first_level], NO_TYPE))

    def _fit_level(self, level: int, inputs: TypeIds, signature: tuple[Any, ...]) -> None:
        del self.results[level:], self._sessions[level + 1 :]
        session = self._read_inputs(level, inputs)
        propagation, columns = session.propagate_labels()
        type_ids = np.array(list(self.state.types), np.int16)
        names = [item.name for item in self.state.types.values()]
        result = LevelResult(
            serial=next(self._serials),
            signature=signature,
            inputs=inputs,
            propagation=propagation,
            columns=columns,
            type_ids=remap_codes(encode_labels(propagation.annotation.labels, names), type_ids).astype(np.int16),
            class_ids=remap_codes(get_type_indices(propagation.annotation.classes, names), type_ids),
        )
        self.results.append(result)

    def _read_inputs(self, level: int, inputs: TypeIds) -> LevelSession:
        session = self.get_session(level)
        self._write_inputs(level, inputs)
        session.read_labels(get_input_column(self.options.key, level, Source.CELL))
        return session

    def _write_inputs(self, level: int, inputs: TypeIds) -> None:
        levels = [*(result.inputs for result in self.results[:level]), inputs]
        write_inputs(self.adata, self.options.key, self.state.types, levels)
