"""Create and extend suggestion sheets, preserving all that the user has entered."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sctopoprop._domain.marker_table import normalize_column_name
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import lock_output, write_atomically
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._column_detection import LABEL_COLUMN
from sctopoprop.io._compression import get_suffix, is_gzipped
from sctopoprop.io._csv_escaping import escape_csv_field, unescape_csv_field
from sctopoprop.io._header_detection import is_blank_row
from sctopoprop.io._raw_table import (
    SUGGESTIONS_SHEET,
    RawTable,
    pad_rows,
    read_raw_tables,
    write_rows,
)

UNSUPPORTED_SUFFIXES = (".xls", ".xlsm", ".ods")
N_DECIMALS = 4
COLUMN_WIDTH = 24  # of the name and label columns, in characters
TEXT_NUMBER_FORMAT = "@"
# The characters that XML 1.0, and therefore xlsx, can't contain.
ILLEGAL_XML_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class SuggestionSheet:
    """A raw table whose header has a name column and a label column."""

    table: RawTable
    header_index: int

    @property
    def header(self) -> list[str]:
        """The header, padded so that appended columns overwrite no field that the user added without a header."""
        rows = self.table.rows[self.header_index :]
        return pad_rows(rows[:1], max(map(len, rows)))[0]

    @property
    def data_rows(self) -> list[list[str]]:
        """The rows below the header, without trailing blank rows."""
        rows = pad_rows(self.table.rows[self.header_index + 1 :], len(self.header))
        while rows and is_blank_row(rows[-1]):
            rows.pop()
        return rows

    def get_column_index(self, header: str) -> int:
        """Return the index of the first column with this header, ignoring letter case and punctuation."""
        return [normalize_column_name(field) for field in self.header].index(normalize_column_name(header))

    def get_names(self, name_header: str) -> list[str]:
        """Return the non-empty values of the name column."""
        column_index = self.get_column_index(name_header)
        names = [unescape_csv_field(row[column_index]) for row in self.data_rows]
        return [name for name in names if name]


def write_suggestions(table: pd.DataFrame, path: FilePath) -> None:
    """Write the cells or clusters to label next, with an empty `label` column that :func:`read_labels` reads.

    Parameters
    ----------
    table
        The result of :func:`sctopoprop.tl.suggest`.
    path
        A CSV, TSV or xlsx file. If it is an existing suggestion sheet, new rows are appended, and its rows, labels,
        columns and other sheets are preserved. Any other existing file is rejected.

    Returns
    -------
    `None`. The file is replaced atomically.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> import sctopoprop as stp
    >>> table = pd.DataFrame({"genes": ["CD3D", "CD19"]}, index=pd.Index(["c1", "c2"], name="cell"))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "sheet.csv")
    ...     stp.io.write_suggestions(table, path)
    ...     path.read_text("utf-8-sig").splitlines()
    ['cell,label,genes', 'c1,,CD3D', 'c2,,CD19']
    """
    path = Path(path).expanduser()
    _check_suffix(path)
    with lock_output(path):  # held while reading too, so that no concurrent append is lost
        _append_suggestions(table, path)


def _append_suggestions(table: pd.DataFrame, path: Path) -> None:
    name_header = str(table.index.name or "cell")
    if path.exists():
        sheet = _read_suggestion_sheet(path, name_header)
    else:
        separator = "\t" if get_suffix(path) == ".tsv" else ","
        sheet = SuggestionSheet(RawTable(path, [[name_header, LABEL_COLUMN]], separator), header_index=0)

    table = table.drop(columns=LABEL_COLUMN, errors="ignore")
    table = table.set_axis(table.index.astype(str).rename(name_header))
    table = table[~table.index.isin(sheet.get_names(name_header)) & ~table.index.duplicated()]
    header = sheet.header + [str(column) for column in table if _find_field(sheet.header, column, table) is None]
    new_rows = _convert_to_rows(table, header)

    if get_suffix(path) == ".xlsx":
        _check_xml_names(table.index, path)
        _append_to_workbook(sheet, header, new_rows)
    else:
        _append_to_delimited_file(sheet, header, new_rows)
    logger.info("Appended %d suggestions to %s.", len(new_rows), path)


def read_suggested(path: FilePath, name: str = "cell") -> list[str]:
    """Read the names of the cells or clusters in a suggestion sheet, whether labelled or not.

    Parameters
    ----------
    path
        A file from :func:`write_suggestions`.
    name
        The header of the name column: `"cell"` or `"cluster"`.

    Returns
    -------
    The names, in the order of the rows.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import sctopoprop as stp
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "sheet.csv")
    ...     _ = path.write_text("cell,label\\nc1,T cell\\nc2,")
    ...     stp.io.read_suggested(path)
    ['c1', 'c2']
    """
    _check_suffix(path)
    return _read_suggestion_sheet(path, name).get_names(name)


def _check_suffix(path: FilePath) -> None:
    suffix = get_suffix(path)
    if suffix in UNSUPPORTED_SUFFIXES or (suffix == ".xlsx" and is_gzipped(path)):
        raise InputError(f"A suggestion sheet requires the suffix .csv, .tsv or .xlsx, got {path}.")


def _check_xml_names(names: pd.Index, path: Path) -> None:
    """Reject the names that would no longer match the data after `_set_cell` has replaced their characters."""
    invalid_names = [name for name in names if ILLEGAL_XML_PATTERN.search(name)]
    if invalid_names:
        raise InputError(
            f"Cannot write {path}: xlsx does not allow the control characters in the names "
            f"{format_examples(invalid_names)}. Write a .csv file instead."
        )


def _read_suggestion_sheet(path: FilePath, name_header: str) -> SuggestionSheet:
    required_headers = {normalize_column_name(name_header), LABEL_COLUMN}
    for table in read_raw_tables(path):
        for row_index, row in enumerate(table.rows):
            if required_headers <= {normalize_column_name(field) for field in row}:
                return SuggestionSheet(table, row_index)
    raise InputError(
        f"{path} exists and is not a suggestion sheet with the columns {name_header!r} and 'label'. Use another path."
    )


def _find_field(header: list[str], column: object, table: pd.DataFrame) -> int | None:
    """Return the index of the field that names `column`, also loosely unless it names another column exactly."""
    if str(column) in header:
        return header.index(str(column))
    name = normalize_column_name(column)
    indices = (index for index, field in enumerate(header) if normalize_column_name(field) == name)
    return next((index for index in indices if header[index] not in table), None)


def _convert_to_rows(table: pd.DataFrame, header: list[str]) -> list[list[object]]:
    """Return the index and the values of `table` in the column order of `header`, with None for missing values."""
    table = table.round(N_DECIMALS).reset_index()
    field_indices = [_find_field(header, column, table) for column in table]
    values = table.set_axis(field_indices, axis=1).reindex(columns=range(len(header))).astype(object)
    return values.where(values.notna(), None).to_numpy().tolist()


def _append_to_delimited_file(sheet: SuggestionSheet, header: list[str], new_rows: list[list[object]]) -> None:
    title_rows = sheet.table.rows[: sheet.header_index]
    existing_rows = pad_rows(sheet.data_rows, len(header))
    escaped_rows = [[escape_csv_field(value) for value in row] for row in new_rows]
    write_rows(sheet.table.path, [*title_rows, header, *existing_rows, *escaped_rows], sheet.table.separator)


def _append_to_workbook(sheet: SuggestionSheet, header: list[str], new_rows: list[list[object]]) -> None:
    worksheet = _open_worksheet(sheet)
    # openpyxl's row and column numbers are 1-based.
    header_number = sheet.header_index + 1
    label_number = sheet.get_column_index(LABEL_COLUMN) + 1

    # openpyxl discards the cached results of formulas, so a computed label is replaced by its value.
    for row_number, row in enumerate(sheet.data_rows, start=header_number + 1):
        cell = worksheet.cell(row_number, label_number)
        label = row[label_number - 1]
        if label and cell.data_type == "f":
            _set_cell(cell, label)

    n_existing_columns = 0 if sheet.table.sheet is None else len(sheet.header)
    for column_number, field in enumerate(header[n_existing_columns:], start=n_existing_columns + 1):
        _set_cell(worksheet.cell(header_number, column_number), field)

    # `data_rows` omits trailing rows of formulas without cached results, which must not be overwritten.
    last_number = max(cell.row for cells in worksheet.iter_rows() for cell in cells if cell.value is not None)
    for row_number, values in enumerate(new_rows, start=last_number + 1):
        for column_number, value in enumerate(values, start=1):
            _set_cell(worksheet.cell(row_number, column_number), value)
        worksheet.cell(row_number, label_number).number_format = TEXT_NUMBER_FORMAT  # typed labels stay text

    with write_atomically(sheet.table.path) as temporary_path:
        worksheet.parent.save(temporary_path)


def _open_worksheet(sheet: SuggestionSheet) -> Any:
    """Load the worksheet for editing, or create it in a new workbook."""
    from openpyxl import Workbook, load_workbook

    if sheet.table.sheet is not None:
        return load_workbook(sheet.table.path, rich_text=True)[sheet.table.sheet]
    worksheet = Workbook().active
    worksheet.title = SUGGESTIONS_SHEET
    worksheet.freeze_panes = "C2"  # the header row, and the name and label columns
    for column_letter in ("A", "B"):
        worksheet.column_dimensions[column_letter].width = COLUMN_WIDTH
    return worksheet


def _set_cell(cell: Any, value: object) -> None:
    if isinstance(value, str):
        cell.value = ILLEGAL_XML_PATTERN.sub(" ", value)
        cell.data_type = "s"  # a string, even if it starts with "="
        cell.number_format = TEXT_NUMBER_FORMAT
    else:
        cell.value = value
