"""An append-only file of JSON lines, each of which is on disk before its change is acknowledged."""

import json
import os
from pathlib import Path
from typing import Any

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import check_writable, lock_output, write_atomically

type Record = dict[str, Any]

FORMAT_KEY = "sctopoprop_journal"
FORMAT_VERSION = 1


class Journal:
    """The file is created at the first change. `data_digest` identifies the cells that its indices refer to."""

    def __init__(self, path: Path, data_digest: str) -> None:
        check_writable(path)
        self.path = path
        self._header = {FORMAT_KEY: FORMAT_VERSION, "data": data_digest}
        self._content_size = 0  # of the complete lines

    def read_records(self) -> list[Record]:
        """Return the records below the header. A last line without a newline was never acknowledged, and is ignored."""
        content = self._read_lines(0)
        self._content_size = len(content)
        if not content and not (self.path.exists() and self.path.stat().st_size):
            return []
        try:
            header, *records = map(json.loads, content.splitlines())
            is_newer = header[FORMAT_KEY] > FORMAT_VERSION
        except ValueError, KeyError, TypeError:
            raise InputError(f"{self.path} is corrupt, or is not a journal of the labelling app.") from None
        if is_newer:
            raise InputError(f"{self.path} was written by a newer sctopoprop. Upgrade it to resume.")
        if header != self._header:
            raise InputError(f"{self.path} holds the labels of other cells. Choose another output, or delete it.")
        return records

    def append_records(self, records: list[Record]) -> None:
        with lock_output(self.path):
            self.check_current()
            if self._content_size:
                content = _encode_records(records)
                self._append_content(content)
            else:
                content = _encode_records([self._header, *records])
                with write_atomically(self.path) as temporary_path:
                    _write_durably(temporary_path, content, "wb")
            self._content_size += len(content)

    def check_current(self) -> None:
        size = self.path.stat().st_size if self.path.exists() else 0
        if size < self._content_size or self._read_lines(self._content_size):
            raise InputError(
                f"Another app or program has changed {self.path}. Continue there, or start this app again."
            )

    def _append_content(self, content: bytes) -> None:
        os.truncate(self.path, self._content_size)
        try:
            _write_durably(self.path, content, "ab")
        except OSError:
            os.truncate(self.path, self._content_size)
            raise

    def _read_lines(self, offset: int) -> bytes:
        if not self.path.exists():
            return b""
        with self.path.open("rb") as file:
            file.seek(offset)
            content = file.read()
        return content[: content.rfind(b"\n") + 1]


def _encode_records(records: list[Record]) -> bytes:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def _write_durably(path: Path, content: bytes, mode: str) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
