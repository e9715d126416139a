"""Select the name column and the label column of a label table."""

import pandas as pd

from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._domain.marker_table import normalize_column_name
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop.io._barcode_matching import BARCODE_PATTERN
from sctopoprop.io._header_detection import MIN_COLUMNS
from sctopoprop.io._raw_table import MAX_LISTED_NAMES

# Normalised headers. Those of name columns are in order of precedence.
CELL_HEADERS = ("barcode", "barcodes", "cellbarcode", "cellid", "cellname", "cell", "cells", "obsnames", "index", "id")
CLUSTER_HEADERS = ("cluster", "clusters", "clusterid", "leiden", "louvain", "seuratclusters")
LABEL_HEADERS = ("label", "labels", "celltype", "celltypes", "type", "annotation", "identity", "ident", "class")
COMMENT_HEADERS = ("comment", "comments", "note", "notes", "remark", "remarks")

LABEL_COLUMN = "label"  # takes precedence over all other columns
BARCODE_SAMPLE_SIZE = 100


def select_columns(
    table: pd.DataFrame,
    location: str,
    *,
    column: str | None,
    cell_column: str | None,
    name_headers: tuple[str, ...],
    known_names: pd.Index,
) -> tuple[pd.Series, pd.Series]:
    """Return the name column and the label column. `location` identifies the table in messages."""
    # Headers can be blank or repeated, so columns are compared by identity.
    columns = [values for _, values in table.items()]
    if len(columns) < MIN_COLUMNS:
        raise InputError(f"{location} requires a name column and a label column, got 1 column.")

    labels = None
    if column is not None:
        labels = _get_column(columns, column, "column", location)
    if cell_column is not None:
        names = _get_column(columns, cell_column, "cell_column", location)
    else:
        candidates = [values for values in columns if values is not labels]
        names = max(candidates, key=lambda values: _score_name_column(values, name_headers, known_names))
    if labels is None:
        labels = _detect_label_column([values for values in columns if values is not names], location)
    return names, labels


def _get_column(columns: list[pd.Series], header: str, parameter: str, location: str) -> pd.Series:
    matches = [values for values in columns if str(values.name) == str(header)]
    if not matches:
        matches = _filter_by_header(columns, normalize_column_name(header))
    if len(matches) != 1:
        raise InputError(
            f"{parameter}={header!r} must match exactly one column of {location}. "
            f"Available columns: {_format_headers(columns)}."
        )
    return matches[0]


def _filter_by_header(columns: list[pd.Series], normalized_header: str) -> list[pd.Series]:
    return [values for values in columns if normalize_column_name(values.name) == normalized_header]


def _score_name_column(
    values: pd.Series, name_headers: tuple[str, ...], known_names: pd.Index
) -> tuple[bool, int, float, bool]:
    """Return a sort key that is largest for the most likely name column."""
    known_fraction = values.isin(known_names).mean()
    has_barcodes = values.head(BARCODE_SAMPLE_SIZE).str.contains(BARCODE_PATTERN).any()
    header = normalize_column_name(values.name)
    if header in name_headers:
        header_score = len(name_headers) - name_headers.index(header)
    else:
        header_score = -1 if header in LABEL_HEADERS else 0
    return known_fraction > 0 or has_barcodes, header_score, known_fraction, not is_row_number_column(values)


def _detect_label_column(columns: list[pd.Series], location: str) -> pd.Series:
    matches = _filter_by_header(columns, LABEL_COLUMN)
    if len(matches) == 1:
        return matches[0]

    detail_headers = {name for values in columns for name in ResultKeys(str(values.name)).exported_details}
    columns = [values for values in columns if values.name not in detail_headers]
    columns = [values for values in columns if not is_comment_column(values)] or columns
    candidates = [values for values in columns if (values != "").any() and not is_row_number_column(values)]
    if len(candidates) > 1:
        raise InputError(
            f"{location} has several candidate label columns: {_format_headers(candidates)}. Select one with `column`."
        )
    return (candidates or columns)[0]


def is_comment_column(values: pd.Series) -> bool:
    """Return whether the header is one of free-text comments."""
    return normalize_column_name(values.name) in COMMENT_HEADERS


def is_row_number_column(values: pd.Series) -> bool:
    """Return whether a column contains the row numbers that R and pandas write below a blank header."""
    return values.name == "" and values.is_unique and values.str.isdigit().all()


def _format_headers(columns: list[pd.Series]) -> str:
    return format_examples((values.name for values in columns), MAX_LISTED_NAMES)
