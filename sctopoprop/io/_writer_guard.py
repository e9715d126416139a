"""Wrap anndata's writers, so that they do not delete a file from which a matrix is being read."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata
import zarr

from sctopoprop._utils.files import lock_output
from sctopoprop.io._matrix_sources import find_open_sources
from sctopoprop.io._replace_data import check_stored_shapes, copy_data, reopen_elements, replace_data
from sctopoprop.io._zarr_metadata import find_outermost_store


@functools.cache
def guard_anndata_writers() -> None:
    """Make anndata's writers use `replace_data` for a path that an on-disk matrix reads from.

    They delete the target before they read the matrices. A subclass of AnnData could not prevent that, because
    views, `copy`, `concat` and `raw.to_adata` return the base class. The methods of AnnData call these functions.
    """
    for name in ("write_zarr", "write_h5ad"):
        write = getattr(anndata.io, name)
        write_guarded = guard_writer(write)
        for module in list(sys.modules.values()):  # scanpy and user scripts import the functions by name
            if inspect.getattr_static(module, name, None) is write:
                setattr(module, name, write_guarded)


def guard_writer(write: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(write)
    target_parameter = next(iter(signature.parameters))

    @functools.wraps(write)
    def write_guarded(*args: Any, **kwargs: Any) -> None:
        call = signature.bind(*args, **kwargs)
        path = get_local_path(call.arguments[target_parameter])
        if path is None or not path.exists() or not find_open_sources(path):
            write(*args, **kwargs)
            return
        adata = call.arguments["adata"]
        is_complete = kwargs.get("use") is None
        with lock_output(find_outermost_store(path)):
            with replace_data(adata, path) as temporary_path:
                if not is_complete:
                    copy_data(path, temporary_path)
                call.arguments[target_parameter] = temporary_path
                write(*call.args, **call.kwargs)
                if is_complete:
                    check_stored_shapes(adata, temporary_path)
            reopen_elements(adata, path, is_complete=is_complete)

    return write_guarded


def get_local_path(target: object) -> Path | None:
    if isinstance(target, zarr.storage.LocalStore):
        return target.root.resolve()
    return Path(target).resolve() if isinstance(target, str | os.PathLike) else None
