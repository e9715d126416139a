"""The default colors of cell types."""

import colorsys
import re
from collections.abc import Iterator, Sequence
from itertools import count

# matplotlib's tab20, dark shades first, without the grays that mark unassigned cells.
BASE_COLORS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf"),
    *("#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#dbdb8d", "#9edae5"),
)
GOLDEN_ANGLE = 0.381966  # in turns
SATURATIONS = (0.9, 0.65, 0.4)
BRIGHTNESSES = (0.55, 0.9)


def generate_default_colors() -> Iterator[str]:
    """Yield an endless sequence of hex colors in which neighbors differ clearly."""
    yield from BASE_COLORS
    for step in count():
        saturation = SATURATIONS[step % len(SATURATIONS)]
        brightness = BRIGHTNESSES[step % len(BRIGHTNESSES)]
        yield format_hex_color(colorsys.hsv_to_rgb(step * GOLDEN_ANGLE % 1, saturation, brightness))


def format_hex_color(channels: Sequence[float]) -> str:
    """Return the hex code of RGB or RGBA values from 0 to 1."""
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def parse_hex_color(color: object) -> str | None:
    """Return a hex code without its alpha, or None for any other value."""
    match = re.match(r"#[0-9a-fA-F]{6}", str(color))
    return match and match[0]


def fill_missing_colors(colors: Sequence[str | None]) -> list[str]:
    """Replace each None by a default color that is not in use."""
    used = {color.lower()[:7] for color in colors if color is not None}  # without the alpha of a hex color
    unused = (color for color in generate_default_colors() if color not in used)
    return [next(unused) if color is None else color for color in colors]
