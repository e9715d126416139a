"""Argument checks that raise `InputError`, and imports of optional dependencies."""

import importlib
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType
from typing import Literal

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples


def check_integer(name: str, value: object, minimum: int = 1) -> None:
    """Require an integer of at least `minimum`."""
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"`{name}` must be an integer >= {minimum}, got {value!r}.")


def check_interval(
    name: str, value: object, low: float, high: float, closed: Literal["both", "neither"] = "both"
) -> None:
    """Require a real number in the closed or open interval from `low` to `high`."""
    if closed == "both":
        is_valid = isinstance(value, Real) and low <= float(value) <= high
        interval = f"[{low:g}, {high:g}]"
    else:
        is_valid = isinstance(value, Real) and low < float(value) < high
        interval = f"({low:g}, {high:g})"
    if not is_valid:
        raise InputError(f"`{name}` must be a number in {interval}, got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Require one of the strings in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"`{name}` must be one of {format_examples(choices, 20)}, got {value!r}.")


def import_optional(module: str, extra: str) -> ModuleType:
    """Import a module that the package extra `extra` installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{module} is required. Install it with: pip install 'sctopoprop[{extra}]'") from error
