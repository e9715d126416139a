"""The package logger and message formatting."""

import logging
from collections.abc import Iterable
from itertools import islice

logger = logging.getLogger("sctopoprop")


def format_examples(values: Iterable[object], max_count: int = 5) -> str:
    """Return the first `max_count` values, quoted and comma-separated, with "..." if there are more."""
    quoted = [repr(str(value)) for value in islice(values, max_count + 1)]
    if len(quoted) > max_count:
        quoted[max_count] = "..."
    return ", ".join(quoted) or "none"
