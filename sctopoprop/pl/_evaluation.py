"""Plots that compare predictions with the true cell types."""

import math
from itertools import compress, pairwise

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from scipy import sparse

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._docs import document_parameters
from sctopoprop._domain.label_table import LabelsLike, get_unassigned_name
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FloatMatrix
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import ACCENT_COLOR, FOREGROUND_COLOR, LIGHT_GRAY, make_palette
from sctopoprop.pl._inputs import (
    read_test_labels,
)
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import escape_text, estimate_text_width
from sctopoprop.pl._type_pairs import format_selection_note, select_confused_types

N_BINS = 10
BIN_BAR_WIDTH = 0.92 / N_BINS
REQUIRED_COLUMNS = ("split", "method", "transductive", "metric", "type", "mean", "low", "high")
DEFAULT_METRICS = ("accuracy", "macro_f1", "rare_recall")
METRIC_LABELS = {"macro_f1": "Macro-F1", "hierarchical_f1": "Hierarchical F1"}
SERIES_SPAN = 0.8  # the fraction of a row that its points occupy
COUNT_METRICS = ("set_size",)  # all others are fractions
MAX_ROWS_WITH_ONE_SCALE = 30  # a taller panel repeats its tick labels at the top

# Sizes in inches.
CONFUSION_VERTICAL_MARGIN = 0.7
CONFUSION_HORIZONTAL_MARGIN = 1.1
RELIABILITY_PANEL_SIZE = 3.4
RELIABILITY_LEGEND_HEIGHT = 0.35
METRIC_PANEL_WIDTH = 2
METRIC_PANEL_MARGIN = 1.1
METRIC_LEGEND_MARGIN = 0.8
SERIES_HEIGHT = 0.07
ROW_PADDING = 0.02
MAX_ROWS_HEIGHT = 21


