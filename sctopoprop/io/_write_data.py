"""Write a data set, or add the results to the file that it was read from."""

from pathlib import Path

import h5py
import numpy as np
import zarr
from anndata import AnnData
from anndata.io import read_elem

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import check_output_kind, is_zarr
from sctopoprop._utils.files import lock_output
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._disk_matrices import get_encoding, open_root
from sctopoprop.io._hdf5_output import open_hdf5_output
from sctopoprop.io._replace_data import check_stored_shapes, copy_data, reopen_elements, replace_data
from sctopoprop.io._result_elements import plan_result_update, record_baseline
from sctopoprop.io._write_elements import convert_stored_encodings, write_anndata
from sctopoprop.io._zarr_metadata import consolidate_metadata, find_outermost_store
from sctopoprop.io._zarr_update import update_zarr

LEGACY_DATAFRAME_VERSIONS = (None, "0.1.0")


def write_data(adata: AnnData, path: FilePath, *, source: FilePath | None = None, key: str = DEFAULT_KEY) -> None:
    """Write an h5ad file or a zarr store atomically.

    Parameters
    ----------
    adata
        The data. If its matrices are read from `path`, they are read from the new file afterwards.
    path
        A path with the suffix ``.h5ad`` or ``.zarr``, or an existing zarr store.
    source
        The file or store that `adata` was read from. If it has the format of `path`, it is copied and only the
        results are written: ``X`` is not loaded, and other changes to `adata` are not saved. If it is the zarr
        store at `path`, the results are added in place.
    key
        The results are the obs columns and the obsm, obsp and uns entries named ``key``, ``key_*`` or ``X_key_*``,
        and likewise for ``"stp"``. Those that were deleted from `adata` are removed from the output.

    Returns
    -------
    None

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.io.read_data("atlas.zarr")  # doctest: +SKIP
    >>> stp.tl.propagate(adata, "labels")  # doctest: +SKIP
    >>> stp.io.write_data(adata, "atlas.zarr", source="atlas.zarr")  # doctest: +SKIP
    """
    as_zarr = is_zarr_output(Path(path).expanduser())
    target = Path(path).expanduser().resolve()
    source_path = None if source is None else Path(source).expanduser().resolve()
    with lock_output(find_outermost_store(target)):
        check_output_kind(path, "zarr" if as_zarr else "h5ad")
        if source_path is not None and is_updatable(source_path, as_zarr):
            write_results(adata, target, source_path, key)
        else:
            write_all_elements(adata, target, as_zarr)
        if source_path in (None, target):
            record_baseline(adata, target)


def is_zarr_output(path: Path) -> bool:
    """Return whether `path` names a zarr store rather than an h5ad file. Raise `InputError` if it names neither."""
    if path.suffix.lower() == ".zarr" or is_zarr(path):
        return True
    if path.suffix.lower() != ".h5ad":
        raise InputError(f"Cannot infer the output format of {path}: the suffix must be .h5ad or .zarr.")
    return False


def is_updatable(source: Path, as_zarr: bool) -> bool:
    """Return whether `source` has the output's format, in a layout to which results can be added."""
    if not (is_zarr(source) if as_zarr else h5py.is_hdf5(source)):
        return False
    with open_root(source) as root:
        if get_encoding(root) != "anndata" or get_encoding(root["obs"]) != "dataframe":
            return False
        return root["obs"].attrs.get("encoding-version") not in LEGACY_DATAFRAME_VERSIONS


def write_all_elements(adata: AnnData, path: Path, as_zarr: bool) -> None:
    is_replacement = path.exists()
    with replace_data(adata, path) as temporary_path:
        if as_zarr:
            zarr_format = 2 if (path / ".zgroup").is_file() else 3
            write_anndata(zarr.create_group(temporary_path, zarr_format=zarr_format), adata)
            consolidate_metadata(temporary_path)
        else:
            with open_hdf5_output(temporary_path) as root:
                write_anndata(root, adata)
        check_stored_shapes(adata, temporary_path)
    if is_replacement:
        reopen_elements(adata, path)


def write_results(adata: AnnData, path: Path, source: Path, key: str) -> None:
    check_same_cells(adata, source)
    if source == path and source.is_dir():
        update_zarr(path, adata, source, key)
        return
    if source in path.parents:
        raise InputError(f"Cannot write {path}: it is inside `source`, {source}.")
    with replace_data(adata, path, keeps_matrices=source == path) as temporary_path:
        copy_data(source, temporary_path)
        if source.is_dir():
            update_zarr(temporary_path, adata, source, key)
        else:
            update_h5ad(temporary_path, adata, source, key)


def check_same_cells(adata: AnnData, source: Path) -> None:
    with open_root(source) as root:
        obs = root["obs"]
        stored_names = read_elem(obs[obs.attrs["_index"]]) if "_index" in obs.attrs else read_elem(obs).index
    if not np.array_equal(np.asarray(stored_names, dtype=object), np.asarray(adata.obs_names, dtype=object)):
        raise InputError(
            f"Cannot add results to {source}: its {len(stored_names)} cell names differ from the {adata.n_obs} "
            "of `adata`. Omit `source` to write all of `adata`."
        )


def update_h5ad(path: Path, adata: AnnData, source: Path, key: str) -> None:
    with open_hdf5_output(path) as root:
        for update in plan_result_update(root, adata, source, key):
            if update.rewrites_group:
                update.write_group(root, root)
                continue
            group = root[update.slot]
            for name in update.removed_names:
                del group[name]
            update.write_values(group)
            if update.slot == "obs":
                group.attrs["column-order"] = [*update.kept_names, *update.values]
        convert_stored_encodings(root)
