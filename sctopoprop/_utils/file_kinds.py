"""Identify a file's kind by its content, so that an output replaces no file of another kind."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FilePath

type FileKind = Literal[
    "h5ad", "zarr", "model", "xlsx", "text", "html", "png", "pdf", "svg",
    "hdf5", "zarr group", "mtx", "zip", "binary", "directory", "special",
]  # fmt: skip

DESCRIPTIONS: dict[FileKind, str] = {
    "h5ad": "an h5ad file",
    "zarr": "an AnnData zarr store",
    "model": "a model file",
    "xlsx": "an xlsx workbook",
    "text": "a text file",
    "html": "an HTML page",
    "png": "a PNG image",
    "pdf": "a PDF document",
    "svg": "an SVG image",
    "hdf5": "an HDF5 file that is not a readable h5ad file",
    "zarr group": "a zarr store that is not an AnnData",
    "mtx": "a Matrix Market file",
    "zip": "a zip archive",
    "binary": "a binary file of unknown format",
    "directory": "a directory",
    "special": "a device, a pipe or a socket",
}
SIGNATURES: dict[FileKind, bytes] = {
    "png": rb"\x89PNG",
    "pdf": rb"%PDF-",
    "mtx": rb"%%MatrixMarket",
    "html": rb"(?i)\s*<(!doctype html|html)",
    "svg": rb"(?s)\s*(<\?xml.*)?<svg",
    "binary": rb"(?s).*\x00",
}
ZIP_MEMBERS: dict[FileKind, str] = {"xlsx": "xl/workbook.xml", "model": "sctopoprop_model.npy"}
GZIP_SIGNATURE = b"\x1f\x8b"
SIGNATURE_BYTES = 1024


def check_output_kind(path: FilePath, kind: FileKind) -> None:
    """Raise `InputError` unless `path` is absent, empty, or of the given kind. CSV and TSV are `"text"`."""
    target = Path(path).expanduser()
    if not target.exists() or is_empty_placeholder(target, kind):
        return
    existing_kind = detect_file_kind(target)
    if existing_kind != kind:
        raise InputError(
            f"Cannot write {DESCRIPTIONS[kind]} to {path}: it would replace {DESCRIPTIONS[existing_kind]}. "
            "Choose another path, or delete the existing one."
        )


def is_empty_placeholder(path: Path, kind: FileKind) -> bool:
    """Return whether `path` is an empty directory for a directory output, or an empty file for a file output."""
    if kind in ("zarr", "zarr group", "directory"):
        return path.is_dir() and not any(path.iterdir())
    return path.is_file() and path.stat().st_size == 0


def is_zarr(path: Path) -> bool:
    """Return whether `path` is a zarr group of format 3 or 2."""
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def is_anndata_group(group: Any) -> bool:
    """Return whether an HDF5 or zarr group has AnnData's layout. MuData has `obs` and `var` too, and also `mod`."""
    return "obs" in group and "var" in group and "mod" not in group


def detect_file_kind(path: Path) -> FileKind:
    """Return the kind of an existing file or directory. The suffix is ignored."""
    import h5py  # slow to import, and `--help` does not need it

    if path.is_dir():
        return detect_directory_kind(path)
    if not path.is_file():
        return "special"
    if h5py.is_hdf5(path):
        return detect_hdf5_kind(path)
    if zipfile.is_zipfile(path):
        return detect_zip_kind(path)
    return detect_signature_kind(path)


def detect_directory_kind(path: Path) -> FileKind:
    if not is_zarr(path):
        return "directory"
    return "zarr" if is_anndata_group({entry.name for entry in path.iterdir()}) else "zarr group"


def detect_hdf5_kind(path: Path) -> FileKind:
    import h5py

    # A Python file object bypasses HDF5's file lock, which a program that has the file open may hold.
    with path.open("rb") as file:
        try:
            with h5py.File(file, "r") as root:
                return "h5ad" if is_anndata_group(root) else "hdf5"
        except OSError, RuntimeError, KeyError:
            return "hdf5"


def detect_zip_kind(path: Path) -> FileKind:
    try:
        with zipfile.ZipFile(path) as archive:
            member_names = archive.namelist()
    except zipfile.BadZipFile:
        return "binary"
    return next((kind for kind, member_name in ZIP_MEMBERS.items() if member_name in member_names), "zip")


def detect_signature_kind(path: Path) -> FileKind:
    with path.open("rb") as file:
        prefix = file.read(SIGNATURE_BYTES)
    if prefix.startswith(GZIP_SIGNATURE):
        try:
            with gzip.open(path) as decompressed_file:
                prefix = decompressed_file.read(SIGNATURE_BYTES)
        except gzip.BadGzipFile, EOFError, zlib.error:
            return "binary"
    return next((kind for kind, pattern in SIGNATURES.items() if re.match(pattern, prefix)), "text")
