"""Plots of the transition matrix and of the spectral modes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._utils.arrays import EPSILON, sample_indices
from sctopoprop._utils.sparse import replace_values
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector
from sctopoprop._utils.validation import check_integer
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import ACCENT_COLOR, FOREGROUND_COLOR, GRAY
from sctopoprop.pl._inputs import (
    read_eigenpairs,
    read_transition_matrix,
)
from sctopoprop.pl._point_labels import add_label_obstacles
from sctopoprop.pl._scatter import EmbeddingScatter
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._type_map import TypeMap

MAX_FLOW_CELLS = 100_000
MIN_CELLS_PER_BIN = 3
MIN_ARROW_LENGTH = 1e-6  # relative to the data range; shorter arrows are rounding errors
ARROW_CLIP_QUANTILE = 0.8  # arrows from this length quantile upwards have the maximum length
MAX_ARROW_LENGTH = 0.9  # in bins, so that adjacent arrows do not touch
ARROW_WIDTH = 0.014  # inches

# Sizes in inches.
MODE_PANEL_WIDTH = 2.3
MODE_PANEL_HEIGHT = 2.4
MODE_COLORBAR_WIDTH = 0.6

MODE_MARKER_SCALE = 0.5
MODE_SUPPORT_THRESHOLD = 1e-3  # relative to the largest magnitude; a localised mode is about 0 elsewhere
MODE_COLOR_QUANTILE = 0.98


@document_parameters
def flow(
    adata: AnnData,
    *,
    basis: str | None = None,
    grid: int = 20,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot the transition matrix as a vector field on a 2-D embedding.

    An arrow is the expected displacement of the cells in one grid bin, minus that of a uniform random walk on the same
    edges, which only drifts towards dense regions. There are therefore no arrows for `beta=0`. Many cell types are
    numbered, as in :func:`annotation`.

    Parameters
    ----------
    grid
        The number of bins along each axis.

    Returns
    -------
    `None` if the figure is shown, otherwise the Axes.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.transitions(adata, "time")
    >>> ax = stp.pl.flow(adata, show=False)
    """
    check_integer("grid", grid)
    transition_matrix = read_transition_matrix(adata, key)
    scatter = EmbeddingScatter(adata, key, basis)
    arrows = _compute_arrows(_compute_displacements(transition_matrix, scatter.coordinates), grid)

    type_map = TypeMap(scatter)
    panels = type_map.create_panels(ax)
    scatter.draw_types(panels[0], alpha=0.5)
    if arrows.empty:
        panels[0].set_title("Transition flow (undirected)")
    else:
        _draw_arrows(panels[0], arrows, grid)
        panels[0].set_title("Transition flow")
    type_map.draw_legend(panels[0])
    return style.finalize_plot(panels, ax, show)


def _compute_displacements(transition_matrix: CSRMatrix, coordinates: FloatMatrix) -> pd.DataFrame:
    """Return the coordinates and the expected displacement, relative to a uniform walk, of a subsample of cells."""
    cell_indices = sample_indices(len(coordinates), MAX_FLOW_CELLS, 0)
    transitions = transition_matrix[cell_indices]
    degrees = np.diff(transitions.indptr)
    uniform_probabilities = 1 / np.repeat(degrees, degrees)
    displacements = replace_values(transitions, transitions.data - uniform_probabilities) @ coordinates
    return pd.DataFrame(np.c_[coordinates[cell_indices], displacements], columns=["x", "y", "dx", "dy"]).dropna()


