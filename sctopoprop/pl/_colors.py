"""Colour constants, and the colours of cell types."""

import json
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib.colors import LinearSegmentedColormap, is_color_like, to_hex, to_rgba_array

from sctopoprop._anndata.colors import read_colors, select_colors
from sctopoprop._anndata.keys import get_colors_key
from sctopoprop._domain.colors import generate_default_colors
from sctopoprop._utils.exceptions import emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FloatMatrix

FOREGROUND_COLOR = "#222222"
ACCENT_COLOR = "#2b6a9b"
GRAY = "#b4b4b4"
LIGHT_GRAY = "#dddddd"
SEQUENTIAL_COLORMAP = LinearSegmentedColormap.from_list("heat", [LIGHT_GRAY, "#f0a35e", "#c0392b", "#4a0d2c"])


def make_palette(n_colors: int) -> FloatMatrix:
    """Return distinct RGBA colours. None is grey, which is reserved for unassigned cells."""
    return to_rgba_array(list(islice(generate_default_colors(), n_colors)))


def get_type_colors(adata: AnnData, key: str, cell_types: pd.Index) -> FloatMatrix:
    """Return an RGBA row per cell type, and a last row for unassigned cells.

    Colours in `uns` take precedence. The other rows get default colours that differ from all of those.
    """
    user_colors = _read_user_colors(adata, key, cell_types)
    used_colors = {to_hex(color) for color in user_colors if color is not None}
    palette = make_palette(len(cell_types) + 1)
    unused_colors = (color for color in palette if to_hex(color) not in used_colors)
    type_colors = [next(unused_colors) if color is None else color for color in user_colors]
    unassigned_color = next(unused_colors) if GRAY in used_colors else GRAY
    return to_rgba_array([*type_colors, unassigned_color])


def _read_user_colors(adata: AnnData, key: str, cell_types: pd.Index) -> list[Any]:
    """Return a matplotlib colour per cell type, or None where `uns` has no valid one."""
    colors = [_translate_r_color(color) for color in select_colors(read_colors(adata, [key]), cell_types)]
    invalid_colors = [color for color in colors if color is not None and not is_color_like(color)]
    if invalid_colors:
        emit_warning(
            f"uns[{get_colors_key(key)!r}] contains invalid colours: {format_examples(invalid_colors)}. "
            "Default colours replace them."
        )
    return [color if is_color_like(color) else None for color in colors]


def _translate_r_color(color: Any) -> Any:
    """Return the hex code of an R colour name that matplotlib lacks, and any other value unchanged."""
    if not isinstance(color, str):
        return color
    return _load_r_colors().get(color.replace(" ", "").lower(), color)  # R ignores spaces and letter case


@cache
def _load_r_colors() -> dict[str, str]:
    """Load the X11 colour names (`rgb.txt`) that R accepts and matplotlib does not. They include scanpy's."""
    return json.loads(files("sctopoprop.pl").joinpath("r_colors.json").read_bytes())
