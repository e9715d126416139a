"""The plot of the labelled cells that contribute to one prediction."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from sctopoprop._anndata.format_v1 import PREDICT_TOOL, get_run_metadata
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._domain.label_table import (
    get_type_indices,
)
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FloatMatrix, FloatVector
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import FOREGROUND_COLOR, LIGHT_GRAY
from sctopoprop.pl._scatter import EmbeddingScatter
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import estimate_text_width
from sctopoprop.tl import Explanation

MAX_CELLS_PER_TYPE = 10
MIN_PATH_WIDTH = 0.4  # points
PATH_WIDTH_RANGE = 2  # points
BAR_PANEL_WIDTH = 2.2  # inches
FIGURE_MARGIN = 0.4  # inches
MAX_BARS = 40
ZOOM_MARGIN_FACTOR = 1.4
MIN_ZOOM_FRACTION = 0.15  # of the embedding's range
MAX_ZOOM_FRACTION = 0.5


@document_parameters
def explanation(
    adata: AnnData,
    explanation: Explanation,
    *,
    basis: str | None = None,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot the graph paths from labelled cells to an explained cell, and each labelled cell's contribution.

    After :func:`~sctopoprop.tl.predict`, these cells are the supporting cells of the query. If the paths
    cover a small part of the embedding, that part is magnified.

    Parameters
    ----------
    explanation
        The result of :func:`~sctopoprop.tl.explain`.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> paths_ax, contributions_ax = stp.pl.explanation(adata, stp.tl.explain(adata, 200), show=False)
    """
    _validate_explanation(adata, explanation)
    scatter = EmbeddingScatter(adata, key, basis)
    attributions = explanation.labels.groupby("label", sort=False).head(MAX_CELLS_PER_TYPE).head(MAX_BARS)
    cell_types = attributions["label"].drop_duplicates()
    colors = _get_colors(scatter, attributions["label"])
    is_prediction = get_run_metadata(adata, key).get("tool") == PREDICT_TOOL
    cells_name = "supporting query cells" if is_prediction else "labelled cells"

    legend_names = [*cell_types, f"{explanation.cell} (explained cell)"]
    widths = [max(style.PANEL_SIZE, style.estimate_legend_width(legend_names, n_columns=1)), BAR_PANEL_WIDTH]
    extra_width = estimate_text_width(attributions.index) + FIGURE_MARGIN
    height = max(style.PANEL_SIZE, style.ROW_HEIGHT * len(attributions) + FIGURE_MARGIN)
    panels = style.create_panels(ax, widths, height + style.estimate_legend_height(len(legend_names)), extra_width)
    _draw_paths(panels[0], scatter, attributions, colors)
    path_indices = np.concatenate([[explanation.position], attributions["position"], *attributions["path"]])
    is_zoomed = _zoom_to_points(panels[0], scatter.coordinates[path_indices.astype(int)])
    panels[0].set_title(f"Paths from the {cells_name}" + (" (detail)" if is_zoomed else ""))
    _draw_explained_cell(panels[0], scatter.coordinates[explanation.position])
    handles = [style.make_legend_handle(color) for color in _get_colors(scatter, cell_types)]
    handles.append(style.make_legend_handle(FOREGROUND_COLOR, marker="*", markersize=8))
    style.add_legend_below(panels[0], handles, legend_names)
    if len(panels) > 1:
        _draw_contributions(panels[1], attributions["share"], colors)
        panels[1].set_title(cells_name.capitalize())
        if len(attributions) < len(explanation.labels):
            panels[1].set_ylabel(f"{len(attributions)} of {len(explanation.labels):,} cells shown")
    return style.finalize_plot(panels, ax, show)


def _validate_explanation(adata: AnnData, explanation: Explanation) -> None:
    if not isinstance(explanation, Explanation):
        raise InputError(f"`explanation` must be a result of `tl.explain`, got {type(explanation).__name__}.")
    cell_indices = [*explanation.labels["position"], explanation.position]
    cell_names = [*explanation.labels.index, explanation.cell]
    if max(cell_indices) >= adata.n_obs or list(adata.obs_names[cell_indices]) != cell_names:
        raise InputError(
            "`explanation` does not match `adata.obs_names`: the cells or their order differ. Run `tl.explain` again."
        )


def _get_colors(scatter: EmbeddingScatter, cell_types: pd.Series) -> FloatMatrix:
    return scatter.colors[get_type_indices(cell_types, scatter.type_names)]


def _draw_paths(ax: Axes, scatter: EmbeddingScatter, attributions: pd.DataFrame, colors: FloatMatrix) -> None:
    """Draw all cells, then each labelled cell with its path. The line width increases with the contribution."""
    scatter.draw_cells(ax, scatter.cell_indices, color=LIGHT_GRAY)
    paths = [scatter.coordinates[np.asarray(path, dtype=int)] for path in attributions["path"]]
    weights = attributions["share"].clip(lower=0) / max(attributions["share"].max(), EPSILON)
    line_widths = MIN_PATH_WIDTH + PATH_WIDTH_RANGE * weights
    ax.add_collection(LineCollection(paths, colors=colors, linewidths=line_widths, alpha=0.8))
    labeled_indices = attributions["position"].to_numpy()
    scatter.draw_cells(
        ax, labeled_indices, s=22, c=colors, edgecolors=FOREGROUND_COLOR, linewidths=0.6, zorder=3, rasterized=False
    )


def _zoom_to_points(ax: Axes, coordinates: FloatMatrix) -> bool:
    """Limit the view to `coordinates` if they cover a small part of it, and return whether they do."""
    view_size = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1)
    fraction = ZOOM_MARGIN_FACTOR * np.max(np.ptp(coordinates, axis=0) / view_size)
    if not 0 < fraction < MAX_ZOOM_FRACTION:
        return False
    center = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    half_size = max(fraction, MIN_ZOOM_FRACTION) * view_size / 2
    x_limits, y_limits = np.c_[center - half_size, center + half_size]
    ax.set(xlim=x_limits, ylim=y_limits)
    return True


def _draw_explained_cell(ax: Axes, coordinates: FloatVector) -> None:
    x, y = coordinates
    ax.plot(x, y, "*", markersize=12, color=FOREGROUND_COLOR, markeredgecolor="white", markeredgewidth=0.6, zorder=4)


def _draw_contributions(ax: Axes, contributions: pd.Series, colors: FloatMatrix) -> None:
    ax.barh(range(len(contributions)), contributions, height=0.7, color=colors)
    style.set_row_labels(ax, contributions.index)
    ax.locator_params(axis="x", nbins=3)
    ax.set_xlabel("Contribution to the type's score")