@document_parameters
def confusion(
    adata: AnnData, truth: LabelsLike, *, key: str = DEFAULT_KEY, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    """Plot the confusion matrix, normalised by true cell type. Manually labelled cells are excluded.

    Of more than 150 cell types, the 150 with the largest off-diagonal entries are shown. One column sums the rest.

    Parameters
    ----------
    truth
        The true cell types: the name of an obs column, or a mapping or Series from cell name to cell type.

    Returns
    -------
    `None` if the figure is shown, otherwise the Axes.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> ax = stp.pl.confusion(adata, "cell_type", show=False)
    """
    stored = StoredAnnotation(adata, key)
    test_indices, true_types = read_test_labels(stored, truth)
    predicted_types = stored.labels[test_indices]
    accuracy = np.mean(true_types.codes == predicted_types.codes)
    table, note = _compute_confusion_table(true_types, predicted_types)

    row_names_width, column_names_width = (
        estimate_text_width(names, style.get_name_font_size(len(names))) for names in table.axes
    )
    width = style.estimate_heatmap_size(len(table.columns))
    height = style.estimate_heatmap_size(len(table)) + column_names_width + CONFUSION_VERTICAL_MARGIN
    panels = style.create_panels(ax, [width], height, row_names_width + CONFUSION_HORIZONTAL_MARGIN)
    style.draw_heatmap(panels[0], table.to_numpy(), table.index, table.columns, "% of the true type")
    panels[0].set(xlabel="Predicted type", ylabel="True type", title=f"Accuracy {accuracy:.1%}{note}")
    return style.finalize_plot(panels, ax, show)


def _compute_confusion_table(true_types: pd.Categorical, predicted_types: pd.Categorical) -> tuple[pd.DataFrame, str]:
    """Return the fractions to draw, and a note on omitted types. The predicted categories are the first true ones."""
    type_names = true_types.categories
    n_types = len(type_names)
    true_codes = true_types.codes.astype(int)
    column_indices = predicted_types.codes.astype(int) % (n_types + 1)  # the last column is for unassigned cells
    type_sizes = np.bincount(true_codes, minlength=n_types)
    fractions = sparse.csr_array((1 / type_sizes[true_codes], (true_codes, column_indices)), (n_types, n_types + 1))

    shown_codes = select_confused_types(fractions)
    row_codes = shown_codes[type_sizes[shown_codes] > 0]
    column_codes = shown_codes[shown_codes < len(predicted_types.categories)]
    rows = fractions[row_codes].toarray()
    table = pd.DataFrame(rows[:, column_codes], type_names[row_codes], type_names[column_codes])
    if n_other := len(predicted_types.categories) - len(column_codes):
        table[f"({n_other:,} other types)"] = np.delete(rows[:, :-1], column_codes, axis=1).sum(axis=1)
    if rows[:, -1].any():
        table[get_unassigned_name(predicted_types.categories)] = rows[:, -1]
    return table, format_selection_note(len(shown_codes), n_types)


@document_parameters
def reliability(
    adata: AnnData, truth: LabelsLike, *, key: str = DEFAULT_KEY, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    """Plot a reliability diagram: accuracy against the maximum probability, in ten bins of equal width.

    The bars show the fraction of cells in each bin. Manually labelled cells and cells without scores are excluded.

    Parameters
    ----------
    truth
        The true cell types: the name of an obs column, or a mapping or Series from cell name to cell type.

    Returns
    -------
    `None` if the figure is shown, otherwise the Axes.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> ax = stp.pl.reliability(adata, "cell_type", show=False)
    """
    bins = _compute_reliability_bins(adata, key, truth)
    calibration_error = bins["fraction"] @ (bins["confidence"] - bins["accuracy"]).abs()

    panels = style.create_panels(ax, [RELIABILITY_PANEL_SIZE], RELIABILITY_PANEL_SIZE + RELIABILITY_LEGEND_HEIGHT)
    panel = panels[0]
    bin_centers = (bins.index + 0.5) / N_BINS
    bars = panel.bar(bin_centers, bins["fraction"], width=BIN_BAR_WIDTH, color=LIGHT_GRAY)
    (diagonal,) = panel.plot([0, 1], [0, 1], "--", color=FOREGROUND_COLOR, linewidth=0.7)
    (curve,) = panel.plot(
        bins["confidence"], bins["accuracy"], "o-", color=ACCENT_COLOR, markersize=4, linewidth=1.2, clip_on=False
    )
    names = ["observed", "perfect calibration", "fraction of cells"]
    style.add_legend_below(panel, [curve, diagonal, bars], names, n_columns=2)
    panel.set(xlim=(0, 1), ylim=(0, 1), xlabel="Maximum probability", ylabel="Accuracy, or fraction of cells")
    panel.set_title(f"Calibration error {calibration_error:.1%}")
    return style.finalize_plot(panels, ax, show)


def _compute_reliability_bins(adata: AnnData, key: str, truth: LabelsLike) -> pd.DataFrame:
    """Return the mean confidence, the accuracy and the fraction of cells of each non-empty bin."""
    stored = StoredAnnotation(adata, key)
    test_indices, true_types = read_test_labels(stored, truth)
    probabilities = stored.probabilities[test_indices]
    has_scores = stored.has_scores[test_indices]
    is_correct = probabilities.argmax(axis=1) == true_types.codes
    cells = pd.DataFrame({"confidence": probabilities.max(axis=1), "accuracy": is_correct})[has_scores]
    bin_indices = np.minimum(cells["confidence"] * N_BINS, N_BINS - 1).astype(int)
    bins = cells.groupby(bin_indices.to_numpy())
    return bins.mean().assign(fraction=bins.size() / len(cells))


@document_parameters
def evaluation(
    table: pd.DataFrame, *, metrics: str | list[str] | None = None, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    """Plot the result of :func:`~sctopoprop.tl.evaluate`: one panel per metric, and one point per split and method.

    Parameters
    ----------
    table
        The result of :func:`~sctopoprop.tl.evaluate`.
    metrics
        The metrics to plot. By default accuracy, macro-F1 and rare recall. `"precision"` and `"recall"` have one row
        per cell type. If these exceed the maximum figure height, the rows with the lowest means are shown.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import pandas as pd
    >>> import sctopoprop as stp
    >>> row = dict(split="donor", method="auto", transductive=False, metric="accuracy", type="")
    >>> ax = stp.pl.evaluation(pd.DataFrame([dict(row, mean=0.9, low=0.85, high=0.95)]), show=False)
    """
    if not isinstance(table, pd.DataFrame) or not set(REQUIRED_COLUMNS) <= set(table.columns) or table.empty:
        columns = format_examples(REQUIRED_COLUMNS, len(REQUIRED_COLUMNS))
        raise InputError(f"`table` must be a non-empty result of `tl.evaluate`, with the columns {columns}.")
    metrics = _resolve_metrics(metrics, list(table["metric"].unique()))
    table = _add_display_names(table[table["metric"].isin(metrics)])
    series_names = list(table["series"].unique())
    row_height = max(SERIES_HEIGHT * len(series_names) + ROW_PADDING, style.ROW_HEIGHT)
    table, note = _select_lowest_rows(table, int(MAX_ROWS_HEIGHT / row_height))
    metric_tables = [table[table["metric"] == metric] for metric in metrics]
    row_names = [pd.Index(metric_table["row"].unique()) for metric_table in metric_tables]
    # A panel omits its row labels if they repeat those of the previous panel.
    has_row_labels = [True, *(not names.equals(previous) for previous, names in pairwise(row_names))]

    rows_height = max(map(len, row_names)) * row_height
    legend_height = style.ROW_HEIGHT * len(series_names)
    height = max(METRIC_PANEL_MARGIN + rows_height, METRIC_LEGEND_MARGIN + legend_height)
    labels_width = sum(map(estimate_text_width, compress(row_names, has_row_labels)))
    extra_width = labels_width + style.estimate_legend_width(series_names)
    panels = style.create_panels(ax, [METRIC_PANEL_WIDTH] * len(metrics), height, extra_width)

    colors = make_palette(len(series_names))
    for index, panel in enumerate(panels):
        _draw_metric(panel, metric_tables[index], row_names[index], pd.Index(series_names), colors)
        _set_metric_limits(panel, metric_tables[index])
        panel.tick_params(labelleft=has_row_labels[index], labeltop=len(row_names[index]) > MAX_ROWS_WITH_ONE_SCALE)
        panel.set_xlabel(_format_metric(metrics[index]))
        if note and metric_tables[index]["is_per_type"].any():
            panel.set_title(note)
    handles = [style.make_legend_handle(color) for color in colors]
    style.add_legend(panels[-1], handles, series_names, loc="upper left", bbox_to_anchor=(1.02, 1))
    return style.finalize_plot(panels, ax, show)


def _resolve_metrics(requested: str | list[str] | None, available: list[str]) -> list[str]:
    defaults = [name for name in DEFAULT_METRICS if name in available] or available[: len(DEFAULT_METRICS)]
    metrics = [requested] if isinstance(requested, str) else list(requested or defaults)
    missing = [name for name in metrics if name not in available]
    if missing:
        raise InputError(
            f"`metrics` not found in `table`: {format_examples(missing)}. "
            f"Available metrics: {format_examples(available, len(available))}."
        )
    return metrics


def _add_display_names(table: pd.DataFrame) -> pd.DataFrame:
    """Add the columns `row` (the split or cell type), `series` (the method) and `is_per_type`."""
    splits = table["split"].astype(str)
    cell_types = table["type"].astype(object).fillna("").astype(str)
    split_suffixes = " (" + splits + ")" if splits.nunique() > 1 else ""
    method_suffixes = table["transductive"].map({True: " (transductive)", False: ""})
    return table.assign(
        row=splits.where(cell_types == "", cell_types + split_suffixes),
        series=table["method"].astype(str) + method_suffixes,
        is_per_type=cell_types != "",
    )


def _select_lowest_rows(table: pd.DataFrame, max_rows: int) -> tuple[pd.DataFrame, str]:
    """Keep the `max_rows` cell type rows with the lowest means. Also return a title, if any are omitted."""
    row_means = table[table["is_per_type"]].groupby("row")["mean"].mean()
    if len(row_means) <= max_rows:
        return table, ""
    is_selected = ~table["is_per_type"] | table["row"].isin(row_means.nsmallest(max_rows).index)
    return table[is_selected], f"Lowest {max_rows} of {len(row_means):,} rows"


def _get_upper_bound(table: pd.DataFrame) -> float:
    """Return the largest value that the metric of `table` can have."""
    return math.inf if table["metric"].isin(COUNT_METRICS).any() or table["mean"].max() > 1 else 1


def _set_metric_limits(ax: Axes, table: pd.DataFrame) -> None:
    """Round the range of the values outwards to tenths, within the range of the metric."""
    values = table[["low", "mean", "high"]].astype(float).stack().dropna()
    if values.empty or table["is_per_type"].any():
        ax.set_xlim(0, 1)
        return
    lower = max(np.ceil(10 * values.min() - 1) / 10, 0)
    upper = min(np.floor(10 * values.max() + 1) / 10, _get_upper_bound(table))
    ax.set_xlim(lower, upper)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])


def _format_metric(metric: str) -> str:
    return escape_text(METRIC_LABELS.get(metric, metric.replace("_", " ").capitalize()))


def _draw_metric(
    ax: Axes, table: pd.DataFrame, row_names: pd.Index, series_names: pd.Index, colors: FloatMatrix
) -> None:
    """Draw the means and intervals of one metric, on alternately shaded rows."""
    series_indices = series_names.get_indexer(table["series"])
    offsets = SERIES_SPAN * ((series_indices + 0.5) / len(series_names) - 0.5)
    y = row_names.get_indexer(table["row"]) + offsets
    for row in range(1, len(row_names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=LIGHT_GRAY, alpha=0.35, linewidth=0)
    low, high = (table[column].astype(float).clip(0, _get_upper_bound(table)) for column in ("low", "high"))
    ax.hlines(y, low, high, colors=colors[series_indices], linewidth=1)
    ax.scatter(table["mean"], y, s=12, c=colors[series_indices], linewidths=0, zorder=3, clip_on=False)
    style.set_row_labels(ax, row_names)
