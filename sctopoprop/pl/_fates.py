"""The plot of fate probabilities along time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop import get
from sctopoprop._anndata.covariates import read_time
from sctopoprop._anndata.elements import read_edge_weights, read_groups
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.results_reader import read_config
from sctopoprop._core.topology.terminal_states import rank_by_net_flow
from sctopoprop._docs import document_parameters
from sctopoprop._domain.label_table import get_unassigned_name
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import BoolMask, FloatVector
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import get_type_colors
from sctopoprop.pl._scatter import subsample_points
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import escape_text, format_title

MAX_STATES = 16
MAX_POINTS = 10_000
MAX_DISCRETE_TIME_POINTS = 20
JITTER_FRACTION = 0.3  # of the smallest interval between discrete time points
PANEL_SIZE = 2.3  # inches


@document_parameters
def fate_probabilities(
    adata: AnnData,
    *,
    states: str | Sequence[str] | None = None,
    time_key: str | None = None,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot each cell's probability of each terminal state against its time, in a panel per state.

    Parameters
    ----------
    states
        The terminal states to plot. By default up to 16, with the highest mean probability.
    time_key
        The obs column for the x axis. By default the time or pseudotime that directed the walk or, after
        `transitions_key`, the order that the transitions imply.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> stp.tl.compute_fate_probabilities(adata, time_key="time")
    >>> first_ax, second_ax = stp.pl.fate_probabilities(adata, show=False)
    """
    fates = get.fate_probabilities(adata, key=key)
    selected_states = _select_states(fates, states)
    has_fates = fates.iloc[:, 0].notna().to_numpy()
    time, time_name = _read_time(adata, time_key, key, has_fates)
    if key in adata.obs.columns:
        labels = read_groups(adata, key)
    else:
        labels = pd.Categorical.from_codes(np.zeros(adata.n_obs, int), ["cell"])
    cells = np.flatnonzero(has_fates & np.isfinite(time))
    drawn_cells = cells[subsample_points(labels.codes[cells].astype(int), MAX_POINTS)]
    colors = get_type_colors(adata, key, labels.categories)
    type_names = [*labels.categories, get_unassigned_name(labels.categories)]
    used_codes = np.unique(labels.codes[drawn_cells].astype(int) % len(type_names))
    names = [type_names[code] for code in used_codes]
    handles = [style.make_legend_handle(color) for color in colors[used_codes]]

    panels = style.create_panel_grid(ax, len(selected_states), PANEL_SIZE, PANEL_SIZE, names)
    time_points = np.unique(time[cells])
    is_discrete = 1 < len(time_points) <= MAX_DISCRETE_TIME_POINTS
    jitter = JITTER_FRACTION * np.diff(time_points).min() if is_discrete else 0
    x = time[drawn_cells] + np.random.default_rng(0).uniform(-jitter, jitter, len(drawn_cells))
    point_colors = colors[labels.codes[drawn_cells]]
    for panel, state in zip(panels, selected_states, strict=False):
        probabilities = fates[state].to_numpy()
        panel.scatter(x, probabilities[drawn_cells], s=3, c=point_colors, linewidths=0, rasterized=True, clip_on=False)
        panel.set(ylim=(0, 1), xlabel=escape_text(time_name), ylabel="Fate probability")
        panel.set_title(format_title(state), pad=8)
    if states is None and len(selected_states) < fates.shape[1]:
        panels[0].set_ylabel(f"Fate probability\n({len(selected_states)} of {fates.shape[1]} states shown)")
    style.add_grid_legend(panels, ax, handles, names)
    return style.finalize_plot(panels, ax, show)


def _select_states(fates: pd.DataFrame, states: str | Sequence[str] | None) -> list[str]:
    if states is None:
        return list(fates.columns[fates.columns.isin(fates.mean().nlargest(MAX_STATES).index)])
    requested = [states] if isinstance(states, str) else list(states)
    if not requested or not set(requested) <= set(fates.columns):
        raise InputError(f"`states` must be among {format_examples(fates.columns, 20)}, got {states!r}.")
    return requested


def _read_time(adata: AnnData, time_key: str | None, key: str, cell_mask: BoolMask) -> tuple[FloatVector, str]:
    """Return a value per cell, and the label of the axis."""
    keys = ResultKeys(key)
    direction = read_config(adata, keys.fates_metadata).direction
    if name := time_key or direction.time_key:
        return read_time(adata, name, cell_mask), name
    if direction.transitions_key is None:
        return read_time(adata, keys.pseudotime, cell_mask), "Diffusion pseudotime"
    order = rank_by_net_flow(read_edge_weights(adata, direction.transitions_key))
    return pd.Series(order).rank(pct=True).to_numpy(), "Order along the transitions"
