"""The plot of a comparison of cell type composition between conditions."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullLocator

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import Rng, resolve_seed
from sctopoprop._session.composition import SIGNIFICANCE_LEVEL, CompositionComparison, compare_conditions
from sctopoprop._utils.typing import FloatMatrix, FloatVector
from sctopoprop._utils.validation import check_integer
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import FOREGROUND_COLOR, GRAY, LIGHT_GRAY, make_palette
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import estimate_text_width

N_DEFAULT_TYPES = 30
ROW_FILL = 0.8  # the fraction of a row that its conditions occupy
BAND_FILL = 0.8  # the fraction of a condition's band that its samples occupy
PERCENTAGE_TICKS = [0, 0.1, 1, 10, 100]
STRIPE_COLOR = "#f4f4f4"

# Sizes in inches.
SAMPLE_PANEL_WIDTH = 3
EFFECT_PANEL_WIDTH = 2.2
SAMPLE_HEIGHT = 0.04
BAND_HEIGHT_RANGE = (0.13, 0.26)
VERTICAL_MARGIN = 0.9


@document_parameters
def composition_changes(
    adata: AnnData,
    sample_key: str,
    condition_key: str,
    *,
    baseline: object = None,
    pair_key: str | None = None,
    n_types: int = N_DEFAULT_TYPES,
    rng: Rng = 0,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot each sample's fraction of each cell type, beside the effects of :func:`~sctopoprop.tl.compare_composition`.

    With `pair_key` and two conditions, lines join the samples of a pair.

    Parameters
    ----------
    n_types
        The maximum number of cell types. They are sorted by their smallest p-value.
    key
        The `key_added` of an annotation, or any other obs column of cell types.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(1000)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:100])
    >>> samples_ax, effects_ax = stp.pl.composition_changes(adata, "donor", "condition", pair_key="donor", show=False)
    """
    check_integer("n_types", n_types)
    comparison = compare_conditions(adata, sample_key, condition_key, baseline, pair_key, key, resolve_seed(rng))
    return plot_comparison(comparison, n_types, ax, show)


def plot_comparison(
    comparison: CompositionComparison, n_types: int = N_DEFAULT_TYPES, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    conditions = comparison.conditions.categories
    min_p_values = comparison.table.groupby("type", sort=False)["p_value"].min().sort_values(kind="stable")
    max_samples = comparison.conditions.value_counts().max()
    row_height = np.clip(SAMPLE_HEIGHT * max_samples, *BAND_HEIGHT_RANGE) * len(conditions)
    max_rows = max(int((style.MAX_FIGURE_SIZE - VERTICAL_MARGIN) / row_height), 1)
    cell_types = min_p_values.index[: min(n_types, max_rows)]
    colors = make_palette(len(conditions))
    legend_names = [
        f"{conditions[0]} (baseline)",
        *conditions[1:],
        f"adjusted p < {SIGNIFICANCE_LEVEL:g}",
        "not significant",
    ]
    handles = [
        *map(style.make_legend_handle, colors),
        style.make_legend_handle(FOREGROUND_COLOR, marker="D", markersize=4),
        style.make_legend_handle(
            "white", marker="D", markersize=4, markeredgecolor=FOREGROUND_COLOR, markeredgewidth=0.8
        ),
    ]

    height = max(row_height * len(cell_types), style.estimate_legend_height(min(len(handles), style.MAX_LEGEND_ROWS)))
    extra_width = estimate_text_width(cell_types) + style.estimate_legend_width(legend_names)
    panels = style.create_panels(ax, [SAMPLE_PANEL_WIDTH, EFFECT_PANEL_WIDTH], height + VERTICAL_MARGIN, extra_width)
    offsets = ROW_FILL * ((np.arange(len(conditions)) + 0.5) / len(conditions) - 0.5)
    _draw_samples(panels[0], comparison, cell_types, offsets, colors)
    is_complete = len(cell_types) == len(min_p_values)
    panels[0].set_title("Samples" if is_complete else f"Samples (top {len(cell_types)} of {len(min_p_values):,} types)")
    style.set_row_labels(panels[0], cell_types)
    if len(panels) > 1:
        _draw_effects(panels[1], comparison, cell_types, offsets, colors)
    for panel in panels:
        for row in range(0, len(cell_types), 2):
            panel.axhspan(row - 0.5, row + 0.5, color=STRIPE_COLOR, linewidth=0, zorder=0)
    style.add_legend(panels[-1], handles, legend_names)
    return style.finalize_plot(panels, ax, show)


def _draw_samples(
    ax: Axes, comparison: CompositionComparison, cell_types: pd.Index, offsets: FloatVector, colors: FloatMatrix
) -> None:
    counts = comparison.counts
    x = 100 * counts[cell_types].to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    codes = comparison.conditions.codes
    # Each sample has its own height in the band of its condition, so that equal fractions do not coincide.
    ranks = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    spreads = BAND_FILL * (offsets[1] - offsets[0]) * ((ranks + 0.5) / np.bincount(codes)[codes] - 0.5)
    y = (offsets[codes] + spreads)[:, None] + np.arange(len(cell_types))
    if comparison.pairs is not None and len(offsets) == 2:
        points = np.stack([x, y], axis=-1).swapaxes(0, 1)
        pairs = pd.Series(codes).groupby(comparison.pairs.codes).indices.values()
        ax.add_collection(
            LineCollection([row[pair] for pair in pairs for row in points], colors=LIGHT_GRAY, linewidths=0.5)
        )
    sample_colors = colors[codes].repeat(len(cell_types), axis=0)
    ax.scatter(x, y, s=11, c=sample_colors, edgecolors="white", linewidths=0.3, zorder=3, clip_on=False)
    ax.set_xscale("symlog", linthresh=PERCENTAGE_TICKS[1], linscale=0.5)
    ax.set_xticks(PERCENTAGE_TICKS, [f"{tick:g}" for tick in PERCENTAGE_TICKS])
    ax.xaxis.set_minor_locator(NullLocator())
    lower_limit = max(tick for tick in PERCENTAGE_TICKS[:-1] if tick <= x.min())
    ax.set(xlim=(lower_limit, PERCENTAGE_TICKS[-1]), xlabel="% of the sample's cells")


def _draw_effects(
    ax: Axes, comparison: CompositionComparison, cell_types: pd.Index, offsets: FloatVector, colors: FloatMatrix
) -> None:
    table = comparison.table[comparison.table["type"].isin(cell_types)].dropna()
    codes = comparison.conditions.categories.get_indexer(table["condition"])
    centered_offsets = offsets - offsets[1:].mean()
    y = cell_types.get_indexer(table["type"]) + centered_offsets[codes]
    is_significant = table["p_adjusted"].to_numpy()[:, None] < SIGNIFICANCE_LEVEL
    ax.axvline(0, color=GRAY, linewidth=style.LINE_WIDTH)
    ax.hlines(y, table["ci_lower"], table["ci_upper"], colors=colors[codes], linewidths=1)
    face_colors = np.where(is_significant, colors[codes], 1)
    ax.scatter(
        table["log2_fold_change"], y, 12, face_colors, marker="D", edgecolors=colors[codes], linewidths=0.8, zorder=3
    )
    for row in np.flatnonzero(~cell_types.isin(table["type"])).tolist():
        ax.text(0.02, row, "too few cells", transform=ax.get_yaxis_transform(), size=style.SMALL_FONT_SIZE, va="center")
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.set(ylim=(len(cell_types) - 0.5, -0.5), yticks=[], xlabel="log2 fold change, 95% interval", title="Effect")
