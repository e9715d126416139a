"""Figure layout and shared plot elements. Styles are set on each Axes, so rcParams are never modified."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure, SubplotParams
from matplotlib.image import PcolorImage
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, ScaledTranslation

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FloatMatrix, FloatVector
from sctopoprop.pl._colors import FOREGROUND_COLOR, LIGHT_GRAY
from sctopoprop.pl._text import FONT_SIZE, POINTS_PER_INCH, estimate_text_width, format_names
from sctopoprop.pl._ticks import NameLocator, set_name_ticks

# Plain aliases, which the API reference expands.
AxesLike = Axes | Sequence[Axes] | np.ndarray | None
PlotResult = Axes | list[Axes] | None

# Sizes in points.
SMALL_FONT_SIZE = 6
AXIS_LABEL_FONT_SIZE = 8
TITLE_FONT_SIZE = 9
LINE_WIDTH = 0.6
TICK_STYLE: dict[str, Any] = {"labelsize": FONT_SIZE, "length": 2, "width": LINE_WIDTH}

# Sizes in inches.
MAX_FIGURE_SIZE = 24  # memory grows with the number of pixels
PANEL_SIZE = 3.6
PANEL_PADDING = 0.07
ROW_HEIGHT = 0.14
COMPACT_ROW_HEIGHT = 0.9 * ROW_HEIGHT
LEGEND_ROW_HEIGHT = 0.125
LEGEND_VERTICAL_MARGIN = 0.9
LEGEND_HANDLE_WIDTH = 0.24
LEGEND_PADDING = 0.15
X_AXIS_HEIGHT = 0.35
COLORBAR_PADDING = 0.08
COLORBAR_WIDTH = 0.1
MAX_COLORBAR_HEIGHT = 1.8
MIN_HEATMAP_CELL_SIZE = 0.105
HEATMAP_CELL_SIZE = 0.4
HEATMAP_MARGIN = 0.6
HEATMAP_PREFERRED_MAX_SIZE = 3.4
MAX_HORIZONTAL_LABEL_WIDTH = 0.35

MAX_NAMES = 150  # rows, columns or cell types of one panel
MAX_LEGEND_ENTRIES = MAX_NAMES + 10
LINE_SPACING = 1.05  # the minimum distance between names, relative to the font size
MAX_PANELS_PER_ROW = 4
MAX_HORIZONTAL_LABELS = 8
MAX_LEGEND_ROWS = 32
LEGEND_STYLE: dict[str, Any] = {
    "fontsize": FONT_SIZE,
    "frameon": False,
    "labelspacing": 0.25,
    "handletextpad": 0.4,
    "columnspacing": 0.8,
    "handlelength": 1.2,
}
COLORBAR_HEIGHT_FRACTION = 0.5

MAX_ANNOTATED_HEATMAP_SIZE = 16  # rows or columns
MAX_SMALL_HEATMAP_SIZE = 32  # a larger one has smaller names and guide lines
GUIDE_LINE_STEP = 5  # rows or columns
MIN_ANNOTATED_FRACTION = 0.005  # smaller values round to 0%
DARK_CELL_FRACTION = 0.55  # larger values need white text


def create_panels(
    ax: AxesLike, widths: Sequence[float], height: float = PANEL_SIZE, extra_width: float = 0
) -> list[Axes]:
    """Return the Axes in `ax`, or a new row of panels. `extra_width` is the room for labels and legends, in inches."""
    if ax is None:
        figure = create_figure(sum(widths) + extra_width, height)
        return list(figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0])
    return validate_panels(ax, len(widths))


def create_panel_grid(
    ax: AxesLike, n_panels: int, panel_width: float, panel_height: float, legend_names: Sequence[object] = ()
) -> list[Axes]:
    """Return the Axes in `ax`, or new rows of equal panels with room for the legend of `add_grid_legend`."""
    if ax is not None:
        return validate_panels(ax, n_panels)
    n_columns = max(min(n_panels, MAX_PANELS_PER_ROW), math.isqrt(n_panels))
    n_rows = math.ceil(n_panels / n_columns)
    width = n_columns * panel_width
    height = n_rows * panel_height
    if legend_names:
        width += estimate_legend_width(legend_names)
        height = max(height, estimate_legend_height(min(len(legend_names), MAX_LEGEND_ROWS)) + X_AXIS_HEIGHT)
    figure = create_figure(width, height)
    return [figure.add_subplot(n_rows, n_columns, index + 1) for index in range(n_panels)]


def create_figure(width: float, height: float) -> Figure:
    """Return an empty figure. Neither side exceeds `MAX_FIGURE_SIZE`."""
    size = (min(width, MAX_FIGURE_SIZE), min(height, MAX_FIGURE_SIZE))
    layout = ConstrainedLayoutEngine(w_pad=PANEL_PADDING)
    # Panels fill the figure until the layout runs, so that no tick label is omitted prematurely.
    return plt.figure(figsize=size, layout=layout, subplotpars=SubplotParams(0, 0, 1, 1, 0, 0))


def validate_panels(ax: AxesLike, max_panels: int) -> list[Axes]:
    """Return the Axes that the user passed as a list."""
    panels = list(np.ravel(np.asarray(ax, dtype=object)))
    if not 0 < len(panels) <= max_panels or not all(isinstance(panel, Axes) for panel in panels):
        raise InputError(f"`ax` must be one matplotlib Axes per panel, and at most {max_panels}, got {ax!r}.")
    return panels


def finalize_plot(panels: list[Axes], ax: AxesLike, show: bool | None) -> PlotResult:
    """Style the panels, then show or return them. By default the figure is shown only if `ax` is None."""
    for panel in panels:
        panel.grid(False)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_linewidth(LINE_WIDTH)
        panel.tick_params(length=TICK_STYLE["length"], width=LINE_WIDTH)
        panel.title.set_fontsize(TITLE_FONT_SIZE)
        for axis in (panel.xaxis, panel.yaxis):
            if not isinstance(axis.get_major_locator(), NameLocator):  # names have their own size
                axis.set_tick_params(labelsize=FONT_SIZE)
            axis.label.set_fontsize(AXIS_LABEL_FONT_SIZE)
            axis.get_offset_text().set_fontsize(SMALL_FONT_SIZE)
    if show or (show is None and ax is None):
        plt.show()
        return None
    return panels[0] if len(panels) == 1 else panels


def make_legend_handle(color: Any, /, **properties: Any) -> Line2D:
    """Return a marker for a legend. `properties` override its `Line2D` properties."""
    defaults = {"marker": "o", "linestyle": "", "markersize": 5, "markerfacecolor": color, "markeredgewidth": 0}
    return Line2D([], [], **(defaults | properties))


def add_legend(ax: Axes, handles: Sequence[Any], names: Iterable[object], **placement: Any) -> None:
    """Add a legend, by default to the right of the panel. Entries beyond `MAX_LEGEND_ENTRIES` are only counted."""
    if not placement:
        placement = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": _count_legend_columns(len(handles))}
    _create_legend(ax.legend, handles, list(names), placement)


def add_legend_below(ax: Axes, handles: Sequence[Any], names: Iterable[object], n_columns: int = 1) -> None:
    """Add a legend below the label of the x axis."""
    transform = ax.transAxes + ScaledTranslation(0, -X_AXIS_HEIGHT, ax.figure.dpi_scale_trans)
    add_legend(
        ax, handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=transform, ncols=n_columns
    )


def add_figure_legend(ax: Axes, handles: Sequence[Any], names: Iterable[object], **placement: Any) -> None:
    """Add a legend to the figure of `ax`. In one from `create_figure`, `loc` can start with "outside"."""
    _create_legend(ax.figure.legend, handles, list(names), placement)


def add_grid_legend(panels: list[Axes], ax: AxesLike, handles: Sequence[Any], names: Sequence[object]) -> None:
    """Add a legend to the right of all panels of `create_panel_grid`, or of the last one that the user passed."""
    if ax is None:
        add_figure_legend(
            panels[0], handles, names, loc="outside right center", ncols=_count_legend_columns(len(names))
        )
    else:
        add_legend(panels[-1], handles, names)


def _create_legend(
    create: Callable[..., Legend], handles: Sequence[Any], names: Sequence[object], placement: dict[str, Any]
) -> None:
    if len(handles) > MAX_LEGEND_ENTRIES:
        handles = [*handles[: MAX_LEGEND_ENTRIES - 1], make_legend_handle("none")]
    # The names are set afterwards, because matplotlib drops an entry whose label starts with an underscore.
    legend = create(handles, ["placeholder"] * len(handles), **LEGEND_STYLE, **placement)
    for entry, name in zip(legend.get_texts(), format_names(_limit_legend_names(names)), strict=True):
        entry.set_text(name)


def _limit_legend_names(names: Sequence[object]) -> Sequence[object]:
    if len(names) <= MAX_LEGEND_ENTRIES:
        return names
    return [*names[: MAX_LEGEND_ENTRIES - 1], f"and {len(names) - MAX_LEGEND_ENTRIES + 1:,} more"]


def estimate_legend_width(names: Sequence[object], n_columns: int | None = None) -> float:
    """Return the width of a legend, in inches. By default it has the columns that `add_legend` gives it."""
    widths = np.array([estimate_text_width([name]) for name in _limit_legend_names(names)])
    return _sum_column_widths(widths, n_columns or _count_legend_columns(len(names)))


def fit_legend_columns(names: Sequence[object], max_width: float) -> int:
    """Return the largest number of legend columns within `max_width` inches, and at least 1."""
    widths = np.array([estimate_text_width([name]) for name in _limit_legend_names(names)])
    n_columns = 1
    while n_columns < len(widths) and _sum_column_widths(widths, n_columns + 1) <= max_width:
        n_columns += 1
    return n_columns


def _sum_column_widths(text_widths: FloatVector, n_columns: int) -> float:
    columns = np.array_split(text_widths, n_columns)
    return sum(column.max() + LEGEND_HANDLE_WIDTH for column in columns if len(column)) + LEGEND_PADDING


def estimate_legend_height(n_entries: int, n_columns: int = 1) -> float:
    """Return the height of a legend, in inches."""
    return LEGEND_ROW_HEIGHT * math.ceil(min(n_entries, MAX_LEGEND_ENTRIES) / n_columns) + LEGEND_PADDING


def estimate_figure_height(n_legend_entries: int) -> float:
    """Return the height in inches of a figure that fits a default panel and its legend."""
    legend_height = estimate_legend_height(n_legend_entries, _count_legend_columns(n_legend_entries))
    return max(PANEL_SIZE, legend_height + LEGEND_VERTICAL_MARGIN)


def _count_legend_columns(n_entries: int) -> int:
    return max(math.ceil(min(n_entries, MAX_LEGEND_ENTRIES) / MAX_LEGEND_ROWS), 1)


def add_colorbar(ax: Axes, mappable: ScalarMappable, label: str) -> None:
    """Add a colour bar as an inset, which does not move the figure's other Axes."""
    colorbar_ax = ax.inset_axes((0, 0, 1, 1))
    colorbar_ax.set_axes_locator(partial(_locate_colorbar, ax))
    colorbar = ax.figure.colorbar(mappable, cax=colorbar_ax)
    colorbar.set_label(label, fontsize=FONT_SIZE)
    colorbar.ax.tick_params(**TICK_STYLE)
    colorbar.ax.yaxis.get_offset_text().set_fontsize(SMALL_FONT_SIZE)
    colorbar.ax.spines[:].set_visible(False)