def _compute_arrows(cells: pd.DataFrame, n_bins: int) -> pd.DataFrame:
    """Average `cells` on a grid, at the centres of its bins. The column `length` is relative to the data range."""
    coordinates = cells[["x", "y"]].to_numpy()
    origin = coordinates.min(axis=0)
    data_ranges = np.maximum(np.ptp(coordinates, axis=0), EPSILON)
    bin_indices = np.minimum(np.floor(n_bins * (coordinates - origin) / data_ranges), n_bins - 1)
    x, y = (origin + (bin_indices + 0.5) * data_ranges / n_bins).T
    bins = cells.assign(x=x, y=y).groupby(["x", "y"])
    bin_sizes = bins.size()
    arrows = bins.mean()[bin_sizes >= min(MIN_CELLS_PER_BIN, bin_sizes.median())].reset_index()
    lengths = np.linalg.norm(arrows[["dx", "dy"]].to_numpy() / data_ranges, axis=1)
    return arrows.assign(length=lengths)[lengths > MIN_ARROW_LENGTH]


def _draw_arrows(ax: Axes, arrows: pd.DataFrame, n_bins: int) -> None:
    lengths = arrows["length"].to_numpy()
    scales = MAX_ARROW_LENGTH / (n_bins * np.maximum(lengths, np.quantile(lengths, ARROW_CLIP_QUANTILE)))
    centers = arrows[["x", "y"]].to_numpy()
    vectors = arrows[["dx", "dy"]].to_numpy() * scales[:, None]
    add_label_obstacles(ax, np.vstack([centers - vectors / 2, centers, centers + vectors / 2]))
    ax.quiver(
        *centers.T,
        *vectors.T,
        color=FOREGROUND_COLOR,
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=ARROW_WIDTH,
        headwidth=4,
        pivot="middle",
    )


@document_parameters
def modes(
    adata: AnnData,
    *,
    n: int = 3,
    basis: str | None = None,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot the eigenvalues of the graph, and its leading eigenvectors (modes) on a 2-D embedding.

    Parameters
    ----------
    n
        The number of modes to plot. The first mode is skipped, because it only reflects the node degrees.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.spectral_modes(adata, n_modes=10)
    >>> spectrum_ax, *mode_axes = stp.pl.modes(adata, show=False)
    """
    check_integer("n", n, minimum=0)
    eigenvectors, eigenvalues = read_eigenpairs(adata, key)
    scatter = EmbeddingScatter(adata, key, basis)
    scatter.marker_area *= MODE_MARKER_SCALE

    panels = style.create_panel_grid(
        ax, min(n + 1, len(eigenvalues)), MODE_PANEL_WIDTH + MODE_COLORBAR_WIDTH, MODE_PANEL_HEIGHT
    )
    _draw_spectrum(panels[0], eigenvalues, last_plotted_mode=len(panels))
    for mode_index, panel in enumerate(panels[1:], start=1):
        eigenvector = eigenvectors[:, mode_index]
        limit = _compute_color_limit(eigenvector)
        # A localised mode would be hidden by the cells where it is 0.
        scatter.cell_indices = scatter.cell_indices[np.argsort(np.abs(eigenvector[scatter.cell_indices]))]
        scatter.draw_values(panel, eigenvector, "Eigenvector entry", cmap="coolwarm", vmin=-limit, vmax=limit)
        panel.set_title(f"Mode {mode_index + 1} (eigenvalue {eigenvalues[mode_index]:.4f})")
    return style.finalize_plot(panels, ax, show)


def _draw_spectrum(ax: Axes, eigenvalues: FloatVector, last_plotted_mode: int) -> None:
    mode_numbers = np.arange(1, len(eigenvalues) + 1)
    is_plotted = (mode_numbers > 1) & (mode_numbers <= last_plotted_mode)
    ax.scatter(mode_numbers, eigenvalues, s=10, c=np.where(is_plotted, ACCENT_COLOR, GRAY), linewidths=0)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(xlabel="Mode", ylabel="Eigenvalue", title="Spectrum")


def _compute_color_limit(eigenvector: FloatVector) -> float:
    magnitudes = np.abs(eigenvector)
    if not magnitudes.any():
        return 1
    support_mask = magnitudes > MODE_SUPPORT_THRESHOLD * magnitudes.max()
    return float(np.quantile(magnitudes[support_mask], MODE_COLOR_QUANTILE))
