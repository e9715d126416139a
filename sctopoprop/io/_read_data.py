"""Read a data set, leaving its large matrices on disk."""

import math
import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData, OldFormatWarning
from anndata.io import read_elem

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import is_anndata_group, is_zarr
from sctopoprop._utils.typing import FilePath
from sctopoprop._utils.validation import import_optional
from sctopoprop.io._disk_matrices import (
    MATRIX_ENCODINGS,
    get_encoding,
    get_layer_elements,
    open_disk_matrix,
    open_root,
)
from sctopoprop.io._foreign_formats import read_foreign_data
from sctopoprop.io._matrix_sources import format_error
from sctopoprop.io._result_elements import record_baseline
from sctopoprop.io._write_elements import ANNOTATION_SLOTS
from sctopoprop.io._writer_guard import guard_anndata_writers

MAX_IN_MEMORY_VALUES = 20_000_000  # a smaller matrix is faster to load once than to stream several times


def read_data(path: FilePath, *, dask: bool = False) -> AnnData:
    """Read an h5ad file, a zarr store, a 10x h5 file, an mtx directory, a loom file or a text matrix.

    Parameters
    ----------
    path
        The file or directory. Features of every type are kept, and nothing is renamed.
    dask
        Return ``X``, the layers and ``raw.X`` of an h5ad file or a zarr store as Dask arrays.

    Returns
    -------
    AnnData
        A large ``X``, layer or ``raw.X`` of an h5ad file or a zarr store stays on disk, and is read by slices of
        rows, as in ``adata.X[:1000]``. All other elements are in memory.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.io.read_data("atlas.zarr")  # doctest: +SKIP
    >>> first_rows = adata.X[:1000]  # doctest: +SKIP
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise InputError(f"Cannot read {path}: no such file or directory.")
    if dask:
        import_optional("dask.array", "dask")
    try:
        adata = read_anndata(path.resolve(), dask)
        return read_foreign_data(path) if adata is None else adata
    except InputError, MemoryError, Warning:
        raise
    except Exception as error:  # each library has its own exception types
        raise InputError(f"Cannot read {path}: {format_error(error)}") from error


def read_anndata(path: Path, dask: bool) -> AnnData | None:
    """Read an h5ad file or an AnnData zarr store. Return None for any other format."""
    if not (is_zarr(path) or h5py.is_hdf5(path)):
        return None
    with open_root(path) as root, warnings.catch_warnings():
        if not is_anndata_group(root):
            return None
        warnings.simplefilter("ignore", OldFormatWarning)  # one per element, and the user need not act on it
        warnings.filterwarnings("ignore", "Moving element from .uns", FutureWarning)
        adata = read_elements(path, root, dask) if get_encoding(root) == "anndata" else read_legacy_layout(path)
    record_baseline(adata, path)
    return adata


def read_elements(path: Path, root: Any, dask: bool) -> AnnData:
    slots = {name: read_elem(root[name]) for name in ANNOTATION_SLOTS if name in root}
    layers = {name: read_matrix(path, element, dask) for name, element in get_layer_elements(root).items()}
    if "raw" in root and get_encoding(root["raw"]) != "null" and "X" in root["raw"]:
        slots["raw"] = {name: read_elem(root["raw"][name]) for name in ("var", "varm") if name in root["raw"]}
        slots["raw"]["X"] = read_matrix(path, root["raw/X"], dask)
    return AnnData(layers.pop(None, None), layers=layers, **slots)


def read_matrix(path: Path, element: Any, dask: bool) -> Any:
    if get_encoding(element) not in MATRIX_ENCODINGS or not (dask or is_streamed(element)):
        return read_elem(element)
    guard_anndata_writers()
    return open_disk_matrix(path, element, dask=dask)


def is_streamed(element: Any) -> bool:
    if get_encoding(element) == "csc_matrix":
        return False  # each slice of rows would read the whole matrix
    values = element if get_encoding(element) == "array" else element["data"]
    return math.prod(values.shape) > MAX_IN_MEMORY_VALUES


def read_legacy_layout(path: Path) -> AnnData:
    """Read the layout of anndata < 0.8, which SeuratDisk also writes."""
    adata = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    if adata.raw is not None and "_index" in adata.raw.var:
        # SeuratDisk does not mark raw/var as a dataframe, so anndata reads the gene names as a column.
        var = adata.raw.var.set_index("_index").rename_axis(None)
        adata.raw = AnnData(adata.raw.X, var=var, varm=dict(adata.raw.varm))
    return adata
