"""The initial labels: given ones, and weak ones from markers or from the prediction of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop import tl
from sctopoprop._anndata.colors import read_colors, select_colors
from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.match_summary import format_reference_match, get_reference_match
from sctopoprop._anndata.term_ids import read_known_terms
from sctopoprop._domain.colors import fill_missing_colors, parse_hex_color
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._domain.result import CellStatus
from sctopoprop._utils.arrays import rank_within_groups
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop.app._label_state import NO_TYPE, UNDESCRIBED, CellType, LabelState, Source
from sctopoprop.app._level_session import LevelSession
from sctopoprop.app._options import AppOptions, call_with_supported_options


@dataclass(frozen=True)
class ModelSeedParams:
    max_labels_per_type: Chosen[int] = 50
    min_type_size: Chosen[int] = 6  # fewer predicted cells are usually errors


@dataclass(frozen=True, eq=False)
class InitialLabels:
    state: LabelState | None  # None if nothing was given
    match_summary: str  # of the markers or the model, or ""


def read_initial_labels(
    adata: AnnData, labels: LabelsLike | None, markers: Any, model: tl.Model | None, options: AppOptions
) -> InitialLabels:
    """Return the initial labels. The results of `markers` or `model` are written to `adata`, the app's own copy."""
    keys = ResultKeys(options.key)
    start_options = dict(options.start_options)
    if sum(value is not None for value in (markers, model, start_options.get("seeds_key"))) > 1:
        raise InputError("Only one of `markers`, `model` and `seeds_key` can be given.")
    tool_options = {**options.literals, "key_added": options.key, "tissue": None}
    match: Mapping[str, Any] = {}
    if markers is not None:
        call_with_supported_options(tl.seed_from_markers, tool_options, adata, markers)
        match = get_reference_match(get_run_metadata(adata, keys.seeds))
        start_options["seeds_key"] = keys.seeds
    elif model is not None:
        call_with_supported_options(tl.predict, tool_options | {"use_rep": None}, adata, model)
        match = get_reference_match(get_run_metadata(adata, keys.label))
        _select_model_seeds(adata, keys, options.seed)
        start_options["seeds_key"] = keys.seeds
    elif labels is None and "seeds_key" not in start_options:
        return InitialLabels(None, "")

    table = LevelSession(adata, labels, **options.literals, **start_options).pipeline.labels
    cell_types = table.cell_types.remove_unused_categories()
    state = LabelState.create_empty(adata.n_obs)
    if table.is_undescribed is not None:
        state.type_ids[Source.GROUP, 0, table.is_undescribed] = UNDESCRIBED
    for source, mask in ((Source.CELL, table.is_manual), (Source.GROUP, table.is_labeled & ~table.is_manual)):
        state.type_ids[source, 0, mask] = cell_types.codes[mask]
    columns = [keys.label, start_options.get("seeds_key"), labels]
    terms = read_known_terms(adata, columns, follows_renames=True)
    known_colors = select_colors(read_colors(adata, columns), cell_types.categories)
    colors = fill_missing_colors(list(map(parse_hex_color, known_colors)))
    types = {
        type_id: CellType(name, NO_TYPE, colors[type_id], terms.get_term_id(name))
        for type_id, name in enumerate(map(str, cell_types.categories))
    }
    return InitialLabels(replace(state, types=types), format_reference_match(match) if match else "")


def _select_model_seeds(
    adata: AnnData, keys: ResultKeys, seed: int, params: ModelSeedParams = ModelSeedParams()
) -> None:
    """Write a sample of the cells of each predicted type, as `tl.seed_from_markers` does."""
    labels = adata.obs[keys.label]
    codes = np.where(
        labels.groupby(labels, observed=True).transform("size") >= params.min_type_size, labels.cat.codes, -1
    )
    codes[rank_within_groups(codes, seed) >= params.max_labels_per_type] = -1
    adata.obs[keys.seeds] = pd.Categorical.from_codes(codes, dtype=labels.dtype)
    adata.obs[keys.is_undescribed] = (adata.obs[keys.status] == CellStatus.UNKNOWN.value).to_numpy()
    adata.uns.pop(keys.seeds, None)
