"""Run cleanup handlers before SIGTERM ends the process."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

RETRY_DELAY_SECONDS = 0.05
SIGTERM_EXIT_STATUS = 128 + signal.SIGTERM  # the shell's convention


@contextmanager
def unwind_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception inside the block, then end the process. An existing handler is kept."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    termination = SystemExit(SIGTERM_EXIT_STATUS)
    previous_hook = sys.unraisablehook
    was_signaled = False

    def raise_termination(*_: object) -> None:
        nonlocal was_signaled
        was_signaled = True
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second signal must not interrupt the cleanup
        sys.unraisablehook = retry_termination
        raise termination

    def retry_termination(unraisable: Any) -> None:
        # Python discards an exception that is raised in a finalizer, and h5py runs one after most writes.
        if unraisable.exc_value is not termination:
            previous_hook(unraisable)
            return
        signal.signal(signal.SIGTERM, raise_termination)
        threading.Timer(RETRY_DELAY_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()

    signal.signal(signal.SIGTERM, raise_termination)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if was_signaled:
            signal.raise_signal(signal.SIGTERM)
            raise termination  # the first process of a container ignores a signal that has no handler
