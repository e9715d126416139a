import io
import sys

import pytest

from sctopoprop._backend import context
from sctopoprop._utils.logging import logger
from sctopoprop.cli._console import log_to_stderr


def capture_progress(monkeypatch, *, is_terminal, quiet=False):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(context, "PROGRESS_INTERVAL_SECONDS", 0)
    with log_to_stderr(quiet=quiet):
        context.ComputeContext().map(abs, range(4), "Projecting cells")
        logger.warning("Done.")
    return stream.getvalue()


def test_progress_in_terminal_is_bar_that_next_message_replaces(monkeypatch):
    *bars, last_line = capture_progress(monkeypatch, is_terminal=True).split("\r")
    assert "Projecting cells:  25%|" in bars[1]
    assert bars[-1].isspace()
    assert last_line == "warning: Done.\n"


@pytest.mark.parametrize("options", [{"is_terminal": False}, {"is_terminal": True, "quiet": True}])
def test_progress_in_log_file_or_when_quiet_draws_no_bar(monkeypatch, options):
    assert capture_progress(monkeypatch, **options) == "warning: Done.\n"
