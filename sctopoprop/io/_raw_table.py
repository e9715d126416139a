"""Read delimited files and workbooks as rows of strings, and write delimited files."""

import csv
import gzip
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import write_atomically
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._compression import get_suffix, is_gzipped

# A separator has a lower weight if it also occurs inside cell type names.
SEPARATOR_WEIGHTS = {"\t": 1.0, ";": 1.0, ",": 0.99, "|": 0.9, " ": 0.4}
STRAY_QUOTE_WEIGHT = 0.25  # of a line that keeps quotation marks after it is split
RAGGED_LINE_WEIGHT = 0.5  # of a line with another number of fields, as gene lists of different lengths have
SEPARATOR_SAMPLE_CHARACTERS = 50_000
SEPARATOR_SAMPLE_LINES = 200

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUGGESTIONS_SHEET = "suggestions"
# openpyxl has no exception type of its own. The XML parsers' errors derive from SyntaxError.
CORRUPT_WORKBOOK_ERRORS = (BadZipFile, EOFError, KeyError, OSError, SyntaxError, TypeError, ValueError, zlib.error)
MAX_LISTED_NAMES = 20  # columns or sheets in a message


@dataclass(frozen=True)
class RawTable:
    """All rows of a delimited file or of one worksheet, including blank rows."""

    path: FilePath
    rows: list[list[str]]
    separator: str = ","
    sheet: str | None = None

    @property
    def location(self) -> str:
        """The path and the sheet name, for messages."""
        return str(self.path) if self.sheet is None else f"{self.path} (sheet {self.sheet!r})"


def normalize_unicode(text: str) -> str:
    """Compose accents and replace no-break spaces, so that pasted names equal typed ones."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def pad_rows(rows: Iterable[list[str]], width: int) -> list[list[str]]:
    """Append empty fields to the rows that have fewer than `width`."""
    return [row + [""] * (width - len(row)) for row in rows]


def read_text(path: FilePath) -> str:
    """Read a UTF-8 file, which may be gzipped."""
    message = f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx."
    try:
        text = _read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(message) from None
    if "\0" in text:
        raise InputError(message)
    return text


def read_raw_tables(path: FilePath, sheet: str | None = None, *, allow_single_column: bool = False) -> list[RawTable]:
    """Read a delimited file, the worksheet `sheet`, or else all worksheets that have at least two columns.

    With `allow_single_column`, one column suffices. The suggestion sheet comes first. The list is never empty.
    """
    if get_suffix(path) not in WORKBOOK_SUFFIXES:
        if sheet is not None:
            raise InputError(f"sheet={sheet!r} requires an xlsx workbook, got {path}.")
        return [_read_delimited_file(path)]

    tables = _read_workbook(path)
    if sheet is None:
        tables.sort(key=lambda table: table.sheet != SUGGESTIONS_SHEET)
        min_columns = 1 if allow_single_column else 2
        return [table for table in tables if _has_columns(table, min_columns)] or tables[:1] or [RawTable(path, [])]
    selected = [table for table in tables if table.sheet == sheet]
    if not selected:
        raise InputError(f"sheet={sheet!r} is not in {path}. Available sheets: {format_sheet_names(tables)}.")
    return selected


def format_sheet_names(tables: Iterable[RawTable]) -> str:
    """Return the quoted, comma-separated sheet names."""
    return format_examples((table.sheet for table in tables), MAX_LISTED_NAMES)


def write_rows(
    path: FilePath,
    rows: Iterable[Iterable[object]],
    separator: str = ",",
    *,
    encoding: str = "utf-8-sig",
    quote_all: bool = False,
) -> None:
    """Write a delimited file. Excel recognises UTF-8 only by the byte-order mark of the default `encoding`."""
    open_file = gzip.open if is_gzipped(path) else open
    with (
        write_atomically(path) as temporary_path,
        open_file(temporary_path, "wt", encoding=encoding, newline="") as file,
    ):
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
        writer.writerows(rows)


def _read_bytes(path: FilePath) -> bytes:
    try:
        content = Path(path).expanduser().read_bytes()
        return gzip.decompress(content) if is_gzipped(path) else content
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from None


def _read_delimited_file(path: FilePath) -> RawTable:
    text = read_text(path)
    sample_lines = text[:SEPARATOR_SAMPLE_CHARACTERS].splitlines()[:SEPARATOR_SAMPLE_LINES]
    separator = max(SEPARATOR_WEIGHTS, key=lambda candidate: _score_separator(sample_lines, candidate))
    reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    try:
        rows.extend(reader)
    except csv.Error as error:
        raise InputError(f"{path}, row {len(rows) + 1}: unbalanced quotation mark ({error}).") from None
    return RawTable(path, rows, separator)


def _score_separator(lines: list[str], separator: str) -> float:
    """Return the weighted number of lines that `separator` splits. The most frequent number of fields counts most."""
    scores_by_width: defaultdict[int, float] = defaultdict(float)
    for line in lines:
        fields = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        if len(fields) > 1:
            has_stray_quote = any('"' in field for field in fields)
            scores_by_width[len(fields)] += STRAY_QUOTE_WEIGHT if has_stray_quote else 1
    best_score = max(scores_by_width.values(), default=0)
    ragged_score = sum(scores_by_width.values()) - best_score
    return SEPARATOR_WEIGHTS[separator] * (best_score + RAGGED_LINE_WEIGHT * ragged_score)


def _read_workbook(path: FilePath) -> list[RawTable]:
    from openpyxl import load_workbook

    content = BytesIO(_read_bytes(path))
    try:
        workbook = load_workbook(content, read_only=True, data_only=True)
        return [RawTable(path, _read_worksheet(sheet), sheet=sheet.title) for sheet in workbook.worksheets]
    except CORRUPT_WORKBOOK_ERRORS as error:
        raise InputError(f"{path} is not a valid xlsx workbook: {error}.") from None


def _read_worksheet(worksheet: Any) -> list[list[str]]:
    worksheet.reset_dimensions()  # some programs store wrong dimensions
    rows = []
    for values in worksheet.iter_rows(values_only=True):
        rows.append(["" if value is None else str(value) for value in values])
    return pad_rows(rows, max(map(len, rows), default=0))


def _has_columns(table: RawTable, min_count: int) -> bool:
    return any(sum(map(bool, row)) >= min_count for row in table.rows)