def _locate_colorbar(ax: Axes, *_: object) -> Bbox:
    """Return the bounds of the colour bar of `ax`, in figure coordinates. Its width is independent of the panel's."""
    panel = ax.bbox.transformed(ax.figure.dpi_scale_trans.inverted())
    height = min(COLORBAR_HEIGHT_FRACTION * panel.height, MAX_COLORBAR_HEIGHT)
    bottom = panel.y0 + (panel.height - height) / 2
    bounds = Bbox.from_bounds(panel.x1 + COLORBAR_PADDING, bottom, COLORBAR_WIDTH, height)
    return bounds.transformed(ax.figure.dpi_scale_trans - ax.figure.transSubfigure)


def set_row_labels(ax: Axes, names: Sequence[object] | pd.Index, font_size: float = FONT_SIZE) -> None:
    """Label the integer positions of the y axis, from top to bottom. If they do not fit, only every n-th is shown."""
    set_name_ticks(ax.yaxis, format_names(names), LINE_SPACING * font_size / POINTS_PER_INCH)
    ax.tick_params("y", labelsize=font_size)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)


def set_column_labels(ax: Axes, names: Sequence[object] | pd.Index, font_size: float = FONT_SIZE) -> None:
    """Label the integer positions of the x axis, vertically unless the names are few and short."""
    text_width = estimate_text_width(names, font_size) if len(names) <= MAX_HORIZONTAL_LABELS else math.inf
    is_horizontal = text_width < MAX_HORIZONTAL_LABEL_WIDTH
    min_spacing = text_width if is_horizontal else LINE_SPACING * font_size / POINTS_PER_INCH
    set_name_ticks(ax.xaxis, format_names(names), min_spacing)
    ax.tick_params("x", labelsize=font_size, labelrotation=0 if is_horizontal else 90)
    ax.set_xlim(-0.5, max(len(names), 1) - 0.5)


