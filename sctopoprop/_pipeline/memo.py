"""An in-memory cache with explicit keys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class _Entry:
    input_digest: str
    value: Any
    content_digest: str | None


class Memo:
    """Keeps the latest value under each name, for as long as its inputs are the same."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    def get_or_compute[Value](
        self,
        name: str,
        input_digest: str,
        compute: Callable[[], Value],
        digest_content: Callable[[Value], str | None] = lambda value: None,
    ) -> Value:
        """Return the cached value or compute it. `digest_content` detects in-place changes to the value."""
        entry = self._entries.pop(name, None)
        if entry is None or entry.input_digest != input_digest or entry.content_digest != digest_content(entry.value):
            del entry  # frees the outdated value first
            value = compute()
            entry = _Entry(input_digest, value, digest_content(value))
        self._entries[name] = entry
        return entry.value

    def discard(self, name: str) -> None:
        self._entries.pop(name, None)
