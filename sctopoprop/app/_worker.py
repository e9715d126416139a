"""The single thread that computes. Only the requests that need its results wait for it."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from sctopoprop._utils.logging import logger


class Worker:
    """`report_task` gets the description and any progress of the running task, and "" at its end.

    The package's warnings from this thread go to `report_warning`, because the user is looking at the page.
    """

    def __init__(self, report_task: Callable[[str, float | None], None], report_warning: Callable[[str], None]) -> None:
        self._executor = ThreadPoolExecutor(1, "sctopoprop-app")
        self._report_task = report_task
        self._report_warning = report_warning
        self._thread_id: int | None = None

    def submit_task[Result](self, task: Callable[[], Result]) -> Future[Result]:
        return self._executor.submit(self._run_task, task)

    def report_progress(self, description: str, n_finished: int, n_tasks: int) -> None:
        self._report_task(description, n_finished / n_tasks)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _run_task[Result](self, task: Callable[[], Result]) -> Result:
        self._thread_id = threading.get_ident()
        logger.addFilter(self._divert_record)
        try:
            return task()
        finally:
            logger.removeFilter(self._divert_record)
            self._report_task("", None)

    def _divert_record(self, record: logging.LogRecord) -> bool:
        if record.thread != self._thread_id or record.levelno > logging.WARNING:
            return True
        if record.levelno == logging.WARNING:
            self._report_warning(record.getMessage())
        return False
