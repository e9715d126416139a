"""Replace an h5ad file or a zarr store from which matrices are still being read."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from anndata import AnnData
from anndata.experimental.backed import Dataset2D
from anndata.io import read_elem

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import lock_output, write_atomically
from sctopoprop.io._disk_matrices import (
    SPARSE_ENCODINGS,
    get_encoding,
    get_layer_elements,
    get_matrix_path,
    is_dask_array,
    open_disk_matrix,
    open_root,
)
from sctopoprop.io._matrix_sources import find_hdf5_sources, get_file_version
from sctopoprop.io._zarr_metadata import (
    find_outermost_store,
    find_parent_stores,
    finish_pending_writes,
    suspend_consolidated_metadata,
)


@contextmanager
def replace_data(adata: AnnData, path: Path, *, keeps_matrices: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path`, which `adata` and other objects may be reading from.

    With `keeps_matrices`, the new file is an h5ad copy of `path` with the same matrices, so all readers stay valid.
    Otherwise they raise `InputError` afterwards.
    """
    is_backed_by_path = adata.isbacked and adata.filename.resolve() == path
    if is_backed_by_path and adata.is_view and not keeps_matrices:
        raise InputError(f"Cannot replace {path} with a view of the AnnData that it backs. Call to_memory() first.")
    with lock_output(find_outermost_store(path)), suspend_consolidated_metadata(find_parent_stores(path)):
        # A source of an earlier version reads an unlinked file, which this write does not affect.
        sources = [source for source in find_hdf5_sources(path) if source.version == get_file_version(path)]
        with write_atomically(path) as temporary_path, finish_pending_writes():
            yield temporary_path
            # Windows cannot replace an open file.
            for source in sources:
                source.close_file()
            if is_backed_by_path:
                adata.file.close()
        if is_backed_by_path:
            adata.file.open()
        if keeps_matrices:
            for source in sources:
                source.version = get_file_version(path)
                source.open_file()


def check_stored_shapes(adata: AnnData, path: Path) -> None:
    """Reject a written view whose matrices lack rows or columns: anndata drops one in `[::-1]` of a sparse dataset."""
    if not adata.is_view:
        return
    with open_root(path) as root:
        for element in get_layer_elements(root).values():
            if get_encoding(element) in SPARSE_ENCODINGS and tuple(element.attrs["shape"]) != adata.shape:
                raise InputError(
                    f"Cannot write this view: anndata read {element.name} with a shape other than {adata.shape}. "
                    "Select the rows and columns with arrays of indices instead of slices."
                )


def reopen_elements(adata: AnnData, path: Path, *, is_complete: bool = True) -> None:
    """Replace the lazy elements of `adata` that could depend on the old file at `path` with those of the new one.

    If only some elements were written, `is_complete` is False, and a Dask array is left: the file may not have it.
    """

    def is_affected(value: Any) -> bool:
        if is_dask_array(value) or isinstance(value, Dataset2D):
            return is_complete  # the inputs of a task graph are not known
        return get_matrix_path(value) == path

    if adata.is_view or adata.isbacked:
        return
    with open_root(path) as root:
        elements = get_layer_elements(root)
        for name, matrix in list(adata.layers.items()):
            if name in elements and is_affected(matrix):
                adata.layers[name] = open_disk_matrix(path, elements[name], dask=is_dask_array(matrix))
        if adata.raw is not None and is_affected(adata.raw.X):
            matrix = open_disk_matrix(path, root["raw/X"], dask=is_dask_array(adata.raw.X))
            adata.raw = AnnData(matrix, var=read_elem(root["raw/var"]), varm=read_elem(root["raw/varm"]))
        for slot in ("obs", "var"):
            if is_affected(getattr(adata, slot)):
                setattr(adata, slot, read_elem(root[slot]))
        for slot in ("obsm", "varm", "obsp", "varp"):
            mapping = getattr(adata, slot)
            if affected_names := [name for name, value in mapping.items() if is_affected(value)]:
                stored_values = read_elem(root[slot])
                mapping.update({name: stored_values[name] for name in affected_names})


def copy_data(source: Path, target: Path) -> None:
    """Copy a file or a store without its modes, so that the copy of a read-only source is writable."""
    if not source.is_dir():
        shutil.copyfile(source, target)
        return
    target.mkdir()
    for entry in source.iterdir():
        copy_data(entry, target / entry.name)
