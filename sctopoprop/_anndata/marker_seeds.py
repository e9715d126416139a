"""Reads what `seed_from_markers` stored beside its seeds."""

from copy import deepcopy
from typing import Any

from anndata import AnnData
from pandas.api.types import infer_dtype

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.format_v1 import SEEDS_TOOL, get_run_metadata
from sctopoprop._anndata.keys import get_undescribed_key
from sctopoprop._utils.typing import BoolMask


def is_seeds_key(adata: AnnData, key: object) -> bool:
    return isinstance(key, str) and get_run_metadata(adata, key).get("tool") == SEEDS_TOOL


def read_undescribed_mask(adata: AnnData, seeds_key: str) -> BoolMask | None:
    """Return None unless a boolean column accompanies the seeds. It can have missing values after concatenation."""
    if (name := get_undescribed_key(seeds_key)) not in adata.obs.columns:
        return None
    column = read_column(adata.obs, name)
    return column.isin([True]).to_numpy() if infer_dtype(column) == "boolean" else None


def read_marker_metadata(adata: AnnData, seeds_key: str) -> dict[str, Any]:
    """Return the entries that an annotation from these seeds repeats."""
    metadata = get_run_metadata(adata, seeds_key) if is_seeds_key(adata, seeds_key) else {}
    return deepcopy({key: metadata[key] for key in ("reference_match", "marker_sets") if key in metadata})
