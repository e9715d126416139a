"""The state that every open page follows by long polling."""

import threading
from typing import Any

POLL_TIMEOUT_SECONDS = 20


class StatusChannel:
    """JSON values, with a `serial` that grows at each change. Any thread may use it."""

    def __init__(self, **values: Any) -> None:
        self._values = values | {"serial": 0}
        self._condition = threading.Condition()
        self._is_closed = False

    def get_values(self) -> dict[str, Any]:
        return self._values

    def update(self, **values: Any) -> None:
        with self._condition:
            if (updated := self._values | values) != self._values:
                self._values = updated | {"serial": updated["serial"] + 1}
                self._condition.notify_all()

    def wait_for_change(self, serial: int) -> dict[str, Any]:
        with self._condition:
            self._condition.wait_for(lambda: self._is_closed or self._values["serial"] != serial, POLL_TIMEOUT_SECONDS)
            return self._values

    def close(self) -> None:
        """End all waits."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
