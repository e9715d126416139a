"""Select the reader of a data set that is neither an h5ad file nor a zarr store."""

import csv
import gzip
import zlib
from pathlib import Path

import h5py
from anndata import AnnData

from sctopoprop._utils.exceptions import InputError
from sctopoprop.io._compression import get_uncompressed_name
from sctopoprop.io._mtx_files import find_matrix_file
from sctopoprop.io._read_10x_h5 import find_10x_groups, read_10x_h5
from sctopoprop.io._read_loom import is_loom, read_loom
from sctopoprop.io._read_mtx import read_mtx
from sctopoprop.io._read_text_matrix import read_text_matrix

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dge", ".counts")
R_SUFFIXES = (".rds", ".rda", ".rdata", ".robj", ".h5seurat")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".gz")


def read_foreign_data(path: Path) -> AnnData:
    """Read a 10x h5 file, a loom file, a Matrix Market data set or a text matrix into memory."""
    try:
        adata = _read_by_format(path)
    except InputError, MemoryError, Warning:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"Cannot read {path}: its text is not in the UTF-8 encoding. Save it as UTF-8.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: the gzip data is truncated or invalid ({error}).") from error
    except csv.Error as error:
        raise InputError(f"Cannot read {path}: a quotation mark is not closed ({error}).") from error
    except Exception as error:  # scanpy raises a bare Exception, and h5py and SciPy raise many types
        raise InputError(f"Cannot read {path}: {error.__cause__ or error}") from error
    if adata is None:
        raise InputError(
            f"{path} is not an h5ad file, an AnnData zarr store, a 10x h5 file, a loom file, a .mtx file or its "
            f"directory, or a numeric matrix in a .csv, .tsv or .txt file.{_get_conversion_hint(path)}"
        )
    return adata


def _read_by_format(path: Path) -> AnnData | None:
    if path.is_dir():
        matrix_path = find_matrix_file(path)
        return None if matrix_path is None else read_mtx(matrix_path)
    if h5py.is_hdf5(path):
        return _read_hdf5(path)
    name = get_uncompressed_name(path)
    if name.endswith(".mtx"):
        return read_mtx(path)
    if name.endswith(TEXT_SUFFIXES):
        return read_text_matrix(path)
    return None


def _read_hdf5(path: Path) -> AnnData | None:
    with h5py.File(path, "r") as file:
        if is_loom(file):
            return read_loom(path)
        groups = find_10x_groups(file)
    return read_10x_h5(path, groups) if groups else None


def _get_conversion_hint(path: Path) -> str:
    if get_uncompressed_name(path).endswith(R_SUFFIXES):
        return " Export the object from R as an h5ad file."
    if path.name.lower().endswith(ARCHIVE_SUFFIXES) and not get_uncompressed_name(path).endswith(TEXT_SUFFIXES):
        return " Extract it first."
    return ""
