"""The package's exception and warning types."""

import warnings
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]


class InputError(ValueError):
    """An input or an option is invalid. The message names the cause."""


class DataWarning(UserWarning):
    """The result is valid, but the input has a property that should be checked."""


def emit_warning(message: str) -> None:
    """Emit a `DataWarning` that is attributed to the first stack frame outside the package."""
    warnings.warn(message, DataWarning, skip_file_prefixes=(str(PACKAGE_DIRECTORY),))
