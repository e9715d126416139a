"""The files that on-disk matrices read from. Each read checks that the matrix has not been rewritten."""

import asyncio
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

import h5py
import numpy as np
import zarr
from filelock import unlock_descriptor
from numpy.typing import NDArray

from sctopoprop._utils.exceptions import InputError

type Selection = tuple[slice, ...]

ZARR_ARRAY_METADATA_FILES = ("zarr.json", ".zarray")


class FileVersion(NamedTuple):
    """Identifies a file's content. It has no inode number, which can differ between the hosts of a cluster."""

    size: int
    modification_time_ns: int


def get_file_version(file: Path | int) -> FileVersion | None:
    """Return the version of a path or a file descriptor, or None if the file is missing."""
    try:
        status = os.stat(file)  # noqa: PTH116 (pathlib takes no descriptor)
    except OSError:
        return None
    return FileVersion(status.st_size, status.st_mtime_ns)


def format_error(error: BaseException) -> str:
    """Return the type, the message and the notes of a library's error on one line."""
    parts = [f"{type(error).__name__}:", str(error), *getattr(error, "__notes__", ())]
    return " ".join(" ".join(parts).split())


class MatrixSource(ABC):
    """An h5ad file or a zarr store, as it was when its matrices were opened."""

    def __init__(self, path: Path) -> None:
        self.path = path
        _open_sources.add(self)

    @abstractmethod
    def is_current(self, array_name: str) -> bool:
        """Return whether reading the array still gives the original values."""

    @abstractmethod
    async def read_selection(self, array_name: str, selection: Selection) -> NDArray[Any]:
        """Read a selection of the array, inside `check_read`."""

    @contextmanager
    def check_read(self, array_name: str) -> Iterator[None]:
        """Raise `InputError` if the array was rewritten before or during the block, or cannot be decoded."""
        self.check_current(array_name)
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each codec has its own exception types
            self.check_current(array_name)
            raise InputError(f"Cannot read {array_name} from {self.path}: {format_error(error)}") from error
        self.check_current(array_name)

    def check_current(self, array_name: str) -> None:
        if not self.is_current(array_name):
            raise InputError(
                f"Cannot read {array_name}: {self.path} was rewritten, moved or deleted after it was opened. "
                "Call read_data again."
            )


class ZarrSource(MatrixSource):
    """zarr reads a missing chunk as zeros, so a deleted or rewritten array is detected by its metadata file."""

    def __init__(self, path: Path, arrays: list[zarr.Array]) -> None:
        super().__init__(path)
        self.arrays = {array.name: array for array in arrays}
        self.versions = {array_name: self.get_array_version(array_name) for array_name in self.arrays}

    def get_array_version(self, array_name: str) -> list[FileVersion | None]:
        directory = self.path / array_name.lstrip("/")
        return [get_file_version(directory / file_name) for file_name in ZARR_ARRAY_METADATA_FILES]

    def is_current(self, array_name: str) -> bool:
        return self.get_array_version(array_name) == self.versions[array_name]

    async def read_selection(self, array_name: str, selection: Selection) -> NDArray[Any]:
        with self.check_read(array_name):
            return await self.arrays[array_name].async_array.getitem(selection)


class HDF5Source(MatrixSource):
    """Keeps the file open, so that reads continue while another process replaces it to add its results."""

    def __init__(self, path: Path, version: FileVersion | None) -> None:
        super().__init__(path)
        self.version = version
        self.file: h5py.File | None = None
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return HDF5Source, (self.path, self.version)

    def open_file(self) -> h5py.File | None:
        """Return the open file, or None if its version has changed."""
        with self.lock:
            if self.file is None and get_file_version(self.path) == self.version:
                self.file = h5py.File(self.path, "r")
                if os.name == "posix":
                    # HDF5 truncates a file before it tests the lock, so the lock would make another program's
                    # write fail only after the data were lost.
                    unlock_descriptor(self.file.id.get_vfd_handle())
            self.close_if_modified()
            return self.file

    def close_if_modified(self) -> None:
        with self.lock:
            if self.file is not None and get_file_version(self.file.id.get_vfd_handle()) != self.version:
                self.close_file()

    def close_file(self) -> None:
        with self.lock:
            if self.file is not None:
                self.file.close()
                self.file = None

    def is_current(self, array_name: str) -> bool:
        return self.open_file() is not None

    async def read_selection(self, array_name: str, selection: Selection) -> NDArray[Any]:
        return await asyncio.to_thread(self.read_dataset, array_name, selection)

    def read_dataset(self, array_name: str, selection: Selection) -> NDArray[Any]:
        with self.lock, self.check_read(array_name):
            assert self.file is not None  # opened by check_read
            return self.file[array_name][selection]

    def load_dataset(self, array_name: str, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """Read a whole array in the calling thread. The optional parameters are those of `__array__`."""
        return np.asarray(self.read_dataset(array_name, ()), dtype=dtype)


_open_sources: WeakSet[MatrixSource] = WeakSet()


def find_open_sources(path: Path) -> list[MatrixSource]:
    """Return the sources at or under `path` that a matrix of this process still refers to."""
    return [source for source in _open_sources.copy() if source.path.is_relative_to(path)]


def find_hdf5_sources(path: Path) -> list[HDF5Source]:
    return [source for source in find_open_sources(path) if isinstance(source, HDF5Source)]
