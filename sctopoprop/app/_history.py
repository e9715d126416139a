"""The edits of the labels, with undo and redo. The journal holds their effects, so a replay computes nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray
from sctopoprop.app._journal import Journal, Record
from sctopoprop.app._label_state import CellType, LabelState, TypeIds


@dataclass(frozen=True, eq=False)
class Patch:
    description: str
    types: Mapping[int, CellType]
    indices: IndexArray  # into the flattened `LabelState.type_ids`
    type_ids: TypeIds


class History:
    """Resumes from the journal if that has records. `start` is None unless the caller gave initial labels."""

    def __init__(self, journal: Journal, start: LabelState | None, default_start: LabelState) -> None:
        self.journal = journal
        self.state = LabelState.create_empty(default_start.type_ids.shape[-1])
        self.revision = 0  # the number of edits, undos and redos
        self.undo_stack: list[Patch] = []
        self.redo_stack: list[Patch] = []
        start_record = self._encode_edit("start", "", start or default_start)
        records = journal.read_records()
        if records and start is not None and records[0] != start_record:
            raise InputError(
                f"{journal.path} is a journal that started from other labels. To resume it, give no labels, markers or "
                "model. To start again, choose another output, or delete it."
            )
        self._unwritten_records = [] if records else [start_record]
        for line_number, record in enumerate(records or [start_record], start=2):  # line 1 is the header
            try:
                self._apply_record(record, self.state.type_ids)
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(f"{journal.path} is corrupt at line {line_number}.") from error

    def commit_edit(self, description: str, state: LabelState) -> None:
        if state.types != self.state.types or not np.array_equal(state.type_ids, self.state.type_ids):
            self._commit_record(self._encode_edit("edit", description, state))

    def undo_edit(self) -> None:
        if self.undo_stack:
            self._commit_record({"action": "undo"})

    def redo_edit(self) -> None:
        if self.redo_stack:
            self._commit_record({"action": "redo"})

    def _commit_record(self, record: Record) -> None:
        self.journal.append_records([*self._unwritten_records, record])
        self._unwritten_records = []
        self._apply_record(record, self.state.type_ids.copy())

    def _encode_edit(self, action: str, description: str, state: LabelState) -> Record:
        indices = np.flatnonzero(state.type_ids != self.state.type_ids)
        record: Record = {
            "action": action,
            "description": description,
            "indices": indices.tolist(),
            "type_ids": state.type_ids.take(indices).tolist(),
        }
        if state.types != self.state.types:
            record["types"] = {str(type_id): asdict(item) for type_id, item in state.types.items()}
        return record

    def _decode_edit(self, record: Record) -> Patch:
        types = self.state.types
        if "types" in record:
            types = {int(type_id): CellType(**fields) for type_id, fields in record["types"].items()}
        return Patch(record["description"], types, np.array(record["indices"], int), np.array(record["type_ids"]))

    def _apply_record(self, record: Record, type_ids: TypeIds) -> None:
        """Apply a journal record. `type_ids` has the values of the current state, and is modified in place."""
        match record["action"]:
            case "start":
                self._apply_patch(self._decode_edit(record), type_ids)
                return
            case "edit":
                self.undo_stack.append(self._apply_patch(self._decode_edit(record), type_ids))
                self.redo_stack.clear()
            case "undo":
                self.redo_stack.append(self._apply_patch(self.undo_stack.pop(), type_ids))
            case "redo":
                self.undo_stack.append(self._apply_patch(self.redo_stack.pop(), type_ids))
            case action:
                raise ValueError(action)
        self.revision += 1

    def _apply_patch(self, patch: Patch, type_ids: TypeIds) -> Patch:
        """Apply a patch to `type_ids` in place, and return its inverse."""
        inverse = Patch(patch.description, self.state.types, patch.indices, type_ids.take(patch.indices))
        type_ids.put(patch.indices, patch.type_ids)
        self.state = LabelState(patch.types, type_ids)
        return inverse
