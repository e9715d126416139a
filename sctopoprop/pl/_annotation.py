"""Plots of labels, confidence and novelty on a 2-D embedding."""

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._docs import document_parameters
from sctopoprop._domain.result import CellStatus
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.typing import FloatVector, IndexArray
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import FOREGROUND_COLOR, GRAY, SEQUENTIAL_COLORMAP
from sctopoprop.pl._point_labels import add_label_obstacles
from sctopoprop.pl._scatter import EmbeddingScatter, subsample_points
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._type_map import TypeMap

MAX_UNTHINNED_OUTLINES = 100
MAX_OUTLINED_CELLS = 300
MAX_OUTLINE_CANDIDATES = 1000
MIN_OUTLINE_DISTANCE = 0.025  # relative to the data range
OUTLINE_EXTRA_AREA = 8  # square points
MIN_OUTLINE_AREA = 10  # square points
CONFIDENCE_COLORBAR_WIDTH = 0.4  # inches
NOVELTY_COLORBAR_WIDTH = 0.6  # inches


@document_parameters
def annotation(
    adata: AnnData,
    *,
    basis: str | None = None,
    confidence: bool = True,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot the cell types and their probabilities on a 2-D embedding. Manually labelled cells are outlined.

    More than 18 cell types are numbered on the embedding and in the legend, which lists the 150 largest.

    Parameters
    ----------
    confidence
        Add a panel with the probability of each cell's most probable type.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> types_ax, confidence_ax = stp.pl.annotation(adata, show=False)
    """
    stored = StoredAnnotation(adata, key)
    labeled_indices = np.flatnonzero(stored.get_status_mask(CellStatus.GIVEN))
    scatter = EmbeddingScatter(adata, key, basis)
    outlined_indices = _select_outlined_cells(scatter, labeled_indices)
    type_map = TypeMap(scatter)
    if len(labeled_indices):
        handle = style.make_legend_handle("white", markeredgecolor=FOREGROUND_COLOR, markeredgewidth=0.7)
        type_map.add_legend_entry(handle, _format_outline_entry(len(outlined_indices), len(labeled_indices)))

    panels = type_map.create_panels(ax, 2, CONFIDENCE_COLORBAR_WIDTH) if confidence else type_map.create_panels(ax)
    scatter.draw_types(panels[0])
    _draw_outlines(panels[0], scatter, outlined_indices)
    panels[0].set_title("Cell type")
    type_map.draw_legend(panels[0])
    if len(panels) > 1:
        _draw_confidence(panels[1], scatter, stored.read_column(stored.keys.probability).to_numpy())
    return style.finalize_plot(panels, ax, show)


def _select_outlined_cells(scatter: EmbeddingScatter, labeled_indices: IndexArray) -> IndexArray:
    """Return all of a few labelled cells. Of many, return a sample whose outlines do not overlap."""
    if len(labeled_indices) <= MAX_UNTHINNED_OUTLINES:
        return labeled_indices
    sample = subsample_points(scatter.type_codes[labeled_indices], MAX_OUTLINE_CANDIDATES)
    candidates = labeled_indices[sample[::-1]]  # rare types first
    data_ranges = np.fmax.reduce(scatter.coordinates) - np.fmin.reduce(scatter.coordinates)
    coordinates = scatter.coordinates[candidates] / np.maximum(data_ranges, EPSILON)
    selected: list[int] = []
    for index in np.flatnonzero(np.isfinite(coordinates).all(axis=1)):
        if (np.linalg.norm(coordinates[selected] - coordinates[index], axis=1) >= MIN_OUTLINE_DISTANCE).all():
            selected.append(int(index))
    return candidates[selected[:MAX_OUTLINED_CELLS]]


def _format_outline_entry(n_outlined: int, n_labeled: int) -> str:
    if n_outlined == n_labeled:
        return "input label"
    return f"input ({n_outlined} of {n_labeled:,} shown)"


def _draw_outlines(ax: Axes, scatter: EmbeddingScatter, cell_indices: IndexArray) -> None:
    area = max(scatter.marker_area + OUTLINE_EXTRA_AREA, MIN_OUTLINE_AREA)
    colors = scatter.colors[scatter.type_codes[cell_indices]]
    scatter.draw_cells(ax, cell_indices, s=area, c=colors, edgecolors="black", linewidths=0.7, rasterized=False)
    add_label_obstacles(ax, scatter.coordinates[cell_indices])


def _draw_confidence(ax: Axes, scatter: EmbeddingScatter, probabilities: FloatVector) -> None:
    # The probability of an unassigned cell only ranks the known types, so it is not shown.
    values = np.where(scatter.type_codes >= 0, probabilities, np.nan)
    colormap = colormaps["viridis"].with_extremes(bad=GRAY)
    scatter.draw_values(ax, values, "Maximum probability", plotnonfinite=True, cmap=colormap, vmin=0, vmax=1)
    ax.set_title("Confidence")


@document_parameters
def novelty(
    adata: AnnData, *, basis: str | None = None, key: str = DEFAULT_KEY, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    """Plot the novelty scores and the names of the unknown populations on a 2-D embedding.

    Returns
    -------
    `None` if the figure is shown, otherwise the Axes.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> ax = stp.pl.novelty(adata, show=False)
    """
    stored = StoredAnnotation(adata, key)
    scores = stored.read_column(stored.keys.novelty).to_numpy()
    populations = stored.read_column(stored.keys.population)
    scatter = EmbeddingScatter(adata, key, basis)
    # Each population is a group of its own in the subsample, and high scores are drawn on top.
    population_codes = len(scatter.type_names) + populations.cat.codes.astype(int)
    cell_indices = subsample_points(np.where(populations.isna(), scatter.type_codes, population_codes))
    scatter.cell_indices = cell_indices[np.argsort(scores[cell_indices])]

    panels = style.create_panels(ax, [style.PANEL_SIZE], extra_width=NOVELTY_COLORBAR_WIDTH)
    label = "Novelty score (clipped below the median)"
    scatter.draw_values(panels[0], scores, label, cmap=SEQUENTIAL_COLORMAP, vmin=np.median(scores))
    for name, member_indices in populations.groupby(populations, observed=True).indices.items():
        scatter.draw_group_name(panels[0], member_indices, name)
    panels[0].set_title("Novelty")
    return style.finalize_plot(panels, ax, show)
