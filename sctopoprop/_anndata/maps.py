"""Finds the obsm entries that can be drawn as a map of the cells."""

import re
from typing import Any

from anndata import AnnData
from pandas.api.types import is_numeric_dtype

from sctopoprop._anndata.elements import read_coordinates
from sctopoprop._anndata.feature_store import STORED_EMBEDDING_KEYS
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._domain.dataset import CORRECTED_EMBEDDING_KEY
from sctopoprop._utils.typing import FloatMatrix

# What the key of a layout contains, and its display name, in order of preference.
LAYOUT_NAMES = {"umap": "UMAP", "tsne": "t-SNE", "draw_graph_fa": "FA", "draw_graph_fr": "FR", "phate": "PHATE"}
SPATIAL_KEY_PATTERN = re.compile(r"spatial", re.IGNORECASE)
# These results have two columns if there are two cell types or components.
RESULT_KEY_PATTERN = re.compile(rf"_(probs|sets|modes)$|^({'|'.join(STORED_EMBEDDING_KEYS)})$")


def list_map_keys(adata: AnnData, key: str = DEFAULT_KEY) -> list[str]:
    """Return the obsm keys of all maps: `list_layout_keys`, spatial coordinates, then others that have two columns.

    A map is the first two columns of its entry. `key` is the `key_added` of the results.
    """
    column_counts = _count_columns(adata)
    spatial_keys = [name for name, count in column_counts.items() if SPATIAL_KEY_PATTERN.search(name) and count <= 3]
    other_keys = [name for name, count in column_counts.items() if count == 2]
    return list(dict.fromkeys([*list_layout_keys(adata, key), *spatial_keys, *other_keys]))


def list_layout_keys(adata: AnnData, key: str = DEFAULT_KEY) -> list[str]:
    """Return the obsm keys of the 2-D embeddings, best first. Spatial coordinates are not an embedding."""
    column_counts = _count_columns(adata)
    keys = []
    for layout in LAYOUT_NAMES:
        candidates = [f"X_{layout}", layout, ResultKeys(key).umap, ResultKeys().umap, *column_counts]
        keys += [name for name in candidates if name in column_counts and layout in name.lower()]
    keys += [
        name
        for name, count in column_counts.items()
        if count == 2 and name.startswith("X_") and not SPATIAL_KEY_PATTERN.search(name)
    ]
    return list(dict.fromkeys(keys))


def get_map_name(name: str) -> str:
    """Return the display name of an obsm key."""
    name = name.removeprefix("X_")
    if name.endswith("_umap"):
        return LAYOUT_NAMES["umap"]
    return LAYOUT_NAMES.get(name, "PC" if "pca" in name or f"X_{name}" == CORRECTED_EMBEDDING_KEY else name)


def read_umap(adata: AnnData) -> FloatMatrix | None:
    """Return the first two columns of the preferred UMAP, if there is one."""
    keys = [name for name in list_layout_keys(adata) if "umap" in name.lower()]
    return read_coordinates(adata, keys[0])[:, :2] if keys else None


def _count_columns(adata: AnnData) -> dict[str, int]:
    """Return the number of columns of each entry that can hold coordinates, without loading it."""
    return {
        name: element.shape[1]
        for name, element in adata.obsm.items()
        if _is_numeric_matrix(element) and element.shape[1] >= 2 and not RESULT_KEY_PATTERN.search(name)
    }


def _is_numeric_matrix(element: Any) -> bool:
    if len(getattr(element, "shape", ())) != 2:
        return False
    dtypes = dict(element.dtypes).values() if hasattr(element, "columns") else [element.dtype]
    return all(map(is_numeric_dtype, dtypes))
