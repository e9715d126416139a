"""The app's input labels in an AnnData, and the calls that reproduce its result from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.format_v1 import FORMAT_VERSION, encode_terms, get_run_metadata
from sctopoprop._anndata.keys import DEFAULT_KEY, InputKeys, get_undescribed_key
from sctopoprop._anndata.transaction import WriteTransaction
from sctopoprop._domain.label_table import encode_labels
from sctopoprop._domain.type_terms import TypeTerms
from sctopoprop._utils.exceptions import InputError
from sctopoprop.app._label_state import MAX_LEVELS, NO_TYPE, UNDESCRIBED, CellType, LabelState, Source, TypeIds

APP_TOOL = "label"


def get_input_column(key: str, level: int, source: Source) -> str:
    return InputKeys(key).get_label_column(level + 1, source.name.lower())


def get_level_key(key: str, level: int, n_levels: int = MAX_LEVELS + 1) -> str:
    """Return the `key_added` of a level's results, which is `key` itself for the last of `n_levels`."""
    return key if level == n_levels - 1 else InputKeys(key).get_level_key(level + 1)


def get_level_options(key: str, level: int) -> dict[str, str]:
    """Return the options of `tl.propagate` that name the inputs of a level, apart from its manual labels."""
    options = {"seeds_key": get_input_column(key, level, Source.GROUP)}
    return options | ({"within": get_level_key(key, level - 1)} if level else {})


def write_inputs(adata: AnnData, key: str, types: Mapping[int, CellType], levels: Sequence[TypeIds]) -> None:
    """Store the types and the input labels in `adata`. Each of `levels` has a row per source."""
    transaction = WriteTransaction(adata, InputKeys(key).metadata)
    terms = encode_terms(TypeTerms({item.name: item.term_id for item in types.values() if item.term_id}))
    for level, type_ids in enumerate(levels):
        used_ids = [type_id for type_id in np.unique(type_ids) if type_id >= 0]
        # NO_TYPE and UNDESCRIBED are negative, and index the extra entries at the end.
        codes = np.full(max(types, default=0) + 1 - UNDESCRIBED, -1, np.int16)
        codes[used_ids] = np.arange(len(used_ids))
        names = pd.Index([types[type_id].name for type_id in used_ids], dtype=str)
        for source in Source:
            column = get_input_column(key, level, source)
            transaction.results.obs[column] = pd.Categorical.from_codes(codes[type_ids[source]], names)
            transaction.results.uns[column] = {"tool": APP_TOOL, "format": FORMAT_VERSION, "written": {}, **terms}
        if (is_undescribed := type_ids[Source.GROUP] == UNDESCRIBED).any():
            transaction.results.obs[get_undescribed_key(get_input_column(key, level, Source.GROUP))] = is_undescribed
    fields = {
        "names": [item.name for item in types.values()],
        "parents": [types[item.parent_id].name if item.parent_id != NO_TYPE else "" for item in types.values()],
        "colors": [item.color for item in types.values()],
        "term_ids": [item.term_id or "" for item in types.values()],
    }
    transaction.commit({"tool": APP_TOOL, "types": {name: np.array(items, object) for name, items in fields.items()}})


def read_inputs(adata: AnnData, key: str) -> LabelState:
    """Return what `write_inputs` stored, which is no label if the app has not saved these data."""
    state = LabelState.create_empty(adata.n_obs)
    if not (fields := get_run_metadata(adata, InputKeys(key).metadata).get("types")):
        return state
    names = pd.Index(fields["names"])
    rows = zip(names, names.get_indexer(fields["parents"]).tolist(), fields["colors"], fields["term_ids"], strict=True)
    types = [CellType(str(name), parent_id, str(color), str(term) or None) for name, parent_id, color, term in rows]
    for level, source in np.ndindex(MAX_LEVELS, len(Source)):
        column = get_input_column(key, level, Source(source))
        if column in adata.obs.columns:
            labels = pd.Categorical(read_column(adata.obs, column))
            state.type_ids[source, level] = encode_labels(labels, names)
            if (state.type_ids[source, level] < 0).sum() > labels.isna().sum():
                raise InputError(f"obs[{column!r}] has types that the app did not save. Give it as `labels`.")
        if get_undescribed_key(column) in adata.obs.columns:
            is_undescribed = read_column(adata.obs, get_undescribed_key(column)).isin([True])
            state.type_ids[source, level, is_undescribed] = UNDESCRIBED
    return LabelState(dict(enumerate(types)), state.type_ids)


def format_calls(key: str, n_levels: int, options: Mapping[str, Any]) -> str:
    """Return Python code for the saved data in `adata`. Each of `options` must have a `repr` that is a literal."""
    lines = ["import sctopoprop as stp", ""]
    for level in range(n_levels):
        keywords = {**get_level_options(key, level), **options}
        if (level_key := get_level_key(key, level, n_levels)) != DEFAULT_KEY:
            keywords["key_added"] = level_key
        arguments = ["adata", repr(get_input_column(key, level, Source.CELL))]
        arguments += [f"{name}={value!r}" for name, value in keywords.items()]
        lines += ["stp.tl.propagate(", *(f"    {argument}," for argument in arguments), ")"]
    return "\n".join(lines)
