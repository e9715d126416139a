"""Detect the layout of a marker table, and convert it to records."""

import re
from itertools import takewhile

import pandas as pd

from sctopoprop._domain.marker_table import headers
from sctopoprop._domain.marker_table.columns import (
    Columns,
    TableOptions,
    exclude_columns,
    filter_by_headers,
    find_gene_columns,
    find_type_column,
    get_header,
    has_type_word,
    infer_gene_columns,
    infer_type_column,
    is_text,
    list_columns,
)
from sctopoprop._domain.marker_table.gene_lists import compute_gene_fraction, has_genes, is_gene
from sctopoprop._domain.marker_table.long_tables import convert_long_table
from sctopoprop._domain.marker_table.values import get_text, sample_values
from sctopoprop._domain.marker_table.wide_tables import (
    MIN_WIDE_TYPES,
    build_layout_error,
    compare_axes,
    convert_gene_columns,
    convert_matrix,
    group_columns_by_type,
    is_matrix,
)
from sctopoprop._utils.exceptions import InputError

ROW_NUMBER_HEADERS = ("", "x", "index", "rank", "no")
GENERATED_HEADER_PATTERN = re.compile(r"(?:[vx]|col|column)?\d*")  # blank, or as R and pandas number columns


def convert_table(table: pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    """Return the records of a table in any layout. Its column names can be its first row of data."""
    columns = _prepare_columns(table, options)
    cell_types = find_type_column(columns, options)
    gene_columns = exclude_columns(find_gene_columns(columns, options), cell_types)
    layout = options.layout
    if layout is None and cell_types is not None and gene_columns:
        layout = "long"

    if layout != "long":
        if cell_types is None and (records := _convert_column_groups(columns, gene_columns, options)) is not None:
            return records
        if options.weight_column is None and is_matrix(columns):
            return convert_matrix(columns, options, gene_columns[0] if gene_columns else cell_types)
    unannotated_columns = [column for column in columns if not headers.is_annotation_header(get_header(column))]
    if layout is None and cell_types is None and not gene_columns:
        layout = _detect_list_layout([column for column in unannotated_columns if sample_values(column)] or columns)
    if layout == "columns":
        return convert_gene_columns(unannotated_columns or columns)
    if layout == "rows":
        return _convert_gene_rows(columns, cell_types, options)
    return _convert_pairs(columns, cell_types, gene_columns, options)


def convert_gene_list(table: pd.DataFrame, cell_type: object, options: TableOptions) -> pd.DataFrame:
    """Return the records of a table that has the genes of one cell type."""
    return _convert_single_type(_prepare_columns(table, options), cell_type, options)


def find_single_type(table: pd.DataFrame, sheet: str, options: TableOptions) -> str | None:
    """Return the cell type of a worksheet that has the genes of only one, and otherwise None."""
    columns = _prepare_columns(table, options)
    cell_types = find_type_column(columns, options)
    if cell_types is not None:  # a table that was split by type keeps its type column
        name, *other_names = dict.fromkeys(get_text(cell_types))
        has_statistics = any(headers.get_statistic_name(get_header(column)) for column in columns)
        if other_names or not (has_statistics or name == sheet):
            return None
        return name if is_text(cell_types) else sheet
    if is_matrix(columns) or len(group_columns_by_type(columns)) >= MIN_WIDE_TYPES:
        return None
    if gene_columns := find_gene_columns(columns, options):
        other_columns = exclude_columns(columns, *gene_columns)
        return None if any(has_type_word(column) and is_text(column) for column in other_columns) else sheet
    return sheet if not any(map(is_text, columns[1:])) else None


def _prepare_columns(table: pd.DataFrame, options: TableOptions) -> Columns:
    """Return the columns without the row numbers of R and pandas, and without blank, unnamed ones."""
    columns = [column for column in list_columns(table) if column.name != "" or sample_values(column)]
    if not columns:
        raise InputError("`markers` contains no genes.")
    if _has_row_numbers(columns):
        columns = columns[1:]
    names = {str(column.name) for column in columns}
    if any(name.isdigit() and name not in names for name in options.column_names):
        return _move_header_to_data(columns)
    return columns


def _has_row_numbers(columns: Columns) -> bool:
    """Return whether the first column numbers the rows. In a matrix with no other row names, it holds clusters."""
    first, *others = columns
    if get_header(first) not in ROW_NUMBER_HEADERS or not others:
        return False
    if not (first.is_unique and get_text(first).str.isdigit().all()):
        return False
    return not is_matrix(columns) or is_text(others[0])


def _move_header_to_data(columns: Columns) -> Columns:
    """Return the columns of a table that has no header, named "1", "2" and so on."""
    return [
        pd.Series([column.name, *column], dtype=object, name=str(number))
        for number, column in enumerate(columns, start=1)
    ]


def _restore_first_row(columns: Columns, gene_columns: Columns) -> Columns | None:
    """Return the columns with their names as the first row, or None if those names are a header."""
    if filter_by_headers(columns, (*headers.TYPE_HEADERS, *headers.GENE_HEADERS)):
        return None
    if all(GENERATED_HEADER_PATTERN.fullmatch(get_header(column)) for column in gene_columns):
        return None
    # Unrecognized names above unrecognized genes are data, because dropping them could lose a cell type.
    is_data = compute_gene_fraction(column.name for column in gene_columns) > 0 or not has_genes(gene_columns[0])
    is_repeated = any(str(column.name) in sample_values(column) for column in columns if column.name != "")
    return _move_header_to_data(columns) if is_data or is_repeated else None


def _detect_list_layout(columns: Columns) -> str:
    """Return the layout of a table that has no known header, from the positions of its recognized genes."""
    first, *others = columns
    corner, *column_names = (str(column.name) for column in columns)
    row_names = sample_values(first)
    gene_columns = [column for column in columns if has_genes(column)]
    other_columns = exclude_columns(columns, *gene_columns)
    if not gene_columns:
        if not others:
            return "long"  # whose error names the missing column
        raise build_layout_error([corner, *row_names], [corner, *column_names])

    has_repeated_types = any(is_text(column) and _has_repeats(column) for column in other_columns)
    if has_repeated_types or not all(map(is_text, exclude_columns(other_columns, first))):
        return "long"
    if len(gene_columns) > len(other_columns) and compare_axes(row_names, column_names) == "columns":
        return "columns"
    if compare_axes([corner, *row_names], column_names) == "rows" and compute_gene_fraction(others[0]) > 0:
        return "rows"
    if not has_genes(first) or (len(gene_columns) == 1 and is_gene(corner)):
        return "long"
    raise build_layout_error([corner, *row_names], [corner, *column_names])


def _has_repeats(column: pd.Series) -> bool:
    values = sample_values(column)
    return len(set(values)) < len(values)


def _convert_column_groups(columns: Columns, gene_columns: Columns, options: TableOptions) -> pd.DataFrame | None:
    """Return the records of a table whose headers each name a type and a field, or None for another table."""
    groups = group_columns_by_type(columns)
    # A single group is Loupe's export of one cluster.
    if not groups or (len(groups) < MIN_WIDE_TYPES and all(len(group) == 1 for group in groups.values())):
        return None
    if len({frozenset(map(get_header, group)) for group in groups.values()}) > 1:
        return None
    shared_columns = gene_columns or [columns[0].rename("gene")]
    parts = []
    for cell_type, group in groups.items():
        has_own_genes = any(get_header(column) in headers.GENE_HEADERS for column in group)
        parts.append(_convert_single_type(group if has_own_genes else [*shared_columns, *group], cell_type, options))
    return pd.concat(parts, ignore_index=True)


def _convert_single_type(columns: Columns, cell_type: object, options: TableOptions) -> pd.DataFrame:
    gene_columns = find_gene_columns(columns, options)
    if not gene_columns:
        columns = _restore_first_row(columns, list(filter(has_genes, columns)) or columns[:1]) or columns
        gene_columns = infer_gene_columns(columns)
    cell_types = pd.Series(cell_type, columns[0].index, dtype=object)
    return convert_long_table(columns, cell_types, gene_columns, options)


def _convert_gene_rows(columns: Columns, cell_types: pd.Series | None, options: TableOptions) -> pd.DataFrame:
    if len(columns) == 1:
        raise InputError("layout='rows' requires a column of cell types and a column of genes, got 1 column.")
    if cell_types is None:
        columns = _restore_first_row(columns, columns[1:]) or columns
        cell_types = columns[0]
    gene_columns = [
        column
        for column in exclude_columns(columns, cell_types)
        if is_text(column) and not headers.is_annotation_header(get_header(column))
    ]
    return convert_long_table(columns, cell_types, gene_columns or columns[1:], options)


def _convert_pairs(
    columns: Columns, cell_types: pd.Series | None, gene_columns: Columns, options: TableOptions
) -> pd.DataFrame:
    """Return the records of a long table, after inferring the columns that no option or header declares."""
    if cell_types is None and not gene_columns:
        # If no gene is recognized, the type is taken to come first.
        recognized_columns = list(filter(has_genes, columns))
        if len(columns) > 1:
            columns = _restore_first_row(columns, recognized_columns or columns[1:]) or columns
            cell_types = None if recognized_columns else columns[0]
    gene_columns = gene_columns or infer_gene_columns(exclude_columns(columns, cell_types))
    if cell_types is None:
        cell_types = infer_type_column(columns, gene_columns)
    # In a spreadsheet, a list can continue to the right of its header.
    unnamed_columns = list(takewhile(lambda column: column.name == "", reversed(columns)))[::-1]
    unnamed_columns = exclude_columns(unnamed_columns, cell_types, *gene_columns)
    if unnamed_columns and has_genes(unnamed_columns[0]):
        gene_columns = [*gene_columns, *unnamed_columns]
    return convert_long_table(columns, cell_types, gene_columns, options)
