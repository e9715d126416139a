"""Terminal output: results on stdout, and single-line log messages on stderr that name options by their flags."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sctopoprop._utils.exceptions import DataWarning
from sctopoprop._utils.logging import logger
from sctopoprop.cli._options import FLAG_BY_PARAMETER, NEGATIVE_FLAG_BY_PARAMETER
from sctopoprop.cli._progress_bar import ProgressBarHandler, clear_progress_bar

PARAMETER_NAMES = "|".join(FLAG_BY_PARAMETER)
PYTHON_SYNTAX_PATTERN = re.compile(
    rf"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)   # quoted user text, which is not changed
    | `(?P<parameter>{PARAMETER_NAMES})`
    | (?<![^\s(])(?<!\w\()(?P<keyword>{PARAMETER_NAMES})=(?:(?P<boolean>True|False)|(?=['"]))
    | (?P<function>`(?:tl|get|pl)\.\w+`)""",
    re.VERBOSE,
)
NEGATED_FLAG_PREFIXES = ("--no-", "--uncapped")  # flags that set their parameter to False


def escape_control_characters(value: object) -> str:
    """Return `value` as text that cannot move the cursor or start a line."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(value))


def print_output(text: str = "") -> None:
    """Print to stdout. Characters that its encoding lacks are escaped."""
    clear_progress_bar()
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Otherwise the interpreter fails again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` may stop early
            raise OSError(error.errno, f"Cannot write to stdout: {error.strerror}") from None


def format_os_error(error: OSError) -> str:
    """Return the message of `error` without its "[Errno N]" prefix."""
    message = error.strerror or str(error)
    return message if error.filename is None else f"{message}: {error.filename}"


def replace_parameters_with_flags(message: str) -> str:
    """Rewrite `use_rep` as --use-rep, use_rep='X' as --use-rep 'X', and adapt=True as --adapt."""
    return PYTHON_SYNTAX_PATTERN.sub(_get_replacement, message)


def _get_replacement(match: re.Match[str]) -> str:
    if match["function"]:
        return f"Python's {match[0]}"
    if match["parameter"]:
        return FLAG_BY_PARAMETER[match["parameter"]]
    if not match["keyword"]:
        return match[0]
    flag = FLAG_BY_PARAMETER[match["keyword"]]
    if not match["boolean"]:
        return f"{flag} "
    flag_value = not flag.startswith(NEGATED_FLAG_PREFIXES)
    if match["boolean"] == str(flag_value):
        return flag
    return NEGATIVE_FLAG_BY_PARAMETER.get(match["keyword"], match[0])


class SingleLineFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return prefix + escape_control_characters(replace_parameters_with_flags(record.getMessage()))


@contextmanager
def log_to_stderr(*, quiet: bool) -> Iterator[None]:
    """Print the package's log and each distinct warning to stderr."""
    logged_warnings: set[str] = set()

    def log_warning(message: Warning | str, *_: object, **__: object) -> None:
        text = " ".join(str(message).splitlines())
        if text not in logged_warnings:
            logged_warnings.add(text)
            logger.warning("%s", text)

    previous_level = logger.level
    previous_propagate = logger.propagate
    has_bar = sys.stderr.isatty()
    handler = ProgressBarHandler() if has_bar else logging.StreamHandler()
    handler.setFormatter(SingleLineFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.DEBUG if has_bar else logging.INFO)
    logger.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            # A user cannot act on a deprecation between libraries. Appending keeps `python -W error` in force.
            warnings.simplefilter("ignore", FutureWarning, append=True)
            warnings.showwarning = log_warning
            yield
    finally:
        logger.removeHandler(handler)
        handler.close()
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate
