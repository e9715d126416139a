"""Detect the header row of a raw table, which may be absent or below a title."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

import pandas as pd

from sctopoprop._domain.marker_table import normalize_column_name
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._barcode_matching import BARCODE_PATTERN
from sctopoprop.io._csv_escaping import unescape_csv_field
from sctopoprop.io._raw_table import RawTable, format_sheet_names, pad_rows, read_raw_tables

type Rows = dict[int, list[str]]  # keyed by the 1-based row number in the file

MAX_HEADER_ROW = 30
MIN_COLUMNS = 2  # of a label, marker or parent table


def read_table(path: FilePath, expected_headers: Collection[str], sheet: str | None) -> pd.DataFrame:
    """Parse a delimited file, or the first worksheet with `expected_headers`."""
    return parse_table(select_best_table(read_raw_tables(path, sheet), expected_headers), expected_headers)


def select_best_table(tables: list[RawTable], expected_headers: Collection[str]) -> RawTable:
    """Return the first table with `expected_headers`. Warn if others have them too."""
    scores = [min(count_expected_headers(table, expected_headers), MIN_COLUMNS) for table in tables]
    selected, *ignored = [table for table, score in zip(tables, scores, strict=True) if score == max(scores)]
    if ignored:
        emit_warning(
            f"Reading {selected.location} and ignoring the sheets {format_sheet_names(ignored)}. "
            "Select one with `sheet`, or move all rows to one sheet."
        )
    return selected


def count_expected_headers(table: RawTable, expected_headers: Collection[str]) -> int:
    """Return the largest number of `expected_headers` in any row that can be the header."""
    rows = (row for row in table.rows if not is_blank_row(row))
    return max((_count_matches(row, expected_headers) for row in islice(rows, MAX_HEADER_ROW)), default=0)


def is_blank_row(row: list[str]) -> bool:
    """Return whether all fields are empty or whitespace."""
    return not "".join(row).strip()


def parse_table(
    table: RawTable, expected_headers: Collection[str], row_names: Collection[str] | None = None
) -> pd.DataFrame:
    """Return a DataFrame of strings, indexed by row number. Without a header, the columns are the integers 1, 2, ...

    `expected_headers` are normalised column names. `row_names` are the known cell or cluster names, possibly none,
    for a table that has one row per name. Such a table may also have an unexpected header.
    """
    rows: Rows = {}
    for row_number, row in enumerate(table.rows, start=1):
        if not is_blank_row(row):
            rows[row_number] = [unescape_csv_field(field) for field in row]

    leading_rows = _select_leading_rows(rows, table.separator)
    if row_names is None:
        header_number = _find_expected_header(leading_rows, expected_headers)
    else:
        header_number = _find_header_above_names(leading_rows, expected_headers, row_names)

    if header_number is None:
        first_number = next((number for number, row in leading_rows.items() if not _is_comment(row)), 1)
        data_rows = {number: row for number, row in rows.items() if number >= first_number}
        return _build_frame_without_header(table, data_rows)

    header = rows[header_number]
    # Concatenated files repeat their header.
    data_rows = {number: row for number, row in rows.items() if number > header_number and row != header}
    if _has_unnamed_index(header, data_rows, expected_headers, table.separator):
        header = ["", *header]
    return _build_frame_with_header(table, header, data_rows)


def _count_matches(row: list[str], expected_headers: Collection[str]) -> int:
    return sum(normalize_column_name(field) in expected_headers for field in row)


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#")


def _select_leading_rows(rows: Rows, separator: str) -> Rows:
    """Return those of the first `MAX_HEADER_ROW` rows that are not titles."""
    leading_rows = dict(islice(rows.items(), MAX_HEADER_ROW))
    if separator != " ":
        return {number: row for number, row in leading_rows.items() if not _is_title(row)}
    # Spaces split a title too, so compare with the last row. The header from R's write.table is one field shorter.
    width = len(next(reversed(rows.values()), []))
    return {number: row for number, row in leading_rows.items() if len(row) in (width - 1, width)}


def _is_title(row: list[str]) -> bool:
    """Return whether a row has one non-empty field, and is not the header of an index and one column."""
    is_index_header = len(row) == MIN_COLUMNS and not row[0]
    return sum(map(bool, row)) < MIN_COLUMNS and not is_index_header


def _find_expected_header(rows: Rows, expected_headers: Collection[str]) -> int | None:
    """Return the number of the row with the most expected headers. A tie goes to a row that is not a comment."""
    match_counts = {number: _count_matches(row, expected_headers) for number, row in rows.items()}
    candidates = [number for number, count in match_counts.items() if count > 0]
    return max(candidates, key=lambda number: (match_counts[number], not _is_comment(rows[number])), default=None)


def _find_header_above_names(rows: Rows, expected_headers: Collection[str], row_names: Collection[str]) -> int | None:
    """Return the number of the header row, among the rows above the first data row."""
    template_counts = Counter(_mask_digits(row[0]) for row in rows.values())
    value_counts = Counter(field for row in rows.values() for field in set(row[1:]) if field)

    def is_row_name(field: str) -> bool:
        if field in row_names or re.search(BARCODE_PATTERN, field.upper()):
            return True
        template = _mask_digits(field)  # "cell_12" is a name if another row starts with "cell_7"
        return "0" in template and template_counts[template] > 1

    def is_data_row(row: list[str]) -> bool:
        resembles_header = not row[0] or _is_comment(row) or _count_matches(row, expected_headers) > 0
        if resembles_header:
            return is_row_name(row[0]) or any(re.fullmatch(rf"{BARCODE_PATTERN}-\d+", field) for field in row)
        return any(is_row_name(field) or value_counts[field] > 1 for field in row)

    first_data_number = next((number for number, row in rows.items() if is_data_row(row)), None)
    candidates = {
        number: row for number, row in rows.items() if first_data_number is None or number < first_data_number
    }
    header_number = _find_expected_header(candidates, expected_headers)
    if header_number is not None:
        return header_number

    numbers = [number for number, row in candidates.items() if not _is_comment(row)]
    if not numbers:
        return None
    has_index_header = not rows[numbers[0]][0]
    precedes_names = first_data_number is not None and any(map(is_row_name, rows[first_data_number]))
    if has_index_header or (len(numbers) == 1 and precedes_names):
        return numbers[0]
    return None


def _mask_digits(field: str) -> str:
    return re.sub(r"\d+", "0", field)


def _has_unnamed_index(header: list[str], rows: Rows, expected_headers: Collection[str], separator: str) -> bool:
    """Detect the row names of R's write.table. In contrast, "T,CD3D,CD3E" below "type,gene" only lacks quoting."""
    has_extra_field = all(len(row) == len(header) + 1 for row in rows.values())
    has_trailing_separator = not any(row[-1] for row in rows.values())
    index = [row[0] for row in rows.values()]
    if not has_extra_field or has_trailing_separator or len(set(index)) < len(index):
        return False
    is_row_count = index == [str(number) for number in range(1, len(index) + 1)]
    return is_row_count or separator == " " or normalize_column_name(header[0]) not in expected_headers


def _build_frame(table: RawTable, rows: Rows, min_width: int = 0) -> pd.DataFrame:
    if not rows:
        raise InputError(f"{table.location} contains no data rows.")
    width = max(min_width, max(map(len, rows.values())))
    return pd.DataFrame(pad_rows(rows.values(), width), index=list(rows), dtype=object)


def _build_frame_without_header(table: RawTable, rows: Rows) -> pd.DataFrame:
    frame = _build_frame(table, rows)
    frame.columns = frame.columns + 1
    return frame.loc[:, (frame != "").any()]


def _build_frame_with_header(table: RawTable, header: list[str], rows: Rows) -> pd.DataFrame:
    width = len(header)
    for row_number, row in rows.items():
        if any(row[width:]):
            raise InputError(
                f"{table.location}, row {row_number}: got {len(row)} fields, but the header has {width}. "
                "Put quotation marks around fields that contain the separator, and name every column."
            )
    frame = _build_frame(table, rows, width).iloc[:, :width]
    frame = frame.set_axis(header, axis="columns")
    has_values = (frame != "").any().to_numpy()
    return frame.loc[:, has_values | (frame.columns != "")]
