"""Read a label file."""

from collections.abc import Collection

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED, parse_cell_types
from sctopoprop._domain.marker_table import normalize_column_name
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._label_extraction import (
    ExtractedLabels,
    LabelExtractor,
    drop_duplicate_labels,
    find_conflicting_names,
)
from sctopoprop.io._raw_table import MAX_LISTED_NAMES, RawTable, format_sheet_names, read_raw_tables


@document_parameters
def read_labels(
    path: FilePath,
    adata: AnnData | None = None,
    *,
    column: str | None = None,
    cell_column: str | None = None,
    groupby: str | None = None,
    unlabelled: Collection[object] = UNLABELLED,
    allow_empty: bool = False,
    sheet: str | None = None,
) -> pd.Series:
    """Read labels from a table, a suggestion sheet, or an export of cellxgene, Loupe or R.

    Parameters
    ----------
    path
        A delimited text file, which may be gzipped, or an xlsx workbook.
    adata
        The data whose names the file is matched to: exactly, or else by barcode if that match is one-to-one.
        It can be in memory, backed or lazy.
    column
        The column of labels, if several are candidates. Without a header, the columns are `"1"`, `"2"` and so on.
    cell_column
        The column of cell or cluster names. By default, it is detected.
    groupby
        The obs column of clusters, for a file that labels clusters instead of cells.
    unlabelled
        The label values that mean unlabelled, in any letter case. Blank fields, R's `NA` and spreadsheet error values
        such as `#N/A` always do.
    allow_empty
        Accept a file without labels, such as a new suggestion sheet.
    sheet
        The worksheet to read. By default, all sheets with labels are combined if they are consistent with each other
        and with `adata`. Otherwise, the first is read, and a warning names the others.

    Returns
    -------
    A categorical Series of the labelled cells or clusters, indexed by their names in `adata` if that is given.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import sctopoprop as stp
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "labels.csv")
    ...     _ = path.write_text("cell,label\\nc1,T cell\\nc2,unassigned\\nc3,B cell")
    ...     stp.io.read_labels(path).to_dict()
    {'c1': 'T cell', 'c3': 'B cell'}
    """
    data_names = None if adata is None else _get_data_names(adata, groupby)
    extractor = LabelExtractor(data_names, column, cell_column, groupby, unlabelled)
    selected = _extract_from_tables(read_raw_tables(path, sheet), extractor)
    for extracted in selected:
        for message in extracted.warning_messages:
            emit_warning(message)

    labels = drop_duplicate_labels(_concatenate_labels(selected), str(path))
    column_name = selected[0].labels.name
    if labels.empty and not allow_empty:
        raise InputError(
            f"{selected[0].table.location} contains no labels: column {column_name!r} is blank or unlabelled in "
            "every row."
        )
    index = labels.index.rename("cell" if groupby is None else "cluster")
    return pd.Series(parse_cell_types(labels, unlabelled=()), index=index, name=column_name)


def _get_data_names(adata: AnnData, groupby: str | None) -> pd.Series:
    """Return the cell names, or the clusters in `groupby`, indexed by their string form."""
    if groupby is None:
        names = list(adata.obs_names)
    elif groupby in adata.obs.columns:
        clusters = read_column(adata.obs, groupby)
        names = list(clusters.dropna().unique())
    else:
        columns = format_examples(adata.obs.columns, MAX_LISTED_NAMES)
        raise InputError(f"groupby={groupby!r} is not an obs column. Available columns: {columns}.")
    return pd.Series(names, index=[str(name) for name in names])


def _extract_from_tables(tables: list[RawTable], extractor: LabelExtractor) -> list[ExtractedLabels]:
    """Return the labels of the tables to use, and warn about other worksheets that may contain labels."""
    if len(tables) == 1:
        return [extractor.extract_labels(tables[0])]

    readable: list[ExtractedLabels] = []
    unreadable: list[RawTable] = []
    # Sheets without recognisable names, such as notes, come last, and their errors are ignored.
    for table in sorted(tables, key=extractor.contains_names, reverse=True):
        try:
            readable.append(extractor.extract_labels(table))
        except InputError as error:
            if not readable:
                raise InputError(
                    f"{error} To read another sheet, set `sheet` to one of {format_sheet_names(tables)}."
                ) from None
            if extractor.contains_names(table):
                unreadable.append(table)

    nonempty = [extracted for extracted in readable if len(extracted.labels)]
    if len(nonempty) > 1 and extractor.data_names is not None and _are_consistent(nonempty):
        selected = nonempty
        logger.info("Combined the labels of the sheets %s.", format_sheet_names(item.table for item in selected))
    else:
        selected = (nonempty or readable)[:1]

    ignored = [extracted.table for extracted in nonempty[len(selected) :]] + unreadable
    if ignored:
        emit_warning(
            f"Reading the sheets {format_sheet_names(item.table for item in selected)} of {tables[0].path}, and "
            f"ignoring {format_sheet_names(ignored)}, which may also contain labels. Select one with `sheet`, or move "
            "all labels to one sheet."
        )
    return selected


def _are_consistent(sheets: list[ExtractedLabels]) -> bool:
    """Return whether the sheets have the same label header, no ignored rows and no conflicting labels."""
    headers = {normalize_column_name(extracted.labels.name) for extracted in sheets}
    has_ignored_rows = any(extracted.warning_messages for extracted in sheets)
    return len(headers) == 1 and not has_ignored_rows and find_conflicting_names(_concatenate_labels(sheets)).empty


def _concatenate_labels(sheets: list[ExtractedLabels]) -> pd.Series:
    return pd.concat([extracted.labels for extracted in sheets])
