"""The plot of prediction sets."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._docs import document_parameters
from sctopoprop._utils.arrays import compute_group_means
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import ACCENT_COLOR, LIGHT_GRAY
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import estimate_text_width
from sctopoprop.pl._type_pairs import format_selection_note, select_confused_types

# Sizes in inches.
HISTOGRAM_WIDTH = 1.8
VERTICAL_MARGIN = 0.7
HORIZONTAL_MARGIN = 1.6

MAX_HISTOGRAM_ASPECT = 1.3  # the histogram is unreadable at the height of a large heatmap
MIN_HISTOGRAM_BINS = 3
HISTOGRAM_X_MARGIN = 0.6


@document_parameters
def sets(adata: AnnData, *, key: str = DEFAULT_KEY, ax: AxesLike = None, show: bool | None = None) -> PlotResult:
    """Plot the sizes of the prediction sets, and how often the sets of each predicted type contain each other type.

    Manually labelled and unassigned cells are excluded. Of more than 150 cell types, the 150 that co-occur most
    often are shown.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> sizes_ax, cooccurrence_ax = stp.pl.sets(adata, show=False)
    """
    stored = StoredAnnotation(adata, key)
    is_predicted = stored.is_predicted
    if not is_predicted.any():
        raise InputError(f"No prediction sets to plot: all cells of {key!r} are manually labelled or unassigned.")
    prediction_sets = stored.prediction_sets[is_predicted]
    type_codes = stored.best_labels.codes[is_predicted]
    cooccurrence = compute_group_means(prediction_sets, type_codes, len(stored.classes))
    shown_codes = select_confused_types(cooccurrence)
    type_names = stored.classes[shown_codes]
    cooccurrence = cooccurrence[np.ix_(shown_codes, shown_codes)]
    np.fill_diagonal(cooccurrence, np.nan)

    heatmap_size = style.estimate_heatmap_size(len(type_names))
    label_width = estimate_text_width(type_names, style.get_name_font_size(len(type_names)))
    height = heatmap_size + label_width + VERTICAL_MARGIN
    panels = style.create_panels(ax, [HISTOGRAM_WIDTH, heatmap_size], height, label_width + HORIZONTAL_MARGIN)
    _draw_size_histogram(panels[0], prediction_sets.sum(axis=1))
    if ax is None:
        panels[0].set(box_aspect=min(heatmap_size / HISTOGRAM_WIDTH, MAX_HISTOGRAM_ASPECT), anchor="N")
    if len(panels) > 1:
        style.draw_heatmap(panels[1], cooccurrence, type_names, type_names, "% of the predicted type")
        title = "Co-occurrence" + format_selection_note(len(type_names), len(stored.classes))
        panels[1].set(xlabel="Other type in the set", ylabel="Predicted type", title=title, facecolor=LIGHT_GRAY)
    return style.finalize_plot(panels, ax, show)


def _draw_size_histogram(ax: Axes, set_sizes: IndexArray) -> None:
    sizes, counts = np.unique(set_sizes, return_counts=True)
    ax.bar(sizes, 100 * counts / counts.sum(), color=ACCENT_COLOR)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="Prediction set size", ylabel="% of cells", title=f"Mean size {set_sizes.mean():.2f}")
    ax.set_xlim(1 - HISTOGRAM_X_MARGIN, max(int(sizes.max()), MIN_HISTOGRAM_BINS) + HISTOGRAM_X_MARGIN)
