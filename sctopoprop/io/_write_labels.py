"""Export labels as CSV."""

from contextlib import suppress
from itertools import chain
from typing import Literal

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._anndata.results_writer import format_sets
from sctopoprop._anndata.term_ids import read_term_columns
from sctopoprop._docs import document_parameters
from sctopoprop._domain.unique_rows import find_unique_rows
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FilePath
from sctopoprop._utils.validation import check_choice
from sctopoprop.io._compression import get_suffix
from sctopoprop.io._csv_escaping import FORMULA_PATTERN, escape_csv_field
from sctopoprop.io._raw_table import write_rows
from sctopoprop.io._write_table import write_escaped_rows

FORMATS = ("table", "loupe", "cellxgene")
BINARY_SUFFIXES = (".xlsx", ".h5ad", ".zarr")
N_DECIMALS = 6


@document_parameters
def write_labels(
    adata: AnnData, path: FilePath, *, key: str = DEFAULT_KEY, format: Literal["table", "loupe", "cellxgene"] = "table"
) -> None:
    """Write a CSV file with one row per cell, in the order of the data.

    Parameters
    ----------
    path
        The output file, which is replaced atomically. With `format="table"`, a `.tsv` file is tab-separated.
    key
        The obs column of labels.
    format
        `"table"` adds those of the columns `<key>_best`, `_prob`, `_status`, `_set`, `_novelty`, `_unknown`,
        `_error`, `_ontology_term_id` and `_sure_ontology_term_id` that exist. `"loupe"` and `"cellxgene"` are the
        import formats of those programs.

    Returns
    -------
    `None`. `adata` is not modified.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import anndata as ad
    >>> import pandas as pd
    >>> import sctopoprop as stp
    >>> adata = ad.AnnData(obs=pd.DataFrame({"stp": ["T cell", None]}, index=["c1", "c2"]))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "labels.csv")
    ...     stp.io.write_labels(adata, path, format="loupe")
    ...     path.read_text().splitlines()
    ['Barcode,stp', 'c1,T cell', 'c2,']
    """
    check_choice("format", format, FORMATS)
    if key not in adata.obs.columns:
        raise InputError(f"key={key!r} is not an obs column. Annotate the cells first, or pass another `key`.")
    if get_suffix(path) in BINARY_SUFFIXES:
        raise InputError(f"Labels are written as CSV, so `path` requires the suffix .csv or .tsv, got {path}.")

    match format:
        case "table":
            _write_table(adata, path, key)
        case "loupe":
            _write_import_file(adata, path, key, name_header="Barcode", missing_value="", quote_all=False)
        case "cellxgene":  # reads an unquoted "#" as the start of a comment
            _write_import_file(adata, path, key, name_header="index", missing_value="unassigned", quote_all=True)


def _write_table(adata: AnnData, path: FilePath, key: str) -> None:
    columns = _read_columns(adata, ResultKeys(key))
    values = [_convert_to_fields(column, missing_value="") for column in columns.values()]
    rows = chain([["cell", *columns]], zip(adata.obs_names, *values, strict=True))
    write_escaped_rows(rows, path)


def _read_columns(adata: AnnData, keys: ResultKeys) -> dict[str, pd.Series]:
    """Return the exported obs columns, with each type under the name that it has in the label column."""
    names = [name for name in (keys.label, *keys.exported_details) if name in adata.obs.columns]
    columns = {name: read_column(adata.obs, name) for name in names}
    with suppress(InputError):  # columns that are not the result of a single run are exported unchanged
        stored = StoredAnnotation(adata, keys.label)
        unique_sets, set_codes = find_unique_rows(stored.prediction_sets)
        columns[keys.best] = pd.Series(stored.best_labels)
        columns[keys.set_names] = pd.Series(format_sets(unique_sets, stored.classes).take(set_codes))
        columns |= read_term_columns(stored)
    return {name: columns[name] for name in names}


def _write_import_file(
    adata: AnnData, path: FilePath, key: str, *, name_header: str, missing_value: str, quote_all: bool
) -> None:
    """Loupe and cellxgene do not unescape fields, so cell names are unchanged and only formulas are escaped."""
    labels = _convert_to_fields(read_column(adata.obs, key), missing_value)
    name_fields = chain([name_header], adata.obs_names)
    label_fields = (escape_csv_field(value, FORMULA_PATTERN) for value in chain([key], labels))
    write_rows(path, zip(name_fields, label_fields, strict=True), encoding="utf-8", quote_all=quote_all)


def _convert_to_fields(column: pd.Series, missing_value: str) -> pd.Series:
    if pd.api.types.is_float_dtype(column):
        column = column.astype(float).round(N_DECIMALS)
    return column.astype(object).where(column.notna(), missing_value)
