"""Read a Matrix Market file with its tables of names, as Cell Ranger, GEO, R and pandas write them."""

import re
from pathlib import Path

import anndata
import pandas as pd
from anndata import AnnData

from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop.io._axis_names import build_annotation_table, build_obs, build_var, drop_row_numbers, score_orientation
from sctopoprop.io._compression import get_uncompressed_name, open_text
from sctopoprop.io._mtx_files import find_keyword, find_name_table
from sctopoprop.io._raw_table import pad_rows
from sctopoprop.io._text_layout import split_lines

# The first field of a header: blank, a default of R or pandas, or a description without digits.
HEADER_PATTERN = re.compile(r"(?i)|x|v1|0|index|ids?|\D*(barcode|cell|gene|feature|symbol|name|ensembl|sample|bc_)\D*")
DEFAULT_HEADER_PATTERN = re.compile(r"V?\d*")
FEATURE_COLUMNS = ("gene_ids", "gene_symbols", "feature_types", "chromosome", "start", "end")  # Cell Ranger's order
N_SEPARATOR_LINES = 100


def read_mtx(path: Path) -> AnnData:
    """Read the matrix at `path`. The lengths of the tables beside it determine its orientation."""
    cells_path = find_name_table(path, "cells")
    genes_path = find_name_table(path, "genes")
    matrix = anndata.io.read_mtx(path).X
    cells = _read_name_table(cells_path, matrix.shape)
    genes = _read_name_table(genes_path, matrix.shape)
    is_named_by_position = find_keyword(genes_path, path) == "row"
    if is_named_by_position and score_orientation(genes.iloc[:, 0], cells.iloc[:, 0]) < 0:  # alevin's rows are cells
        return AnnData(matrix, obs=build_obs(genes), var=_build_features(cells, cells_path))
    if matrix.shape == (len(genes), len(cells)):
        if len(genes) == len(cells) and not is_named_by_position:
            emit_warning(
                f"{path} has {len(cells)} rows and columns, so its orientation is ambiguous. The rows were read as "
                "genes, as Cell Ranger writes them. If they are cells, transpose the matrix."
            )
        matrix = matrix.T.tocsr()
    elif matrix.shape != (len(cells), len(genes)):
        raise InputError(
            f"{path} has shape {matrix.shape}, but {genes_path.name} names {len(genes)} genes and "
            f"{cells_path.name} names {len(cells)} cells. Check that the files belong to the same sample."
        )
    return AnnData(matrix, obs=build_obs(cells), var=_build_features(genes, genes_path))


def _read_name_table(path: Path, matrix_shape: tuple[int, int]) -> pd.DataFrame:
    """Return the rows as text. Without a header, the columns are "column_1", "column_2" and so on."""
    with open_text(path) as file:
        lines = [line.rstrip("\r\n ") for line in file if line.strip()]
    rows = [row for row in split_lines(lines, _detect_separator(lines[-N_SEPARATOR_LINES:])) if any(row)]
    if not rows:
        raise InputError(f"{path} is empty.")
    width = max(map(len, rows))
    header = [""] * width
    has_short_header = len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1  # R omits the header of the row names
    if len(rows) - 1 in matrix_shape and (has_short_header or _is_header(rows[0], rows[-1])):
        header = [""] * has_short_header + rows.pop(0)
    header += [""] * (width - len(header))
    table = build_annotation_table(pad_rows(rows, width), header)
    return drop_row_numbers(table.loc[:, (table != "").any()])


def _is_header(first_row: list[str], last_row: list[str]) -> bool:
    is_first_row_number = first_row[0] == "0" and last_row[0].isdigit()
    return HEADER_PATTERN.fullmatch(first_row[0].strip()) is not None and not is_first_row_number


def _detect_separator(lines: list[str]) -> str:
    if any("\t" in line for line in lines):
        return "\t"
    for separator in ",; ":
        rows = list(split_lines(lines[1:] or lines, separator))
        is_rectangular = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
        # Names such as "Cell 1" and "Cell 2" contain a space, but their first word repeats.
        if is_rectangular and (separator != " " or len({row[0] for row in rows}) == len(rows)):
            return separator
    return "\t"


def _build_features(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    if get_uncompressed_name(path).endswith(".bed"):
        return pd.DataFrame(index=[f"{chromosome}:{start}-{end}" for chromosome, start, end, *_ in table.to_numpy()])
    has_header = not all(DEFAULT_HEADER_PATTERN.fullmatch(name.removeprefix("column_")) for name in table.columns)
    if has_header:
        return build_var(table)
    columns = [table[name] for name in table.columns]
    if len(columns) > 1 and (columns[1] == "Gene Expression").any():  # one column is both the ID and the symbol
        columns.insert(0, columns[0])
    return build_var(pd.DataFrame(dict(zip(FEATURE_COLUMNS, columns, strict=False))))
