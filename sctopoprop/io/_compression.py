"""Names and text streams of files that may be gzipped."""

import gzip
from pathlib import Path
from typing import TextIO

from sctopoprop._utils.typing import FilePath


def is_gzipped(path: FilePath) -> bool:
    """Return whether a path has the suffix ".gz"."""
    return Path(path).suffix.lower() == ".gz"


def get_uncompressed_name(path: FilePath) -> str:
    """Return the file name in lower case and without ".gz"."""
    return Path(path).name.lower().removesuffix(".gz")


def get_suffix(path: FilePath) -> str:
    """Return the suffix that identifies the file format: in lower case, and ignoring ".gz"."""
    return Path(get_uncompressed_name(path)).suffix


def open_text(path: Path) -> TextIO:
    """Open a UTF-8 file, which may be gzipped."""
    if is_gzipped(path):
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")
