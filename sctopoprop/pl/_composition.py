"""The plot of cell type composition per sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import Rng, resolve_seed
from sctopoprop._session.composition import DEFAULT_COVERAGE, count_samples, tabulate_fractions
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray
from sctopoprop._utils.validation import check_interval
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import FOREGROUND_COLOR, LIGHT_GRAY, get_type_colors
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import escape_text, estimate_text_width, format_title

N_DEFAULT_TYPES = 3
MAX_BAR_TYPES = 24
MAX_TYPES_IN_SHORT_FIGURE = 12
BAR_HEIGHT = 0.8  # rows

# Sizes in inches.
BAR_PANEL_WIDTH = 2.8
INTERVAL_PANEL_WIDTH = 1.5
SHORT_FIGURE_HEIGHT = 2.4
VERTICAL_MARGIN = 1


@document_parameters
def composition(
    adata: AnnData,
    sample_key: str,
    *,
    types: str | Sequence[object] | None = None,
    sort_by: str | None = None,
    coverage: float = DEFAULT_COVERAGE,
    rng: Rng = 0,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot each sample's cell type composition as a stacked bar, and the intervals of selected cell types.

    The values are those of :func:`~sctopoprop.get.composition`. The bars merge all but the 24 largest types.

    Parameters
    ----------
    sample_key
        The obs column of samples.
    types
        The cell types that get a panel of intervals. By default the three whose fraction varies most between samples.
    sort_by
        An obs column, such as the condition, by which samples are sorted and labelled. A sample with several values
        gets a bar for each.
    coverage
        The probability level of the intervals.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> bars_ax, trunk_ax = stp.pl.composition(adata, "donor", types="trunk", show=False)
    """
    check_interval("coverage", coverage, 0, 1, closed="neither")
    seed = resolve_seed(rng)
    sample_counts = count_samples(adata, key, sample_key, sort_by)
    type_names = sample_counts.cell_types
    sample_labels = list(sample_counts.samples.categories)
    percentages = 100 * sample_counts.counts / sample_counts.counts.sum(axis=1, keepdims=True)
    present_codes = np.flatnonzero(percentages.any(axis=0))
    if types is None:
        selected_codes = _select_variable_types(percentages, present_codes)
    else:
        selected_codes = _get_type_codes(types, type_names)
    colors = get_type_colors(adata, key, type_names[:-1])
    bar_percentages, bar_colors, legend_names = _merge_small_types(percentages, colors, type_names)

    panels = _create_panels(ax, len(selected_codes), sample_labels, legend_names)
    _draw_stacked_bars(panels[0], bar_percentages, bar_colors)
    panels[0].set(xlim=(0, 100), xlabel="% of cells", ylabel=escape_text(sample_key), title="Composition")
    style.set_row_labels(panels[0], sample_labels)
    if len(panels) > 1:
        table = tabulate_fractions(sample_counts, coverage, seed)
        lower_bounds, upper_bounds = 100 * table[["low", "high"]].to_numpy().T.reshape(2, *percentages.shape)
        for panel, code in zip(panels[1:], selected_codes, strict=False):
            _draw_intervals(panel, percentages[:, code], lower_bounds[:, code], upper_bounds[:, code], colors[code])
            panel.set(xlabel=f"% of cells,\n{100 * coverage:g}% interval", title=format_title(type_names[code]))
    handles = [style.make_legend_handle(color, marker="s") for color in bar_colors]
    style.add_legend(panels[-1], handles, legend_names)
    return style.finalize_plot(panels, ax, show)


def _merge_small_types(
    percentages: FloatMatrix, colors: FloatMatrix, type_names: pd.Index
) -> tuple[FloatMatrix, FloatMatrix, list[object]]:
    """Keep the types that reach the largest fractions, because more colours could not be told apart."""
    maxima = percentages.max(axis=0)
    codes = np.sort(np.argsort(-maxima, kind="stable")[: min(np.count_nonzero(maxima), MAX_BAR_TYPES)])
    n_merged = np.count_nonzero(maxima) - len(codes)
    if not n_merged:
        return percentages[:, codes], colors[codes], list(type_names[codes])
    merged_percentages = np.delete(percentages, codes, axis=1).sum(axis=1)
    names = [*type_names[codes], f"other types ({n_merged:,})"]
    return np.c_[percentages[:, codes], merged_percentages], np.r_[colors[codes], to_rgba_array(LIGHT_GRAY)], names


def _select_variable_types(percentages: FloatMatrix, candidate_codes: IndexArray) -> IndexArray:
    deviations = percentages[:, candidate_codes].std(axis=0)
    return candidate_codes[np.argsort(-deviations, kind="stable")[:N_DEFAULT_TYPES]]


def _get_type_codes(types: str | Sequence[object], type_names: pd.Index) -> IndexArray:
    requested = [types] if isinstance(types, str) else list(types)
    missing = [name for name in requested if name not in type_names]
    if missing:
        raise InputError(
            f"`types` not found in the annotation: {format_examples(missing)}. "
            f"Available cell types: {format_examples(type_names, max_count=20)}."
        )
    return type_names.get_indexer(requested)


def _create_panels(
    ax: AxesLike, n_interval_panels: int, sample_labels: list[object], legend_names: list[object]
) -> list[Axes]:
    min_height = SHORT_FIGURE_HEIGHT
    if len(legend_names) > MAX_TYPES_IN_SHORT_FIGURE:
        min_height = style.estimate_figure_height(len(legend_names))
    height = max(min_height, style.ROW_HEIGHT * len(sample_labels) + VERTICAL_MARGIN)
    widths = [BAR_PANEL_WIDTH] + [INTERVAL_PANEL_WIDTH] * n_interval_panels
    extra_width = style.estimate_legend_width(legend_names) + estimate_text_width(sample_labels)
    return style.create_panels(ax, widths, height, extra_width)


def _draw_stacked_bars(ax: Axes, percentages: FloatMatrix, colors: FloatMatrix) -> None:
    rows, columns = np.nonzero(percentages)
    right = percentages.cumsum(axis=1)[rows, columns]
    left = right - percentages[rows, columns]
    x = np.column_stack([left, right, right, left])
    y = rows[:, None] + BAR_HEIGHT / 2 * np.array([-1, -1, 1, 1])
    ax.add_collection(PolyCollection(list(np.stack([x, y], axis=-1)), facecolors=colors[columns], linewidths=0))


def _draw_intervals(
    ax: Axes, percentages: FloatVector, lower_bounds: FloatVector, upper_bounds: FloatVector, color: FloatVector
) -> None:
    rows = np.arange(len(percentages))
    ax.hlines(rows, lower_bounds, upper_bounds, color=color, linewidth=1.2)
    ax.scatter(
        percentages, rows, s=16, color=color, edgecolors=FOREGROUND_COLOR, linewidths=0.4, zorder=3, clip_on=False
    )
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), yticks=[])
