"""Select the stored elements that an update of the results removes and writes."""

import weakref
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from anndata import AnnData
from anndata.io import read_elem

from sctopoprop._anndata.keys import DEFAULT_KEY, SLOTS, is_package_key, is_result_key
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop.io._disk_matrices import get_encoding
from sctopoprop.io._write_elements import is_valid_node_name, load_lazy_dataframe, write_element

type Digests = dict[tuple[str, str], str]  # by slot and name

INDEXED_ENCODINGS = (("dataframe", "0.3.0"), ("dict", "0.2.0"))

# For each live AnnData, by `id`: its file, and the digests of the results that it last read from or wrote to it.
_baselines: dict[int, tuple[Path, Digests]] = {}


@dataclass(frozen=True)
class SlotUpdate:
    """The changes to one of `SLOTS`."""

    slot: str
    kept_names: list[str]
    removed_names: list[str]  # includes the names that are written again
    values: dict[str, Any]
    rewrites_group: bool  # the slot is missing, or its elements are not stored under their names

    def write_group(self, source_root: Any, target_root: Any) -> None:
        """Write the whole slot into `target_root`: the kept elements of `source_root`, then the new values."""
        is_stored = self.slot in source_root
        is_indexed = is_stored and has_indexed_layout(source_root[self.slot])
        content = read_slot(source_root, self.slot)
        for name in self.removed_names:
            del content[name]
        for name, value in self.values.items():
            content[name] = value.array if self.slot == "obs" else value  # cell names can repeat, so do not align
        write_element(target_root, self.slot, content, is_indexed=is_indexed)

    def write_values(self, group: Any) -> None:
        for name, value in self.values.items():
            write_element(group, name, value)


def record_baseline(adata: AnnData, path: Path) -> None:
    """Record the current results of `adata` as the ones that it shares with the file at `path`."""
    run_keys = find_run_keys(adata.obs.columns, adata.uns)
    digests = {
        (slot, name): _hash_element(value)
        for slot in SLOTS
        for name, value in get_slot(adata, slot).items()
        if any(is_result_key(str(name), run_key) for run_key in run_keys)
    }
    if id(adata) not in _baselines:
        weakref.finalize(adata, _baselines.pop, id(adata))
    _baselines[id(adata)] = (path, digests)


def plan_result_update(root: Any, adata: AnnData, source: Path, key: str) -> list[SlotUpdate]:
    """Return the changes that give `root`, which is `source` or its copy, the results of `adata`.

    The results under `key` are replaced. Another process may have written those under any other key since `adata`
    was read, so such an element is written or removed only if `adata` has changed it.
    """
    baseline_path, baseline = _baselines.get(id(adata), (source, {}))
    if baseline_path != source:
        baseline = {}
    stored_names = {slot: list_stored_names(root, slot) for slot in SLOTS}
    run_keys = find_run_keys(stored_names["obs"], stored_names["uns"]) | {key}
    new_keys = find_run_keys(adata.obs.columns, adata.uns) - run_keys
    if unsaved_keys := sorted(name for name in new_keys if not is_package_key(name, key)):
        emit_warning(
            f"The results under {format_examples(unsaved_keys)} are not in {source}, and key={key!r} does not select "
            "them, so they are not saved. Call write_data for each key, or omit `source` to write all of `adata`."
        )

    def is_updated(slot: str, name: str, content: Mapping[str, Any]) -> bool:
        if not is_package_key(name, key):
            return False
        # Both "stp" and "stp_fine" can be keys, and "stp_fine_prob" belongs to the longer one.
        if max((run_key for run_key in run_keys if is_result_key(name, run_key)), key=len) == key:
            return True
        if name not in content:
            return (slot, name) in baseline
        return _hash_element(content[name]) != baseline.get((slot, name))

    updates = []
    for slot in SLOTS:
        content = get_slot(adata, slot)
        names = dict.fromkeys([*content, *stored_names[slot]])
        updated_names = [name for name in names if is_updated(slot, str(name), content)]
        values = {name: content[name] for name in updated_names if name in content}
        if slot == "obs" and (index_name := root[slot].attrs.get("_index")) in values:
            raise InputError(f"Cannot write obs[{index_name!r}]: {source} stores the cell names under that name.")
        rewrites_group = slot not in root or not has_named_children(root[slot], updated_names)
        if updated_names:
            kept_names = [name for name in stored_names[slot] if name not in updated_names]
            removed_names = [name for name in stored_names[slot] if name in updated_names]
            updates.append(SlotUpdate(slot, kept_names, removed_names, values, rewrites_group))
    return updates


def _hash_element(value: Any) -> str:
    """Leave out the cell names of a column, which joblib would pickle one by one."""
    return joblib.hash(value.array if isinstance(value, pd.Series) else value)


def find_run_keys(obs_names: Collection[str], uns_names: Collection[str]) -> set[str]:
    """Return the possible values of `key_added`. Each run writes an obs column and a uns entry of that name."""
    return {name for name in obs_names if name in uns_names} | {DEFAULT_KEY}


def get_slot(adata: AnnData, slot: str) -> Any:
    return load_lazy_dataframe(getattr(adata, slot))


def read_slot(root: Any, slot: str) -> Any:
    content = read_elem(root[slot]) if slot in root else None
    return {} if content is None else content


def has_indexed_layout(group: Any) -> bool:
    return (get_encoding(group), group.attrs.get("encoding-version")) in INDEXED_ENCODINGS


def has_named_children(group: Any, names: Collection[str] = ()) -> bool:
    """Return whether `group` stores its elements, and can store `names`, as child nodes of the same name."""
    is_null = get_encoding(group) == "null"
    return not is_null and not has_indexed_layout(group) and all(map(is_valid_node_name, names))


def list_stored_names(root: Any, slot: str) -> list[str]:
    if slot not in root or not has_named_children(root[slot]):
        return list(read_slot(root, slot))
    return list(root[slot].attrs["column-order"] if slot == "obs" else root[slot])
