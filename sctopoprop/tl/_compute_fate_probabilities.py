"""Fate probabilities."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_edge_weights, read_mask, view_edge_weights
from sctopoprop._anndata.format_v1 import encode_config
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.results_reader import find_type_labels, read_type_labels
from sctopoprop._anndata.transaction import WriteTransaction, check_key_added
from sctopoprop._backend.context import create_context
from sctopoprop._core.graph.absorption import compute_absorption_probabilities
from sctopoprop._core.methods import stdd
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config, get_set_options
from sctopoprop._domain.dataset import CellSubset
from sctopoprop._pipeline.terminal_states import (
    TerminalStates,
    detect_states,
    select_states_by_cell,
    select_states_by_type,
)
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._session.transitions import DirectedOperator
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FloatVector

MIN_TOTAL_PROBABILITY = 0.999


@document_parameters
def compute_fate_probabilities(
    adata: AnnData,
    *,
    terminal_states: TerminalStates | None = None,
    time_key: str | None = None,
    root: object = None,
    transitions_key: str | None = None,
    beta: float = stdd.STDDParams.beta,
    tau: float = stdd.STDDParams.tau,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    key: str = DEFAULT_KEY,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Compute the probability that a directed random walk from each cell ends in each terminal state.

    These are the absorption probabilities of the matrix of :func:`transitions`, or of `transitions_key`. One of
    `time_key`, `root` and `transitions_key` is required. See :doc:`/trajectories`.

    Parameters
    ----------
    terminal_states
        Cell types, all of whose cells are absorbing, or a mapping from state name to cell names. By default the states
        are the ends of the trajectory's branches, each named after its most frequent cell type.
    beta
        The strength of the bias towards later cells. A negative value favours earlier cells.
    n_neighbors
        The number of nearest neighbours, excluding the cell itself (20).
    key
        The `key_added` of an annotation, or any other obs column of cell types.

    Returns
    -------
    `None`. It writes a column per state to `obsm["stp_fate_probs"]`, the names of the columns to
    `uns["stp_fates"]["states"]`, and the state of each absorbing cell to `obs["stp_terminal_state"]`. A cell that is
    masked, or has no path to a state, gets NaN. With `time_key` or `root`, it also runs :func:`transitions`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> stp.tl.compute_fate_probabilities(adata, terminal_states=["fate 1", "fate 2"], time_key="time")
    >>> adata.obsm["stp_fate_probs"].shape
    (600, 2)
    """
    config = create_config(
        method=stdd.SPEC.name,
        time_key=time_key,
        root=root,
        transitions_key=transitions_key,
        beta=beta,
        tau=tau,
        batch_key=batch_key,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        neighbors_key=neighbors_key,
        n_neighbors=n_neighbors,
        rng=rng,
    )
    check_key_added(adata, key_added)
    if not get_set_options(config.direction):
        raise InputError("Fate probabilities require a direction. Pass `time_key`, `root` or `transitions_key`.")
    states = None if terminal_states is None else _read_states(adata, terminal_states, key)
    labels = find_type_labels(adata, key) if states is None or root is not None else None

    operator = time = None
    if transitions_key is None:
        operator = DirectedOperator(BoundPipeline(adata, config, n_jobs, device), labels)
        subset = operator.subset
        matrix = operator.matrix.astype(float)
        time = operator.time if beta >= 0 or operator.time is None else -operator.time
    else:  # no embedding is needed
        subset = CellSubset.from_mask(read_mask(adata.obs, mask_obs, "obs"))
        read_matrix = read_edge_weights if states is None else view_edge_weights  # the solver needs no canonical form
        matrix = subset.select_graph(read_matrix(adata, transitions_key))
    with create_context(n_jobs) as context:
        if states is None:
            states = detect_states(matrix, time, None if labels is None else labels[subset.indices], context)
        else:
            states = states[subset.indices]
        _check_states(states)
        probabilities = compute_absorption_probabilities(matrix, states.codes, len(states.categories), context)
    _warn_unabsorbed(probabilities.sum(axis=1))

    keys = ResultKeys(key_added)
    transaction = WriteTransaction(adata, keys.fates_metadata, config.input_keys)
    transaction.results.obsm[keys.fate_probabilities] = subset.expand_rows(probabilities.astype(np.float32), np.nan)
    state_codes = subset.expand_rows(states.codes, -1)
    transaction.results.obs[keys.terminal_state] = pd.Categorical.from_codes(state_codes, states.categories.astype(str))
    transaction.check_collisions()
    if operator is not None:
        operator.write_results(key_added)
    transaction.commit(
        {"params": encode_config(config), "states": np.array(states.categories.astype(str), dtype=object)}
    )


def _read_states(adata: AnnData, terminal_states: TerminalStates, key: str) -> pd.Categorical:
    if isinstance(terminal_states, Mapping):
        return select_states_by_cell(terminal_states, adata.obs_names)
    return select_states_by_type(terminal_states, read_type_labels(adata, key))


def _check_states(states: pd.Categorical) -> None:
    if states.categories.empty:
        raise InputError("`terminal_states` is empty.")
    if len(empty_states := states.categories[states.value_counts().to_numpy() == 0]):
        raise InputError(f"These `terminal_states` have no selected cell: {format_examples(empty_states)}.")


def _warn_unabsorbed(totals: FloatVector) -> None:
    if n_unreachable := np.isnan(totals).sum():
        message = f"{n_unreachable:,} cells have no path to a terminal state, so their fate probabilities are NaN."
        if n_partial := np.count_nonzero(totals < MIN_TOTAL_PROBABILITY):
            message += f" Those of {n_partial:,} other cells sum to less than 1, because their walks can end there."
        emit_warning(message)
