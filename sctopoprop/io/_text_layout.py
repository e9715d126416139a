"""Detect the separator, the header and the numeric columns of a text matrix from its first lines."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import Any

from sctopoprop._utils.exceptions import InputError
from sctopoprop.io._axis_names import MISSING_VALUES

SEPARATORS = "\t;,| "
MAX_SAMPLE_CHARACTERS = 10_000  # of each line, for the separator
N_TYPE_ROWS = 20  # rows that determine whether a column is numeric
NUMBER_PATTERN = re.compile(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*")
GENE_HEADER_PATTERN = re.compile(r"(?i)\W*(gene|feature|ensembl|entrez|(hgnc|mgi)?[ ._-]?symbol)([ ._-]?[a-z]+){0,2}")
CELL_HEADER_PATTERN = re.compile(r"(?i)\W*(cell|barcode)s?[ ._-]?(id|name|index|barcode)?s?")
# Columns that can be numeric and are not expression values, such as those of featureCounts.
ANNOTATION_HEADER_PATTERN = re.compile(
    r"(?i)|id|index|unnamed: 0|chr|chromosome|start|end|strand|length|(seurat_)?clusters?|batch|label|cell[ ._-]?type"
    r"|(entrez|gene|entrez[ ._-]?gene)[ ._-]?(id|length)|entrez|(gene[ ._-]?)?(symbol|name)|gene"
)


@dataclass(frozen=True)
class TextLayout:
    """The structure of a text matrix. `header` and each of `annotation_rows` have a field per column."""

    separator: str
    header: list[str]
    annotation_rows: list[list[str]]
    n_header_rows: int  # with titles and blank rows
    text_columns: list[int]
    value_columns: list[int]


def split_lines(lines: Iterable[str], separator: str) -> Any:
    """Return a `csv.reader`, whose type has no public name."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def detect_layout(lines: list[str], path: Path) -> TextLayout | None:
    """Return the layout of the file that starts with `lines`, or None if it is not a table of numbers."""
    separator = max(SEPARATORS, key=lambda candidate: _count_separated_numbers(lines, candidate))
    rows = [_strip_row(row) for row in split_lines(lines, separator)]
    widths = [len(row) for row in rows if _has_values(row)]
    if not widths:
        return None
    width = mode(reversed(widths))  # a tie goes to the last rows, which are never titles
    # Titles and comments fill less than half of the columns.
    indices = [
        index for index, row in enumerate(rows) if 2 * sum(map(bool, row)) >= width and not _is_comment(row, width)
    ]
    data_start = next((index for index in indices[1:] if _has_values(rows[index])), None)
    if data_start is None:
        return None
    header_indices = [index for index in indices if index < data_start]
    header_index = max(header_indices, key=lambda index: (len(set(rows[index]) - {""}), index))
    header = rows[header_index]
    _check_header(header, width, path)
    if len(header) == width - 1:  # R omits the header of the row names
        header = ["", *header]
    other_rows = [rows[index] for index in header_indices if index != header_index]
    data_rows = [row for row in rows[data_start:] if _has_values(row)][:N_TYPE_ROWS]
    is_text = [_is_text_column(header, data_rows, column) for column in range(len(header))]
    if all(is_text):
        return None
    return TextLayout(
        separator=separator,
        header=header,
        annotation_rows=[row for row in other_rows if len(row) == len(header)],
        n_header_rows=header_indices[-1] + 1,
        text_columns=[column for column, flag in enumerate(is_text) if flag],
        value_columns=[column for column, flag in enumerate(is_text) if not flag],
    )


def _is_number(field: str) -> bool:
    return NUMBER_PATTERN.fullmatch(field) is not None


def _has_values(row: list[str]) -> bool:
    return any(map(_is_number, row[1:]))


def _is_comment(row: list[str], width: int) -> bool:
    """Return whether a row starts with "#" and does not have the width of the header."""
    return row[0].startswith("#") and len(row) != width


def _count_separated_numbers(lines: list[str], separator: str) -> int:
    rows = (next(split_lines([line[:MAX_SAMPLE_CHARACTERS]], separator)) for line in lines)
    return sum(_is_number(field) for row in rows for field in row[1:])


def _strip_row(row: list[str]) -> list[str]:
    fields = [field.strip() for field in row]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _check_header(header: list[str], width: int, path: Path) -> None:
    names = header[1:]
    is_numbering = all(name.isdigit() for name in names) and len(set(names)) == len(names)
    if all(map(_is_number, names)) and not is_numbering:
        raise InputError(f"{path} has no header: its first row contains values, not the names of cells or genes.")
    if len(header) < width - 1:
        raise InputError(f"The header of {path} has {len(header)} fields, but its rows have {width}.")


def _is_text_column(header: list[str], data_rows: list[list[str]], column: int) -> bool:
    name = header[column]
    if ANNOTATION_HEADER_PATTERN.fullmatch(name) or CELL_HEADER_PATTERN.fullmatch(name):
        return True
    fields = [row[column] for row in data_rows if column < len(row) and row[column] not in MISSING_VALUES]
    # One invalid value does not turn a column into text: it is reported with its line.
    return 2 * sum(_is_number(field) or field == "nan" for field in fields) < len(fields)