def estimate_heatmap_size(n_rows: int) -> float:
    """Return the length in inches of a heatmap side with `n_rows` rows or columns."""
    preferred_size = min(HEATMAP_CELL_SIZE * n_rows + HEATMAP_MARGIN, HEATMAP_PREFERRED_MAX_SIZE)
    small_size = COMPACT_ROW_HEIGHT * min(n_rows, MAX_SMALL_HEATMAP_SIZE)
    return max(preferred_size, small_size, MIN_HEATMAP_CELL_SIZE * min(n_rows, MAX_LEGEND_ENTRIES))


def get_name_font_size(n_names: int) -> float:
    """Return the font size of the `n_names` row or column names of a heatmap."""
    return SMALL_FONT_SIZE if n_names > MAX_SMALL_HEATMAP_SIZE else FONT_SIZE


def draw_heatmap(ax: Axes, fractions: FloatMatrix, row_names: pd.Index, column_names: pd.Index, label: str) -> None:
    """Draw fractions as percentages. A small heatmap also shows them as text, and a large one has guide lines."""
    y_edges, x_edges = (np.arange(size + 1) - 0.5 for size in fractions.shape)
    extent = (x_edges[0], x_edges[-1], y_edges[-1], y_edges[0])
    # `imshow` resamples in floating point, which takes over 30 bytes per output pixel.
    image = PcolorImage(ax, x_edges, y_edges, 100 * fractions, cmap="Blues", norm=Normalize(0, 100), extent=extent)
    ax.add_image(image)
    add_colorbar(ax, image, label)
    set_row_labels(ax, row_names, get_name_font_size(len(row_names)))
    set_column_labels(ax, column_names, get_name_font_size(len(column_names)))
    if max(fractions.shape) > MAX_SMALL_HEATMAP_SIZE:
        line_style: dict[str, Any] = {"colors": LIGHT_GRAY, "linewidths": 0.4}
        ax.hlines(y_edges[::GUIDE_LINE_STEP], x_edges[0], x_edges[-1], **line_style)
        ax.vlines(x_edges[::GUIDE_LINE_STEP], y_edges[0], y_edges[-1], **line_style)
    if max(fractions.shape) > MAX_ANNOTATED_HEATMAP_SIZE:
        return
    for row, column in np.argwhere(fractions >= MIN_ANNOTATED_FRACTION):
        fraction = fractions[row, column]
        color = "white" if fraction > DARK_CELL_FRACTION else FOREGROUND_COLOR
        ax.text(column, row, f"{100 * fraction:.0f}", size=SMALL_FONT_SIZE, ha="center", va="center", color=color)
