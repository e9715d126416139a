"""The terminal states of `tl.compute_fate_probabilities`, as the user gives them or as they are found."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.topology.terminal_states import find_terminal_states, rank_by_net_flow
from sctopoprop._domain.label_table import get_type_indices
from sctopoprop._utils.arrays import EPSILON, split_by_group
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import CSRMatrix, FloatVector

type TerminalStates = str | Collection[Any] | Mapping[Any, Collection[str]]

MAX_FOUND_STATES = 200


def select_states_by_type(cell_types: str | Collection[Any], labels: pd.Categorical) -> pd.Categorical:
    """Return the label of each cell of `cell_types`, and NaN for the others."""
    requested = [cell_types] if isinstance(cell_types, str) else list(cell_types)
    type_indices = get_type_indices(requested, labels.categories)
    if missing := [name for name, index in zip(requested, type_indices, strict=True) if index < 0]:
        raise InputError(
            f"`terminal_states` names cell types that the labels lack: {format_examples(missing)}. "
            f"The cell types are {format_examples(labels.categories, 20)}."
        )
    return labels.set_categories(labels.categories[pd.unique(type_indices)])


def select_states_by_cell(cells_by_state: Mapping[Any, Collection[str]], cell_names: pd.Index) -> pd.Categorical:
    codes = np.full(len(cell_names), -1)
    for code, (state, cells) in enumerate(cells_by_state.items()):
        names = pd.Index([cells] if isinstance(cells, str) else list(cells))
        if len(missing := names[~names.isin(cell_names)]):
            raise InputError(f"The terminal state {state!r} has names that are no cells: {format_examples(missing)}.")
        is_member = cell_names.isin(names)
        if len(repeated := cell_names[is_member & (codes >= 0)]):
            raise InputError(f"`terminal_states` has cells in several states: {format_examples(repeated)}.")
        codes[is_member] = code
    return pd.Categorical.from_codes(codes, list(cells_by_state))


def detect_states(
    graph: CSRMatrix, time: FloatVector | None, labels: pd.Categorical | None, context: ComputeContext
) -> pd.Categorical:
    """Name each state after its most frequent cell type. Without a `time`, the transitions imply one."""
    if time is None:
        time = rank_by_net_flow(graph)
    if np.nanmax(time) - np.nanmin(time) < EPSILON:
        raise InputError(
            "The transitions have no direction, so no terminal state can be found. Pass `terminal_states`."
        )
    codes = find_terminal_states(graph, time, context)
    n_states = codes.max() + 1
    if n_states > MAX_FOUND_STATES:
        raise InputError(
            f"The time has {n_states:,} separate maxima, so it does not order the cells along a trajectory. "
            "Pass `terminal_states`."
        )
    members = np.flatnonzero(codes >= 0)
    occurrences: Counter[str] = Counter()
    names = []
    for rows in split_by_group(codes[members], n_states):
        types = pd.Series([] if labels is None else labels[members[rows]]).mode()
        stem = str(types[0]) if len(types) else "state"
        occurrences[stem] += 1
        names.append(stem if occurrences[stem] == 1 and len(types) else f"{stem} ({occurrences[stem]})")
    logger.info("Found %d terminal states: %s.", n_states, format_examples(names, 20))
    return pd.Categorical.from_codes(codes, names)
