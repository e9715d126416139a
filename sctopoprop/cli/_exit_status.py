"""Exit statuses, and the handling of SIGTERM."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

SIGNAL_STATUS_OFFSET = 128  # the convention of POSIX shells


class ExitStatus(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE_ERROR = 2
    REFERENCE_MISMATCH = 3
    INTERRUPTED = SIGNAL_STATUS_OFFSET + signal.SIGINT
    TERMINATED = SIGNAL_STATUS_OFFSET + signal.SIGTERM


class ReferenceMismatchError(Exception):
    """The reference match is worse than `--require-match` accepts."""


class TerminationRequest(KeyboardInterrupt):
    """SIGTERM was received. Libraries that clean up after Ctrl-C do so for this subclass too."""


@contextmanager
def raise_on_sigterm() -> Iterator[None]:
    """Convert SIGTERM to `TerminationRequest`, so that temporary files and locks are released."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, _raise_termination_request)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _raise_termination_request(*_: object) -> None:
    if not isinstance(sys.exception(), TerminationRequest):  # a second signal must not interrupt the cleanup
        raise TerminationRequest
