"""Dot plots of gene expression in groups of cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.typing import FloatMatrix
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import FOREGROUND_COLOR, SEQUENTIAL_COLORMAP

MAX_DOT_AREA = 50  # square points
LEGEND_ENTRIES = {"25% of cells": 0.25, "100%": 1}

# Sizes in inches.
MIN_DOT_PLOT_WIDTH = 1.8
DOT_LEGEND_WIDTH = 1.1


def draw_dot_plot(
    ax: Axes, means: FloatMatrix, fractions: FloatMatrix, row_names: Sequence[object], genes: pd.Index
) -> None:
    """The colour is the mean expression, and the area is the fraction of positive cells."""
    means = means.clip(0)
    y, x = np.indices(means.shape)
    dots = ax.scatter(
        x,
        y,
        s=MAX_DOT_AREA * fractions,
        c=means / np.maximum(means.max(axis=0), EPSILON),
        cmap=SEQUENTIAL_COLORMAP,
        vmin=0,
        vmax=1,
        linewidths=0,
    )
    style.set_row_labels(ax, row_names)
    style.set_column_labels(ax, genes)
    style.add_colorbar(ax, dots, "Mean expression,\nscaled per gene")
    handles = [
        style.make_legend_handle(FOREGROUND_COLOR, markersize=np.sqrt(MAX_DOT_AREA * fraction))
        for fraction in LEGEND_ENTRIES.values()
    ]
    style.add_legend(ax, handles, LEGEND_ENTRIES, loc="upper left", bbox_to_anchor=(1, 0.12))
