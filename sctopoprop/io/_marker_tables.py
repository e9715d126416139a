"""Read the table of a delimited marker file, or select those of a workbook."""

from dataclasses import replace
from itertools import chain, dropwhile, islice

import pandas as pd

from sctopoprop._domain.marker_table import TableOptions, normalize_column_name
from sctopoprop._domain.marker_table.gene_lists import are_genes, compute_gene_fraction, has_genes
from sctopoprop._domain.marker_table.headers import DECOUPLER_TYPE_HEADER, GENE_HEADERS, TYPE_HEADERS
from sctopoprop._domain.marker_table.layouts import find_single_type
from sctopoprop._domain.marker_table.values import is_numeric
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._csv_escaping import unescape_csv_field
from sctopoprop.io._header_detection import (
    MAX_HEADER_ROW,
    MIN_COLUMNS,
    count_expected_headers,
    is_blank_row,
    parse_table,
    select_best_table,
)
from sctopoprop.io._raw_table import RawTable, format_sheet_names, normalize_unicode, pad_rows, read_raw_tables

MIN_TYPE_SHEETS = 2


def read_marker_tables(
    path: FilePath, sheet: str | None, options: TableOptions
) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """Return one table, or the table of each cell type if a workbook has a sheet per type."""
    expected_headers = {DECOUPLER_TYPE_HEADER, *TYPE_HEADERS, *GENE_HEADERS}
    expected_headers |= {normalize_column_name(name) for name in options.column_names if not name.isdigit()}
    tables = read_raw_tables(path, sheet, allow_single_column=True)
    if options.layout == "sheets":
        if tables[0].sheet is None:
            raise InputError(f"layout='sheets' requires an xlsx workbook, got {path}.")
        return {str(table.sheet): _build_frame(table, expected_headers, options) for table in tables}
    if len(tables) == 1:
        return _build_frame(tables[0], expected_headers, options)

    # A sheet of notes can have words such as "gene", but has no genes.
    gene_tables = [table for table in tables if _contains_genes(table)] or tables
    gene_lists: dict[str, pd.DataFrame] = {}
    other_tables = []
    for table in tables:
        gene_list = _read_gene_list(table, expected_headers, options) if table in gene_tables else None
        if gene_list is None or gene_list.keys() <= gene_lists.keys():
            other_tables.append(table)
        else:
            gene_lists |= gene_list
    long_tables = [table for table in other_tables if _is_long_table(table, expected_headers)]
    if long_tables or len(gene_lists) < MIN_TYPE_SHEETS:
        return _build_frame(select_best_table(long_tables or gene_tables, expected_headers), expected_headers, options)
    if other_tables:
        logger.warning("Ignoring the sheets %s, which are not gene lists.", format_sheet_names(other_tables))
    return gene_lists


def _read_gene_list(
    table: RawTable, expected_headers: set[str], options: TableOptions
) -> dict[str, pd.DataFrame] | None:
    """Return the table by its cell type, or None if it is not the gene list of one type."""
    if options.layout is not None:
        return None
    try:
        frame = _build_frame(table, expected_headers, options)
        cell_type = find_single_type(frame, str(table.sheet), options)
    except InputError:  # reported if the sheet is read as a table
        return None
    return None if cell_type is None else {cell_type: frame}


def _is_long_table(table: RawTable, expected_headers: set[str]) -> bool:
    has_data = sum(not is_blank_row(row) for row in table.rows) > 1
    has_type_header = count_expected_headers(table, expected_headers.difference(GENE_HEADERS)) > 0
    return has_data and has_type_header and count_expected_headers(table, expected_headers) >= MIN_COLUMNS


def _contains_genes(table: RawTable) -> bool:
    rows = islice((row for row in table.rows if not is_blank_row(row)), MAX_HEADER_ROW)
    return compute_gene_fraction(chain.from_iterable(rows)) > 0


def _build_frame(table: RawTable, expected_headers: set[str], options: TableOptions) -> pd.DataFrame:
    """Return a table whose column names are its header, or else its first row below the titles."""
    frame = parse_table(_join_trailing_genes(table, options), expected_headers)
    if not isinstance(frame.columns[0], str):
        frame = _use_first_row_as_header(table)
    return frame.map(normalize_unicode).rename(columns=normalize_unicode).reset_index(drop=True)


def _join_trailing_genes(table: RawTable, options: TableOptions) -> RawTable:
    """Join "T,CD3D,CD3E" below "type,genes". "T, naive,CD3D" stays an error, because "naive" is not a gene."""
    leading_rows = islice(filter(None, table.rows), MAX_HEADER_ROW)
    header = next(
        (row for row in leading_rows if len(row) > 1 and normalize_column_name(row[-1]) in GENE_HEADERS), None
    )
    if header is None or normalize_column_name(header[0]) not in TYPE_HEADERS:
        return table
    index = len(header) - 1
    rows = [
        [*row[:index], ",".join(row[index:])]
        if len(row) > len(header) and (options.layout == "rows" or are_genes([row[index]]))
        else row
        for row in table.rows
    ]
    return replace(table, rows=rows)


def _use_first_row_as_header(table: RawTable) -> pd.DataFrame:
    rows = [[unescape_csv_field(field) for field in row] for row in table.rows if not is_blank_row(row)]
    rows = [row for row in rows if not row[0].startswith("#")] or rows
    # In a single column, unrecognized genes resemble titles, so the last row above a recognized one is kept.
    first_index = len(rows) - len(list(dropwhile(_is_title, rows)))
    if all(sum(map(bool, row)) == 1 for row in rows[first_index : first_index + 1]):
        first_index = max(first_index - 1, 0) if first_index < len(rows) else 0
    header, *body = pad_rows(rows[first_index:], max(map(len, rows[first_index:])))
    frame = pd.DataFrame(body, columns=header, dtype=object)
    # The header from R's write.table lacks a field for the row names.
    is_short = all(len(row) == len(rows[first_index]) + 1 for row in rows[first_index + 1 :])
    if body and is_short and (is_numeric(frame.iloc[:, 0]) or not _has_gene_rows(frame)):
        frame.columns = pd.Index(["", *header[:-1]])
    return frame


def _has_gene_rows(frame: pd.DataFrame) -> bool:
    return has_genes(frame.iloc[:, -1]) and compute_gene_fraction(frame.columns[1:]) > 0


def _is_title(row: list[str]) -> bool:
    return sum(map(bool, row)) == 1 and not are_genes(row)
