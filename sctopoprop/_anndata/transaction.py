"""Writes results in one last step, and only to slots that belong to the package."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from sctopoprop._anndata.format_v1 import FORMAT_VERSION, get_run_metadata
from sctopoprop._anndata.keys import SLOTS, get_colors_key, is_package_key
from sctopoprop._utils.exceptions import InputError

type ElementKey = tuple[str, str]  # a slot, and a key in it


@dataclass
class SlotUpdates:
    """Entries that are not written yet."""

    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    obsp: dict[str, Any] = field(default_factory=dict)
    uns: dict[str, Any] = field(default_factory=dict)

    def apply(self, adata: AnnData) -> None:
        check_writable(adata)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
            warnings.simplefilter("ignore", ImplicitModificationWarning)
            if adata.is_view:
                adata.uns = dict(adata.uns)  # turns the view into an actual object
            for slot in SLOTS:
                for key, value in getattr(self, slot).items():
                    getattr(adata, slot)[key] = _wrap_column(adata.obs, value) if slot == "obs" else value


class WriteTransaction:
    """Replaces the elements that the metadata in `uns[metadata_key]` lists by `results`.

    An element is owned by the run that wrote it last. Elements in `unowned` are written but not listed, so that no
    later run removes them. The elements named in `input_keys` are neither overwritten nor removed.
    """

    def __init__(self, adata: AnnData, metadata_key: str, input_keys: Collection[object] = ()) -> None:
        self.adata = adata
        self.metadata_key = metadata_key
        self.input_keys = {key for key in input_keys if isinstance(key, str)}
        self.results = SlotUpdates()
        self.unowned = SlotUpdates()

    def check_collisions(self) -> None:
        owners = _find_owners(self.adata)
        for slot, key in [*self._list_results(), ("uns", self.metadata_key)]:
            if slot != "uns" and key in self.input_keys:
                raise InputError(f"The results would overwrite {slot}[{key!r}], an input. Choose another `key_added`.")
            owner = owners.get((slot, key), self.metadata_key)
            # The label column of one run must not be an auxiliary column of another.
            mixes_runs = slot == "obs" and owner != self.metadata_key and key in (self.metadata_key, owner)
            exists = key in _get_keys(self.adata, slot)
            if exists and (mixes_runs or not _is_replaceable(self.adata, slot, key, owners)):
                raise InputError(f"The results would overwrite your {slot}[{key!r}]. Choose another `key_added`.")

    def commit(self, metadata: Mapping[str, Any]) -> None:
        self.check_collisions()
        adata = self.adata
        owners = _find_owners(adata)
        written = self._list_results()
        self.unowned.apply(adata)
        self.results.apply(adata)

        outdated = [
            element for element, owner in owners.items() if owner == self.metadata_key and element not in written
        ]
        for slot, key in outdated:
            if key in self.input_keys:
                written.append((slot, key))
            elif key in _get_keys(adata, slot):
                _remove_element(adata, slot, key)
        for previous_owner in {owners[element] for element in written if element in owners} - {self.metadata_key}:
            remaining = [
                element for element, owner in owners.items() if owner == previous_owner and element not in written
            ]
            if remaining:
                adata.uns[previous_owner] = {**adata.uns[previous_owner], "written": _group_by_slot(remaining)}
            else:
                del adata.uns[previous_owner]
        adata.uns[self.metadata_key] = {**metadata, "format": FORMAT_VERSION, "written": _group_by_slot(written)}

    def _list_results(self) -> list[ElementKey]:
        return [(slot, key) for slot in SLOTS for key in getattr(self.results, slot)]


def check_key_added(adata: AnnData, key: str, input_columns: Collection[object] = ()) -> None:
    """Validate `key_added` and that `adata` is writable, so that a call fails before it computes."""
    if not isinstance(key, str) or not key or "/" in key or key.startswith("."):
        raise InputError(f"`key_added` must be a non-empty string with no '/' and no leading '.', got {key!r}.")
    if any(isinstance(name, str) and name == key for name in input_columns):
        raise InputError(f"key_added={key!r} would overwrite obs[{key!r}], which is an input. Choose another.")
    check_writable(adata)


def check_writable(adata: AnnData) -> None:
    if adata.is_view and adata.isbacked:
        raise InputError("Results can't be written to a view of a backed file. Use `mask_obs`, or `.to_memory()`.")


def _wrap_column(obs: Any, values: Any) -> Any:
    """Wrap a float array in a Series, which pandas assigns to obs without a copy."""
    is_plain = isinstance(obs, pd.DataFrame) and isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return pd.Series(values, obs.index, copy=False) if is_plain else values


def _find_owners(adata: AnnData) -> dict[ElementKey, str]:
    owners: dict[ElementKey, str] = {}
    for metadata_key in adata.uns:
        for slot, keys in get_run_metadata(adata, metadata_key).get("written", {}).items():
            owners |= {(slot, str(key)): metadata_key for key in keys}
    return owners


def _group_by_slot(elements: list[ElementKey]) -> dict[str, Any]:
    keys = {slot: [key for element_slot, key in elements if element_slot == slot] for slot in SLOTS}
    return {slot: np.array(names, dtype=object) for slot, names in keys.items() if names}


def _get_keys(adata: AnnData, slot: str) -> Collection[str]:
    return adata.obs.columns if slot == "obs" else getattr(adata, slot)


def _remove_element(adata: AnnData, slot: str, key: str) -> None:
    if slot == "obs" and not isinstance(adata.obs, pd.DataFrame):  # lazy
        adata.obs = adata.obs[[name for name in adata.obs.columns if name != key]]
    else:
        del getattr(adata, slot)[key]


def _is_replaceable(adata: AnnData, slot: str, key: str, owners: Collection[ElementKey]) -> bool:
    """Return whether an existing element may be overwritten.

    The default names belong to the package even without metadata, which `anndata.concat` drops.
    """
    if (slot, key) in owners or is_package_key(key):
        return True
    if slot != "uns":
        return False
    column = key.removesuffix(get_colors_key(""))
    if column != key:  # scanpy adds colors when it plots a column
        return column not in adata.obs.columns or ("obs", column) in owners
    return bool(get_run_metadata(adata, key))
