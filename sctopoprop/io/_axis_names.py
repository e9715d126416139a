"""Tell gene names from cell names, and build obs and var from the text columns of a file."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from sctopoprop._domain.gene_names import GENE_ID_PATTERN, GENE_NAME_PATTERN

MISSING_VALUES = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "<NA>"})  # "nan" is a Drosophila gene
CELL_NAME_PATTERN = re.compile(r"[ACGT]{8}|^(GSM|[SE]RR)\d+|(?i:cell[ _-]?\d+$)")
SYMBOL_HEADER_PATTERN = re.compile(r"(?i).*symbols?|(.*gene|feature)[ ._-]?(short[ ._-]?)?names?|genes?|names?")
BARCODE_HEADER_PATTERN = re.compile(r"(?i)(cell[ ._-]?)?barcodes?|cell[ ._-]?(id|name)?s?")


def score_orientation(row_names: Collection[str], column_names: Collection[str]) -> float:
    """Return a score that is positive if the rows are genes, negative if they are cells, and 0 without evidence."""
    return _score_gene_axis(row_names) - _score_gene_axis(column_names)


def build_annotation_table(rows: Sequence[Sequence[str]], header: Sequence[str]) -> pd.DataFrame:
    """Return a table of text whose column names are unique and valid keys of an h5ad file."""
    names: list[str] = []
    for number, field in enumerate(header, start=1):
        name = field.strip().replace("/", "_")
        names.append(name if name and name not in names else f"column_{number}")
    return pd.DataFrame([[field.strip() for field in row] for row in rows], columns=names, dtype=str)


def build_obs(table: pd.DataFrame) -> pd.DataFrame:
    """Index a table of text by its cell names, which are in the first column that is not a row number."""
    table = drop_row_numbers(table)
    name_column = table.columns[0]
    if not table[name_column].is_unique:
        name_column = next(filter(BARCODE_HEADER_PATTERN.fullmatch, table.columns), name_column)
    return _convert_columns(table.drop(columns=name_column)).set_axis(table[name_column].tolist())


def build_var(table: pd.DataFrame) -> pd.DataFrame:
    """Index a table of text by its gene symbols. If another column has IDs, it becomes "gene_ids" as in scanpy."""
    table = drop_row_numbers(table)
    id_column = next((name for name in table.columns if _has_gene_ids(table[name])), table.columns[0])
    symbol_column = _find_symbol_column(table)
    symbols = table[symbol_column]
    names = symbols.mask(symbols.isin(MISSING_VALUES), table[id_column])
    var = _convert_columns(table.drop(columns=[id_column, symbol_column]))
    if (symbol_column != id_column or id_column == "gene_ids") and "gene_ids" not in var:
        var.insert(0, "gene_ids", table[id_column])
    return var.set_axis(names.tolist())


def drop_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Remove the row numbers that R and pandas write, unless they are the only column."""
    first_column = table.iloc[:, 0].tolist()
    for start in (0, 1):
        if table.shape[1] > 1 and first_column == [str(start + offset) for offset in range(len(table))]:
            return table.iloc[:, 1:]
    return table


def _has_gene_ids(column: pd.Series) -> bool:
    return bool(column.str.match(GENE_ID_PATTERN).all())


def _find_symbol_column(table: pd.DataFrame) -> str:
    for name in filter(SYMBOL_HEADER_PATTERN.fullmatch, table.columns):
        if _has_distinct_names(table[name]):
            return str(name)
    for name in table.columns[:2]:
        is_description = table[name].str.contains(" ").mean() > 1 / 2
        if _has_distinct_names(table[name]) and not is_description:
            return str(name)
    return str(table.columns[0])


def _has_distinct_names(column: pd.Series) -> bool:
    """Return False for gene IDs, numbers and categories such as chromosomes."""
    names = column[~column.isin(MISSING_VALUES)]
    is_category = 2 * names.nunique() < len(names)
    return not (is_category or _has_gene_ids(names) or names.str.fullmatch(r"[\d;]+").all())


def _convert_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Give each column of text a numeric or categorical type."""
    converted = pd.DataFrame(index=table.index)
    for name, column in table.items():
        values = column.mask(column.isin(MISSING_VALUES))
        try:
            converted[name] = pd.to_numeric(values)
        except ValueError:
            converted[name] = values.astype("category")
    return converted


def _score_gene_axis(names: Collection[str]) -> float:
    n_genes = sum(GENE_NAME_PATTERN.search(name) is not None for name in names)
    n_cells = sum(CELL_NAME_PATTERN.search(name) is not None for name in names)
    return (n_genes - n_cells) / max(len(names), 1)
