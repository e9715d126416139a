"""The figure size and the legend of an embedding that is coloured by cell type."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sctopoprop._domain.colors import BASE_COLORS
from sctopoprop.pl import _style as style
from sctopoprop.pl._point_labels import BOX_STYLE, add_point_labels
from sctopoprop.pl._scatter import EmbeddingScatter
from sctopoprop.pl._style import AxesLike

MAX_UNNUMBERED_TYPES = len(BASE_COLORS)  # further colours resemble earlier ones

# Sizes in inches.
MIN_NUMBERED_PANEL_SIZE = 4.4
MAX_NUMBERED_PANEL_SIZE = 6.4
PANEL_SIZE_PER_TYPE = 0.05


class TypeMap:
    """Identifies the cell types of a scatter plot: a few by colour, and many by numbers on the map and in the legend.

    Call `create_panels`, draw the cells, and then call `draw_legend`.
    """

    def __init__(self, scatter: EmbeddingScatter) -> None:
        self._scatter = scatter
        type_sizes = np.bincount(scatter.type_codes + 1, minlength=1)[1:]
        n_types = np.count_nonzero(type_sizes)
        self._codes = np.sort(np.argsort(-type_sizes, kind="stable")[: min(n_types, style.MAX_NAMES)])
        self._is_numbered = n_types > MAX_UNNUMBERED_TYPES
        self._figure_placement: dict[str, Any] = {}
        self._names: list[object] = []
        self._handles: list[Line2D] = []

        for number, code in enumerate(self._codes, start=1):
            name = scatter.type_names[code]
            handle = style.make_legend_handle(scatter.colors[code])
            self.add_legend_entry(handle, f"{number}: {name}" if self._is_numbered else name)
        if n_types > len(self._codes):
            self.add_legend_entry(
                style.make_legend_handle("none"), f"{n_types - len(self._codes):,} rarer types unlisted"
            )
        if scatter.type_names and (scatter.type_codes < 0).any():
            self.add_legend_entry(style.make_legend_handle(scatter.colors[-1]), scatter.type_names[-1])

    def add_legend_entry(self, handle: Line2D, name: object) -> None:
        """Append an entry to the legend."""
        self._handles.append(handle)
        self._names.append(name)

    def create_panels(self, ax: AxesLike, n_panels: int = 1, extra_width: float = 0) -> list[Axes]:
        """Return the Axes in `ax`, or new square panels in a figure that fits the legend."""
        if ax is not None or not self._is_numbered:
            extra_width += style.estimate_legend_width(self._names)
            return style.create_panels(ax, [style.PANEL_SIZE] * n_panels, style.PANEL_SIZE, extra_width)
        size = np.clip(PANEL_SIZE_PER_TYPE * len(self._codes), MIN_NUMBERED_PANEL_SIZE, MAX_NUMBERED_PANEL_SIZE)
        self._scatter.marker_area *= size / style.PANEL_SIZE
        width = n_panels * size + extra_width
        if n_panels == 1:
            n_columns = math.ceil(style.estimate_legend_height(len(self._names)) / (size - style.X_AXIS_HEIGHT))
            self._figure_placement = {"loc": "outside right center", "ncols": n_columns}
            return style.create_panels(ax, [width], size, style.estimate_legend_width(self._names, n_columns))
        n_columns = style.fit_legend_columns(self._names, width)
        self._figure_placement = {"loc": "outside lower center", "ncols": n_columns}
        height = size + style.estimate_legend_height(len(self._names), n_columns)
        return style.create_panels(ax, [size] * n_panels, height, extra_width)

    def draw_legend(self, ax: Axes) -> None:
        """Add the legend, and the numbers of the cell types if there are many."""
        if self._is_numbered:
            for number, code in enumerate(self._codes, start=1):
                center = self._scatter.get_center(np.flatnonzero(self._scatter.type_codes == code))
                box_style = BOX_STYLE | {"edgecolor": self._scatter.colors[code], "linewidth": style.LINE_WIDTH}
                add_point_labels(ax, center[None], [number], size=style.SMALL_FONT_SIZE, bbox=box_style)
        if self._figure_placement:
            style.add_figure_legend(ax, self._handles, self._names, **self._figure_placement)
        elif self._names:
            style.add_legend(ax, self._handles, self._names)
