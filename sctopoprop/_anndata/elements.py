"""Loads single elements of an AnnData that is in memory, backed or lazy."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._domain.config import Mask
from sctopoprop._domain.dataset import check_finite
from sctopoprop._utils.arrays import to_dense
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix


def get_element(slot: Any, key: str, slot_name: str) -> Any:
    """Return one entry of a slot such as obs or obsm, without loading it."""
    keys = list(getattr(slot, "columns", slot))
    if key not in keys:
        raise InputError(f"There is no {key!r} in {slot_name}, which has {format_examples(keys, 20)}.")
    return slot[key]


def to_memory(element: Any) -> Any:
    if hasattr(element, "compute"):
        return element.compute()
    return element.to_memory() if hasattr(element, "to_memory") else element


def copy_shallow(adata: AnnData) -> AnnData:
    """Return an object with slots of its own, which share their matrices with `adata`."""
    raw = adata.raw
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # those of duplicate names
        return AnnData(
            X=adata.X,
            obs=to_memory(adata.obs).copy(deep=False),
            var=to_memory(adata.var).copy(deep=False),
            uns=dict(adata.uns),
            obsm=dict(adata.obsm),
            obsp=dict(adata.obsp),
            layers={name: layer for name, layer in adata.layers.items() if name is not None},
            raw=None if raw is None else {"X": raw.X, "var": to_memory(raw.var)},
        )


def read_column(frame: Any, name: str, slot_name: str = "obs") -> pd.Series:
    column = get_element(frame, name, slot_name)
    return column if isinstance(column, pd.Series) else frame[[name]].to_memory()[name]


def read_groups(adata: AnnData, name: str) -> pd.Categorical:
    """Return an obs column of clusters, batches or samples, without unused categories."""
    return pd.Categorical(read_column(adata.obs, name)).remove_unused_categories()


def read_mask(frame: Any, mask: Mask, axis: str) -> BoolMask:
    """Return the option `mask_obs` or `mask_var` as a boolean array."""
    length = frame.shape[0]
    if mask is None:
        return np.ones(length, bool)
    values = pd.Series(read_column(frame, mask, axis) if isinstance(mask, str) else mask)
    if len(values) != length or pd.api.types.infer_dtype(values.astype(object)) != "boolean" or values.isna().any():
        raise InputError(f"`mask_{axis}` must be {length:,} booleans, or the name of a boolean {axis} column.")
    if not values.astype(bool).any():
        raise InputError(f"`mask_{axis}` selects 0 of {length:,} rows of {axis}.")
    return values.to_numpy(dtype=bool, copy=True)


def read_coordinates(adata: AnnData, key: str) -> FloatMatrix:
    """Return an obsm entry as a float32 matrix."""
    values = to_memory(get_element(adata.obsm, key, "obsm"))
    try:
        coordinates = np.asarray(to_dense(values), dtype=np.float32).reshape(adata.n_obs, -1)
    except (TypeError, ValueError) as error:
        raise InputError(f"obsm[{key!r}] is not a matrix of numbers.") from error
    if not coordinates.shape[1]:
        raise InputError(f"obsm[{key!r}] has no columns.")
    return coordinates


def view_edge_weights(adata: AnnData, key: str) -> CSRMatrix:
    """Return a validated obsp entry as a float64 matrix, which can share its memory and must not be modified."""
    matrix = CSRMatrix(to_memory(get_element(adata.obsp, key, "obsp")), dtype=np.float64)
    check_finite(matrix.data, f"obsp[{key!r}]")
    if n_negative := np.count_nonzero(matrix.data < 0):
        raise InputError(f"obsp[{key!r}] contains negative weights: {n_negative:,} values.")
    return matrix


def read_edge_weights(adata: AnnData, key: str) -> CSRMatrix:
    """Return a validated float64 copy of an obsp entry, in canonical CSR form."""
    matrix = view_edge_weights(adata, key).copy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
