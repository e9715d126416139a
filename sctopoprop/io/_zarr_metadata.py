"""Keep the metadata of a zarr store, and of the stores that contain it, valid during a write."""

import asyncio
import stat
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path

import zarr
from zarr.core.sync import sync
from zarr.errors import ZarrUserWarning

from sctopoprop._utils.file_kinds import is_zarr

GROUP_METADATA_FILES = ("zarr.json", ".zgroup", ".zattrs", ".zmetadata")


def find_parent_stores(path: Path) -> list[Path]:
    """Return the zarr groups that contain `path`, innermost first, such as those around a SpatialData table."""
    return list(takewhile(is_zarr, path.parents))


def find_outermost_store(path: Path) -> Path:
    return [path, *find_parent_stores(path)][-1]


def consolidate_metadata(path: Path) -> None:
    with warnings.catch_warnings():
        # zarr warns that the feature is not in its specification, and of files that other programs keep in a store.
        warnings.simplefilter("ignore", ZarrUserWarning)
        zarr.consolidate_metadata(path)


@contextmanager
def suspend_consolidated_metadata(paths: list[Path]) -> Iterator[None]:
    """Remove the consolidated metadata of each group for the block, so that readers list the directories."""
    with ExitStack() as stack:
        for path in reversed(paths):
            if zarr.open_group(path, mode="r").metadata.consolidated_metadata is None:
                continue
            stack.enter_context(preserve_metadata_modes(path))
            stack.callback(consolidate_metadata, path)
            (path / ".zmetadata").unlink(missing_ok=True)
            # Format 3 keeps it in the group's own metadata, which this call rewrites without it.
            zarr.open_group(path, mode="r+", use_consolidated=False).update_attributes({})
        yield


@contextmanager
def preserve_metadata_modes(path: Path) -> Iterator[None]:
    """Restore the modes of a group's metadata files, which zarr replaces with files of the default mode."""
    files = [path / name for name in GROUP_METADATA_FILES]
    modes = {file: stat.S_IMODE(file.stat().st_mode) for file in files if file.exists()}
    try:
        yield
    finally:
        for file, mode in modes.items():
            if file.exists() and stat.S_IMODE(file.stat().st_mode) != mode:
                file.chmod(mode)


@contextmanager
def finish_pending_writes() -> Iterator[None]:
    """After an error or a signal, wait for zarr's I/O thread, which would recreate a deleted temporary directory."""

    async def wait_for_tasks() -> None:
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    try:
        yield
    except BaseException:
        sync(wait_for_tasks())
        raise
