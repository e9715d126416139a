"""Format user-supplied names as plot text."""

import re
from collections.abc import Iterable

import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

MAX_NAME_LENGTH = 72  # characters
TITLE_LINE_LENGTH = 18  # characters
FONT_SIZE = 7  # points
POINTS_PER_INCH = 72
HINTING_FACTOR = 1.04  # text in a raster image is wider than its outline

# A hyphen is no boundary: it is a sign in "CD5-", and part of the word in "pre-B".
WORD_PATTERN = re.compile(r"[^ _/]+[ _/]*|[ _/]+")
NUMBER_PATTERN = re.compile(r"^\d+: ")  # the number of a list entry does not make its name unique


def escape_text(name: object) -> str:
    """Return `name` on one line, escaped so that matplotlib does not parse it as mathtext."""
    return _normalize_whitespace(name).replace("$", r"\$")


def format_names(names: Iterable[object]) -> list[str]:
    """Escape names, and omit the middle words of long ones unless that creates duplicates."""
    return [escape_text(name) for name in _abbreviate_names(names)]


def format_title(name: object) -> str:
    """Return `name` wrapped between words to the width of a narrow panel. A longer word stays complete."""
    lines = [""]
    for word in WORD_PATTERN.findall(_abbreviate_name(_normalize_whitespace(name))):
        if lines[-1] and len(lines[-1] + word.rstrip()) > TITLE_LINE_LENGTH:
            lines.append("")
        lines[-1] += word
    return "\n".join(map(escape_text, lines))


def estimate_text_width(names: Iterable[object], font_size: float = FONT_SIZE) -> float:
    """Return the width of the widest formatted name, in inches."""
    font = FontProperties(size=font_size)
    widths = (text_to_path.get_text_width_height_descent(name, font, False)[0] for name in _abbreviate_names(names))
    return HINTING_FACTOR * max(widths, default=0) / POINTS_PER_INCH


def _normalize_whitespace(name: object) -> str:
    return " ".join(str(name).split())


def _abbreviate_names(names: Iterable[object]) -> list[str]:
    full_names = pd.Series([_normalize_whitespace(name) for name in names])
    short_names = full_names.map(_abbreviate_name)
    is_duplicate = short_names.map(lambda name: NUMBER_PATTERN.sub("", name)).duplicated(keep=False)
    return list(short_names.mask(is_duplicate, full_names))


def _abbreviate_name(name: str) -> str:
    """Replace the middle words of a long name with an ellipsis. The first and the last word always remain."""
    words = WORD_PATTERN.findall(name)
    abbreviation = name
    while len(abbreviation) > MAX_NAME_LENGTH and len(words) > 2:
        middle = len(words) // 2
        del words[middle]
        abbreviation = f"{''.join(words[:middle])}… {''.join(words[middle:])}"
    return min(name, abbreviation, key=len)
