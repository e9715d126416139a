"""Write AnnData elements in the encodings that the most readers support, including cellxgene."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData
from anndata.experimental.backed import Dataset2D
from anndata.io import read_elem, write_elem

from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop.io._disk_matrices import get_encoding
from sctopoprop.io._matrix_sources import format_error

# The default layout uses a key as the name of an HDF5 or zarr node. The indexed layout stores keys in an array.
DEFAULT_LAYOUT = "0.13"
INDEXED_LAYOUT = "0.14"
RESERVED_NODE_NAMES = ("", ".", "..", "zarr.json")
ANNOTATION_SLOTS = ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")


def write_anndata(root: Any, adata: AnnData) -> None:
    """Write `adata` into an empty group, without modifying it. A null `raw` would break backed mode."""
    root.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    for slot in ANNOTATION_SLOTS:
        write_element(root, slot, getattr(adata, slot))
    matrix = adata.X
    if matrix is not None:
        write_element(root, "X", matrix)
    write_element(root, "layers", {name: adata.layers[name] for name in adata.layers if name is not None})
    if adata.raw is not None:
        raw_group = root.create_group("raw")
        raw_group.attrs.update({"encoding-type": "raw", "encoding-version": "0.1.0"})
        for slot in ("X", "var", "varm"):
            write_element(raw_group, slot, getattr(adata.raw, slot))


def write_element(group: Any, name: str, value: Any, *, is_indexed: bool = False) -> None:
    """Write one element. It gets the indexed layout if `is_indexed` is set or one of its keys requires it."""
    element_name = f"{group.name}/{name}".lstrip("/")
    try:
        value = convert_element(value)
        if not is_indexed and (invalid_keys := find_invalid_keys(value)):
            is_indexed = True
            emit_warning(
                f"{element_name} has the keys {format_examples(invalid_keys)}, so reading the output requires "
                f"anndata >= {INDEXED_LAYOUT}. Rename them to support older readers."
            )
        write_elem(group, name, value, compat=INDEXED_LAYOUT if is_indexed else DEFAULT_LAYOUT)
    except InputError, OSError, MemoryError, Warning:
        raise
    except Exception as error:  # anndata has no common type for the values that it cannot encode
        raise InputError(f"Cannot write {element_name}: {format_error(error)}") from error


def convert_stored_encodings(root: Any) -> None:
    """Re-encode the elements of a copied h5ad file that break cellxgene or backed mode. No value changes."""
    if "raw" in root and get_encoding(root["raw"]) == "null":
        del root["raw"]
    element_names: list[str] = []
    root.visit(element_names.append)
    nullable_names = [name for name in element_names if get_encoding(root[name]) == "nullable-string-array"]
    for name in nullable_names:
        parent = root[name].parent
        if get_encoding(parent) in ("dataframe", "categorical") and not read_elem(root[name]["mask"]).any():
            write_element(parent, name.rpartition("/")[-1], read_elem(root[name]["values"]))


def load_lazy_dataframe(value: Any) -> Any:
    """Load a dataframe of `anndata.experimental.read_lazy`. Return any other value unchanged."""
    return value.to_memory() if isinstance(value, Dataset2D) else value


def convert_element(value: Any) -> Any:
    """Return `value` with plain dicts, and with no nullable string arrays, which anndata < 0.11 cannot read."""
    value = load_lazy_dataframe(value)
    if isinstance(value, pd.Series):
        return convert_column(value)
    if isinstance(value, pd.DataFrame):
        dataframe = pd.DataFrame(value).copy(deep=False)
        for index, (_, column) in enumerate(value.items()):
            if is_text_column(column):
                dataframe.isetitem(index, convert_text_column(column))
        if isinstance(dataframe.index.dtype, pd.StringDtype) and not dataframe.index.hasnans:
            dataframe.index = dataframe.index.astype(object)
        return dataframe
    if isinstance(value, Mapping):
        return {key: convert_element(item) for key, item in value.items()}
    return value


def is_text_column(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype) or pd.api.types.is_object_dtype(column.dtype)


def convert_text_column(column: pd.Series) -> pd.Series:
    """Return a column of objects, or a categorical if it has missing values, which a string array cannot store."""
    return column.astype("category" if column.hasnans else object)


def convert_column(column: pd.Series) -> Any:
    if is_text_column(column):
        column = convert_text_column(column)
    return column.array if isinstance(column.dtype, pd.api.extensions.ExtensionDtype) else column.to_numpy()


def is_valid_node_name(name: object) -> bool:
    return "/" not in str(name) and name not in RESERVED_NODE_NAMES


def find_invalid_keys(value: Any) -> list[str]:
    """Return the keys and column names, at any depth, that the default layout cannot store."""
    if isinstance(value, pd.DataFrame):
        invalid_columns = [name for name in value.columns if name == "_index" or not is_valid_node_name(name)]
        return invalid_columns if is_valid_node_name(value.index.name) else [value.index.name, *invalid_columns]
    if not isinstance(value, Mapping):
        return []
    nested_keys = [key for item in value.values() for key in find_invalid_keys(item)]
    return [key for key in value if not is_valid_node_name(key)] + nested_keys
