"""Find a Matrix Market file, and the tables that name its cells and genes."""

import re
from collections import Counter
from pathlib import Path

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import is_zarr
from sctopoprop._utils.logging import format_examples
from sctopoprop.io._compression import get_uncompressed_name

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".bed", ".mtx_rows", ".mtx_cols")
# Words in the name of a table and the axis that it describes, by priority.
AXIS_BY_KEYWORD = {
    "barcode": "cells",
    "feature": "genes",
    "gene": "genes",
    "peak": "genes",
    "cell": "cells",
    "col": "cells",
    "row": "genes",
    "meta": "cells",
}
EXAMPLE_NAMES = {"cells": "barcodes.tsv", "genes": "features.tsv or genes.tsv"}


def list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """List the files with one of `suffixes`, without hidden files and without gzipped duplicates."""
    files: dict[str, Path] = {}
    for path in sorted(directory.iterdir()):
        name = get_uncompressed_name(path)
        if name.endswith(suffixes) and not name.startswith(".") and path.is_file():
            files.setdefault(name, path)
    return list(files.values())


def find_matrix_file(directory: Path) -> Path | None:
    """Return the only Matrix Market file of `directory`, or None if it has none."""
    matrices = list_files(directory, ("matrix.mtx",)) or list_files(directory, (".mtx",))
    if len(matrices) > 1:
        raise InputError(
            f"{directory} contains {len(matrices)} matrices: {format_examples(path.name for path in matrices)}. "
            "Pass the path of one of them."
        )
    return matrices[0] if matrices else None


def find_name_table(matrix_path: Path, axis: str) -> Path:
    """Return the table that names the "cells" or the "genes": beside `matrix_path`, or else beside its link target."""
    matrices = list_files(matrix_path.parent, (".mtx",))
    ranks = {}
    for path in list_files(matrix_path.parent, TABLE_SUFFIXES):
        keyword = find_keyword(path, matrix_path)
        n_shared = _count_shared_words(path, matrix_path)
        is_other_sample = any(_count_shared_words(path, other) > n_shared for other in matrices)
        if keyword is not None and AXIS_BY_KEYWORD[keyword] == axis and not is_other_sample:
            ranks[path] = (list(AXIS_BY_KEYWORD).index(keyword), -n_shared, _split_words(path).total())
    if not ranks and matrix_path.is_symlink():
        return find_name_table(matrix_path.resolve(), axis)
    if not ranks:
        raise InputError(f"{matrix_path} has no {EXAMPLE_NAMES[axis]} beside it that names its {axis}.")
    best_paths = [path for path, rank in ranks.items() if rank == min(ranks.values())]
    if len(best_paths) > 1:
        raise InputError(
            f"{len(best_paths)} files could name the {axis} of {matrix_path}: "
            f"{format_examples(path.name for path in best_paths)}. Give the files of one sample the same prefix."
        )
    return best_paths[0]


def list_data_files(path: Path) -> list[Path]:
    """Return the matrix and the tables of a Matrix Market data set, and `[path]` for any other data set."""
    matrix_path = find_matrix_file(path) if path.is_dir() and not is_zarr(path) else path
    if matrix_path is None or not (matrix_path.is_file() and get_uncompressed_name(matrix_path).endswith(".mtx")):
        return [path]
    return [matrix_path, *(find_name_table(matrix_path, axis) for axis in EXAMPLE_NAMES)]


def find_keyword(table_path: Path, matrix_path: Path) -> str | None:
    """Return the key of `AXIS_BY_KEYWORD` that describes a table."""
    words = _split_words(table_path)
    # The shared prefix can contain keywords too, as in kallisto's "cells_x_genes.genes.txt".
    for candidates in (words - _split_words(matrix_path), words):
        for keyword in AXIS_BY_KEYWORD:
            if any(
                re.fullmatch(rf"(cell)?{keyword}(s|umns|_?names?|ids?|data|info|list)?", word) for word in candidates
            ):
                return keyword
    return None


def _split_words(path: Path) -> Counter[str]:
    name = get_uncompressed_name(path)
    stem = name if name.endswith(("_rows", "_cols")) else Path(name).stem
    return Counter(re.findall(r"[^\W\d_]+|\d+", stem))


def _count_shared_words(first: Path, second: Path) -> int:
    return (_split_words(first) & _split_words(second)).total()
