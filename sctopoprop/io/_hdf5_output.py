"""Open an HDF5 file so that a failed write raises an exception."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py


@contextmanager
def open_hdf5_output(path: Path) -> Iterator[h5py.File]:
    """Yield `path` opened for writing. An error of the operating system is raised as `OSError`."""
    try:
        with open_unbuffered(path) as root:
            yield root
    except (RuntimeError, ValueError, KeyError) as error:  # h5py selects the type by the HDF5 call that failed
        error_number = re.search(r"errno = (\d+), error message", str(error))
        if error_number is None:
            raise
        raise OSError(int(error_number[1]), os.strerror(int(error_number[1])), str(path)) from error


def open_unbuffered(path: Path) -> h5py.File:
    """Open or create `path` for writing, with no buffer for array data.

    HDF5 flushes its buffers when a dataset is garbage collected. If the disk is full at that time, h5py can only
    print the error, and the process later crashes on the half-closed dataset.
    """
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)  # as h5py.File, for old readers
    access.set_sieve_buf_size(0)
    metadata_cache_size, chunk_cache_slots, _, eviction_policy = access.get_cache()
    access.set_cache(metadata_cache_size, chunk_cache_slots, 0, eviction_policy)
    if path.exists():
        return h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDWR, fapl=access))
    return h5py.File(h5py.h5f.create(os.fsencode(path), h5py.h5f.ACC_EXCL, fapl=access))
