"""A progress bar on the last line of a terminal."""

import logging
from typing import Any, override

from sctopoprop._utils.logging import logger

BAR_FORMAT = "{l_bar}{bar}| {remaining} left"


class ProgressBarHandler(logging.StreamHandler[Any]):
    """Draws the records of `ProgressLogger` as a bar, which any other record replaces."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None

    @override
    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "progress"):
            self.clear_bar()
            super().emit(record)
            return
        from tqdm import tqdm

        description, n_finished, n_tasks = record.progress
        if self._bar is None or (self._bar.desc, self._bar.total) != (description, n_tasks) or n_finished < self._bar.n:
            self.clear_bar()
            self._bar = tqdm(
                desc=description,
                total=n_tasks,
                initial=n_finished,
                file=self.stream,
                leave=False,
                bar_format=BAR_FORMAT,
            )
        self._bar.update(n_finished - self._bar.n)

    @override
    def close(self) -> None:
        self.clear_bar()
        super().close()

    def clear_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def clear_progress_bar() -> None:
    for handler in logger.handlers:
        if isinstance(handler, ProgressBarHandler):
            handler.clear_bar()
