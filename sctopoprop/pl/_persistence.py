"""The persistence barcode plot."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._pipeline.group_genes import GENE_SEPARATOR
from sctopoprop._utils.typing import FloatMatrix
from sctopoprop._utils.validation import check_integer
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import ACCENT_COLOR, FOREGROUND_COLOR, GRAY
from sctopoprop.pl._inputs import (
    read_persistence,
)
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import estimate_text_width, format_names

# Sizes in inches.
PANEL_WIDTH = 2.6
MIN_FIGURE_HEIGHT = 3.2
VERTICAL_MARGIN = 1.3

# Sizes in rows.
BAR_HEIGHT = 0.6
BAR_MARGIN = 0.7
MIN_ROWS = 12

N_LABEL_GENES = 2
THRESHOLD_STYLE: dict[str, Any] = {"color": FOREGROUND_COLOR, "linestyle": "-", "linewidth": 0.8}
INFINITE_BAR_FACTOR = 1.1  # an infinite bar ends at this multiple of the largest finite value


@document_parameters
def barcode(
    adata: AnnData, *, n: int = 30, key: str = DEFAULT_KEY, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    """Plot the barcodes of :func:`~sctopoprop.tl.persistence`: H0, density basins and, if computed, H1.

    Intervals that are no longer than the noise threshold are grey. An arrowhead marks an infinite interval. Each
    basin is labelled with its main cell type and its top marker genes.

    Parameters
    ----------
    n
        The maximum number of intervals per panel. The longest are drawn.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.persistence(adata)
    >>> components_ax, basins_ax = stp.pl.barcode(adata, show=False)
    """
    check_integer("n", n)
    persistence = read_persistence(adata, key)
    basins = persistence["basins"]
    n_panels = 3 if "h1" in persistence else 2
    thresholds = persistence.get("thresholds", {})
    n = min(n, style.MAX_NAMES)
    basin_names = [_format_basin(name, row) for name, row in basins.head(n).iterrows()]
    height = max(MIN_FIGURE_HEIGHT, style.ROW_HEIGHT * len(basin_names) + VERTICAL_MARGIN)
    panels = style.create_panels(ax, [PANEL_WIDTH] * n_panels, height, estimate_text_width(basin_names))

    _draw_intervals(panels[0], np.asarray(persistence["h0"]), n, thresholds.get("h0"))
    title = "Components (H0)" if persistence["exact"] else "Components (H0, approximate)"
    panels[0].set(xlabel="Distance", title=title)
    if len(panels) > 1:
        _draw_intervals(panels[1], np.c_[np.zeros(len(basins)), basins["prominence"]], n, thresholds.get("basins"))
        panels[1].set_yticks(range(len(basin_names)), format_names(basin_names))  # the table has the same order
        panels[1].set(xlabel="Prominence in log density", title="Density basins")
    if len(panels) > 2:
        _draw_intervals(panels[2], np.asarray(persistence["h1"]).reshape(-1, 2), n, thresholds.get("h1"))
        panels[2].set(xlabel="Distance", title="Loops (H1)")
    if thresholds:
        handles = [style.make_legend_handle(color, marker="s") for color in (ACCENT_COLOR, GRAY)]
        handles.append(style.make_legend_handle("none", marker="", **THRESHOLD_STYLE))
        style.add_legend_below(panels[0], handles, ["longer than noise", "within noise", "noise threshold"])
    return style.finalize_plot(panels, ax, show)


def _format_basin(name: object, row: pd.Series) -> str:
    genes = ", ".join(row.get("genes", "").split(GENE_SEPARATOR)[:N_LABEL_GENES])
    return "; ".join(filter(None, [f"{name}: {row['n_cells']:,.0f} cells", row.get("main_type"), genes]))


def _draw_intervals(ax: Axes, intervals: FloatMatrix, max_intervals: int, threshold: float | None) -> None:
    """Draw the longest (birth, death) intervals from top to bottom."""
    lengths = intervals[:, 1] - intervals[:, 0]
    drawn_indices = np.argsort(-lengths, kind="stable")[:max_intervals]
    births, deaths = intervals[drawn_indices].T
    rows = np.arange(len(drawn_indices))
    threshold_x = births + (threshold or 0)
    max_x = INFINITE_BAR_FACTOR * np.r_[intervals[np.isfinite(intervals)], threshold_x].max(initial=0) or 1
    colors = np.where(deaths > threshold_x, ACCENT_COLOR, GRAY)
    ax.barh(rows, np.minimum(deaths, max_x) - births, height=BAR_HEIGHT, left=births, color=colors)
    if threshold is not None:
        ax.vlines(threshold_x, rows - 0.5, rows + 0.5, **THRESHOLD_STYLE)
    infinite_rows = rows[np.isinf(deaths)]
    ax.plot(np.full(len(infinite_rows), max_x), infinite_rows, ">", color=FOREGROUND_COLOR, markersize=5)
    last_row = max(len(rows), MIN_ROWS) - 1
    ax.set(yticks=[], ylim=(last_row + BAR_MARGIN, -BAR_MARGIN))
    if len(intervals) > max_intervals:
        ax.set_ylabel(f"Longest {max_intervals} of {len(intervals):,} intervals")
