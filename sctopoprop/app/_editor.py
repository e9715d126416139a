"""The page's edits of the labels. Each returns once it is in the journal, and the annotation follows later."""

import threading
from collections.abc import Callable
from typing import Any

import pandas as pd

from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray
from sctopoprop.app import _names
from sctopoprop.app._history import History
from sctopoprop.app._label_state import MAX_LEVELS, NO_TYPE, LabelState, Source
from sctopoprop.app._options import AppOptions
from sctopoprop.app._protocol import Reply, decode_cells
from sctopoprop.app._status import StatusChannel

MAX_HISTORY_ITEMS = 200


class Editor:
    """The edit handlers. `base` is the page's revision, and `scope_id` the type being split, or NO_TYPE."""

    def __init__(
        self,
        history: History,
        cell_names: pd.Index,
        options: AppOptions,
        status: StatusChannel,
        on_change: Callable[[], Any],
    ) -> None:
        self._history = history
        self._cell_names = cell_names
        self._options = options
        self._status = status
        self._on_change = on_change
        self._lock = threading.Lock()
        self._publish_labels()

    def get_latest_state(self) -> tuple[int, LabelState]:
        """Return the latest revision and its labels."""
        with self._lock:
            return self._history.revision, self._history.state

    def label_cells(self, base: int, scope_id: int, cells: str, name: str, origin: str) -> Reply:
        indices = decode_cells(cells, len(self._cell_names))
        name = self._parse_name(name)

        def apply_label(state: LabelState) -> tuple[str, LabelState]:
            if len(state.get_path(scope_id)) >= MAX_LEVELS:
                raise InputError(f"A type can be split in at most {MAX_LEVELS} levels.")
            if state.find_type(name) == NO_TYPE:
                state = state.add_type(name, scope_id, _names.find_term_id(name, origin))
            type_id = state.find_type(name)
            description = f"Label {self._describe_cells(indices)} as {state.types[type_id].name}"
            return description, state.label_cells(indices, type_id, scope_id, self._options.seed)

        status = self._commit_edit(base, apply_label)
        state = self._history.state
        type_id = state.find_type(name)
        return status | {"labeledTypeId": type_id, "nKeptLabels": state.count_other_labels(indices, type_id)}

    def unlabel_cells(self, base: int, scope_id: int, cells: str) -> Reply:
        indices = decode_cells(cells, len(self._cell_names))
        description = f"Remove the labels of {self._describe_cells(indices)}"
        return self._commit_edit(base, lambda state: (description, state.unlabel_cells(indices, scope_id)))

    def rename_type(self, base: int, type_id: int, name: str, origin: str) -> Reply:
        name = self._parse_name(name)
        term_id = _names.find_term_id(name, origin)
        return self._commit_edit(
            base,
            lambda state: (
                f"Rename {state.get_type(type_id).name} to {name}",
                state.rename_type(type_id, name, term_id),
            ),
        )

    def merge_types(self, base: int, type_id: int, target_id: int) -> Reply:
        def apply_merge(state: LabelState) -> tuple[str, LabelState]:
            description = f"Merge {state.get_type(type_id).name} into {state.get_type(target_id).name}"
            return description, state.merge_types(type_id, target_id)

        return self._commit_edit(base, apply_merge)

    def delete_type(self, base: int, type_id: int) -> Reply:
        return self._commit_edit(
            base, lambda state: (f"Delete {state.get_type(type_id).name}", state.delete_type(type_id))
        )

    def undo_edit(self, base: int) -> Reply:
        return self._change_history(base, self._history.undo_edit)

    def redo_edit(self, base: int) -> Reply:
        return self._change_history(base, self._history.redo_edit)

    def _parse_name(self, text: str) -> str:
        return _names.parse_type_name(text, self._options.literals.get("unlabelled", UNLABELLED))

    def _describe_cells(self, cells: IndexArray) -> str:
        return str(self._cell_names[cells[0]]) if len(cells) == 1 else f"{len(cells):,} cells"

    def _commit_edit(self, base: int, edit: Callable[[LabelState], tuple[str, LabelState]]) -> Reply:
        return self._change_history(base, lambda: self._history.commit_edit(*edit(self._history.state)))

    def _change_history(self, base: int, change: Callable[[], None]) -> Reply:
        with self._lock:
            if base != self._history.revision:
                raise InputError("The labels were changed in another tab. Check the map, and repeat your change.")
            change()
            self._publish_labels()
            status = self._status.get_values()
        self._on_change()
        return status

    def _publish_labels(self) -> None:
        history = self._history
        state = history.state
        is_labeled = (state.type_ids >= 0).any(axis=1)
        self._status.update(
            revision=history.revision,
            types=[
                {"id": type_id, "name": item.name, "parentId": item.parent_id, "color": item.color}
                for type_id, item in state.types.items()
            ],
            nCellLabels=int(is_labeled[Source.CELL].sum()),
            nGroupLabels=int(is_labeled[Source.GROUP].sum()),
            undoStack=[patch.description for patch in history.undo_stack[-MAX_HISTORY_ITEMS:]],
            redoStack=[patch.description for patch in history.redo_stack[-MAX_HISTORY_ITEMS:]],
        )
