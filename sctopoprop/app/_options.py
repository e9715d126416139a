"""Converts the options of `tl.propagate` to literals, so that the app can show the calls that it makes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_mask
from sctopoprop._anndata.keys import DEFAULT_KEY, InputKeys
from sctopoprop._domain.config import resolve_seed
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask

START_OPTIONS = ("groupby", "seeds_key")  # they describe only the initial labels


@dataclass(frozen=True, eq=False)
class AppOptions:
    key: str
    literals: dict[str, Any]  # for the calls of every level
    start_options: dict[str, Any]
    masks: dict[str, BoolMask]  # by axis; `literals` names their columns

    @classmethod
    def from_arguments(cls, adata: AnnData, options: Mapping[str, Any]) -> Self:
        options = {name: value for name, value in options.items() if value is not None or name == "rng"}
        if "within" in options:
            raise InputError("`within` does not apply to the app. Give that column as `labels`, and split its types.")
        key = options.pop("key_added", DEFAULT_KEY)
        start_options = {name: options.pop(name) for name in START_OPTIONS if name in options}
        if "rng" in options:
            options["rng"] = resolve_seed(options["rng"])
        if isinstance(options.get("term_ids"), pd.DataFrame) and "term_id" in options["term_ids"]:
            options["term_ids"] = options["term_ids"]["term_id"]
        masks = {}
        for axis in ("obs", "var"):
            if not isinstance(options.get(f"mask_{axis}", ""), str):
                masks[axis] = read_mask(getattr(adata, axis), options[f"mask_{axis}"], axis)
                options[f"mask_{axis}"] = InputKeys(key).mask
        return cls(key, {name: _convert_to_literal(value) for name, value in options.items()}, start_options, masks)

    @property
    def seed(self) -> int:
        return self.literals.get("rng", 0)

    def write_masks(self, adata: AnnData) -> None:
        for axis, mask in self.masks.items():
            getattr(adata, axis)[InputKeys(self.key).mask] = mask


def call_with_supported_options[T](function: Callable[..., T], options: Mapping[str, Any], *arguments: Any) -> T:
    """Call `function` with those of `options` that are among its parameters."""
    parameters = inspect.signature(function).parameters
    return function(*arguments, **{name: value for name, value in options.items() if name in parameters})


def _convert_to_literal(value: Any) -> Any:
    if isinstance(value, Mapping | pd.Series):
        return {_convert_to_literal(key): _convert_to_literal(item) for key, item in value.items() if pd.notna(item)}
    if pd.api.types.is_list_like(value) and not isinstance(value, pd.DataFrame):
        return list(map(_convert_to_literal, value))
    return value.item() if isinstance(value, np.generic) else value
