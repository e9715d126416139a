"""Open `X`, the layers and `raw.X` of an h5ad file or a zarr store without loading them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import zarr
from anndata.abc import CSCDataset, CSRDataset
from anndata.experimental import read_dispatched, read_elem_lazy
from anndata.io import sparse_dataset

from sctopoprop.io._matrix_sources import HDF5Source, MatrixSource, ZarrSource, find_hdf5_sources, get_file_version
from sctopoprop.io._source_store import SourceGroup, SourceStore

SPARSE_ENCODINGS = ("csr_matrix", "csc_matrix")
MATRIX_ENCODINGS = ("array", *SPARSE_ENCODINGS)
SPARSE_ARRAY_NAMES = ("data", "indices", "indptr")
MIN_DASK_CHUNK_ROWS = 1000  # anndata's chunk size for sparse matrices
DASK_CHUNK_NONZEROS = 2**22
MIN_DASK_CHUNKS = 64  # for the workers


@contextmanager
def open_root(path: Path) -> Iterator[Any]:
    """Yield the root group for reading. Consolidated metadata can be out of date, so it is not used."""
    if path.is_dir():
        yield zarr.open_group(path, mode="r", use_consolidated=False)
        return
    for source in find_hdf5_sources(path):
        source.close_if_modified()  # HDF5 would reuse the cached metadata of the open file
    with h5py.File(path, "r") as root:
        yield root


def get_encoding(element: Any) -> str | None:
    return element.attrs.get("encoding-type")


def get_layer_elements(root: Any) -> dict[str | None, Any]:
    """Return the stored layers by name. As in `AnnData.layers`, the name of `X` is None."""

    def read_names_only(read: Callable[[Any], Any], element_name: str, element: Any, iospec: object) -> Any:
        return read(element) if element_name == "/layers" else element

    # From anndata 0.14 on, a layer's name can differ from the name of its element.
    elements = read_dispatched(root["layers"], read_names_only) if "layers" in root else None
    elements = dict(elements or {})
    if "X" in root and get_encoding(root["X"]) != "null":
        elements[None] = root["X"]
    return elements


def open_disk_matrix(path: Path, element: Any, *, dask: bool) -> Any:
    """Return a stored matrix as a `zarr.Array`, a sparse dataset of anndata or a Dask array, with checked reads."""
    is_dense = get_encoding(element) == "array"
    arrays = [element] if is_dense else [element[name] for name in SPARSE_ARRAY_NAMES]
    store = SourceStore(open_source(path, arrays), element, arrays)
    if not dask:
        matrix = SourceGroup.open(store, zarr_format=3)[element.name.lstrip("/")]
        return matrix if is_dense else sparse_dataset(matrix)
    matrix = zarr.open(store, path=element.name, mode="r", zarr_format=3)
    if not is_dense:
        return read_elem_lazy(matrix, chunks=_get_sparse_chunks(element))
    chunk_rows = matrix.chunks[0] * math.ceil(MIN_DASK_CHUNK_ROWS / matrix.chunks[0])
    return read_elem_lazy(matrix, chunks=(chunk_rows, -1))


def _get_sparse_chunks(element: Any) -> tuple[int, int] | None:
    """Return the Dask chunks of a CSR matrix. They exceed anndata's default, as each read decodes whole blocks."""
    if get_encoding(element) != "csr_matrix":
        return None
    n_rows = int(element.attrs["shape"][0])
    chunk_rows = DASK_CHUNK_NONZEROS * n_rows // max(element["data"].shape[0], 1)
    return max(min(chunk_rows, n_rows // MIN_DASK_CHUNKS), MIN_DASK_CHUNK_ROWS), -1


def open_source(path: Path, arrays: list[Any]) -> MatrixSource:
    if path.is_dir():
        return ZarrSource(path, arrays)
    source = HDF5Source(path, get_file_version(path))
    source.open_file()
    return source


def is_dask_array(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def get_matrix_path(matrix: Any) -> Path | None:
    """Return the local file or store of an on-disk matrix, or None for any other object."""
    element = matrix.group if isinstance(matrix, CSRDataset | CSCDataset) else matrix
    if isinstance(element, h5py.Dataset | h5py.Group):
        return Path(element.file.filename).resolve()
    if not isinstance(element, zarr.Array | zarr.Group):
        return None
    if isinstance(element.store, SourceStore):
        return element.store.source.path
    return element.store.root.resolve() if isinstance(element.store, zarr.storage.LocalStore) else None
