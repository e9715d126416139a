"""The figures and the interactive page of a summary."""

import json
from hashlib import sha256
from importlib.resources import files
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from sctopoprop.benchmark._measurements import Record
from sctopoprop.benchmark._tables import SCORE_FORMATS

# The Okabe-Ito palette, which is safe for colour-blind readers.
METHOD_COLORS = ("#999999", "#E69F00", "#56B4E9", "#0072B2", "#CC79A7", "#009E73", "#D55E00")
SCORE_COLORS = {"accuracy": "#0072B2", "rare_recall": "#D55E00"}
SPECTRUM_COLOR = "#0072B2"

FORECAST_FIGURE_SIZE = (9, 3.6)  # inches
OPERATOR_FIGURE_SIZE = (9, 3.1)  # inches
METHOD_SPACING = 0.11  # as a fraction of the distance between splits
IMAGE_DPI = 110


def render_figures(summary: Record) -> dict[str, str | bytes]:
    """Return the content of the interactive page and of each figure, by file name."""
    results = {experiment: pd.DataFrame(records) for experiment, records in summary["results"].items()}
    digest = sha256(json.dumps(summary["results"]).encode()).hexdigest()
    return {
        "illustration.html": _render_illustration(summary["illustration"]),
        "forecasts.png": _encode_png(_plot_forecasts(results["forecasts"]), digest),
        "operator.png": _encode_png(_plot_operator(results), digest),
    }


def _render_illustration(data: Record) -> str:
    template = files("sctopoprop.benchmark").joinpath("illustration.html").read_text(encoding="utf-8")
    script_safe_json = json.dumps(data).replace("<", "\\u003c")
    return template.replace("{{data}}", script_safe_json)


def _plot_forecasts(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=FORECAST_FIGURE_SIZE, layout="constrained")
    panels = figure.subplots(1, len(SCORE_COLORS))
    methods = table.groupby("method", sort=False)
    splits = list(table["split"].unique())
    for ax, score in zip(panels, SCORE_COLORS, strict=True):
        for index, (method, rows) in enumerate(methods):
            offset = METHOD_SPACING * (index - (len(methods) - 1) / 2)
            x = np.arange(len(rows)) + offset
            _draw_scores(ax, x, rows, score, linestyle="", color=METHOD_COLORS[index], label=method)
        _limit_to_percentages(ax)
        ax.set(xticks=range(len(splits)), xticklabels=splits)
        ax.set(xlabel="Held-out split", ylabel=f"{SCORE_FORMATS[score].heading} (%)")
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def _plot_operator(results: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=OPERATOR_FIGURE_SIZE, layout="constrained")
    spectrum_ax, modes_ax, beta_ax = figure.subplots(1, 3)
    spectrum_ax.plot("mode", "eigenvalue", ".", data=results["spectrum"], color=SPECTRUM_COLOR)
    spectrum_ax.set(xlabel="Mode", ylabel="Eigenvalue")
    _draw_sweep(modes_ax, results["ranks"], "r")
    _draw_sweep(beta_ax, results["betas"], "beta")
    figure.legend(*modes_ax.get_legend_handles_labels(), loc="outside lower right", ncols=2, frameon=False)
    return figure


def _draw_sweep(ax: Axes, table: pd.DataFrame, parameter: str) -> None:
    for score, color in SCORE_COLORS.items():
        _draw_scores(ax, table[parameter], table, score, color=color, label=SCORE_FORMATS[score].heading)
    _limit_to_percentages(ax)
    ax.set(xlabel=parameter, ylabel="Score (%)")


def _draw_scores(ax: Axes, x: ArrayLike, table: pd.DataFrame, score: str, **line_options: Any) -> None:
    margins = 100 * table.get(f"{score}_margin", 0)  # a single seed has none
    means = 100 * table[score]
    errors = [np.minimum(margins, means), np.minimum(margins, 100 - means)]
    ax.errorbar(x, means, yerr=errors, marker="o", markersize=3.5, linewidth=1, clip_on=False, zorder=3, **line_options)


def _limit_to_percentages(ax: Axes) -> None:
    lower, upper = ax.get_ylim()
    ax.set_ylim(max(lower, 0), min(upper, 100))


def _encode_png(figure: Figure, digest: str) -> bytes:
    """Return the image, with the digest of its results in the metadata so that a stale file is detectable."""
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=IMAGE_DPI, metadata={"Software": None, "Source": digest})
    return buffer.getvalue()
