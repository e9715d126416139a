"""Convert matrices, and tables that have one or several columns per cell type, to records."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from sctopoprop._domain.marker_table import headers
from sctopoprop._domain.marker_table.columns import Columns, TableOptions, exclude_columns, get_header, is_text
from sctopoprop._domain.marker_table.gene_lists import compute_gene_fraction, has_genes
from sctopoprop._domain.marker_table.long_tables import get_attributes, parse_weights
from sctopoprop._domain.marker_table.values import MATRIX_WORDS, get_text, is_numeric, sample_values
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples

MIN_WIDE_TYPES = 2
MIN_GENE_FRACTION_DIFFERENCE = 0.5  # between the two axes of a table
MAX_GENE_LIST_LENGTH = 100  # if every type has the same genes, a longer list is a ranking or a measurement
WORD_SEPARATOR_PATTERN = re.compile(r"[\s_.:-]+")
# scanpy's tutorials abbreviate the keys of `rank_genes_groups` to their first letter.
ABBREVIATED_HEADERS = {"n": "names", "s": "scores", "l": "logfoldchanges", "p": "pvals"}


def group_columns_by_type(columns: Columns) -> dict[str, Columns]:
    """Split headers such as "Cluster 1 Log2 fold change", and rename each column to the part after the type."""
    abbreviations = ABBREVIATED_HEADERS if any(str(column.name).endswith("_n") for column in columns) else {}
    groups = defaultdict(list)
    for column in columns:
        header = get_header(column)
        if _is_field_header(header) or headers.is_gene_header(header) or headers.is_annotation_header(header):
            continue
        if split := _split_header(str(column.name).strip(), abbreviations):
            cell_type, field = split
            groups[cell_type].append(column.rename(field.strip(" _.")))
        elif header and is_text(column) and not has_genes(column):  # the cell types of a long table
            return {}
    return groups


def is_matrix(columns: Columns) -> bool:
    """Return whether a table has one axis of names, and numbers or signs below all its other headers."""
    if any(_is_statistic_header(get_header(column)) for column in columns):
        return False
    _, value_columns = _split_matrix(columns)
    return len(value_columns) >= MIN_WIDE_TYPES and not any(map(is_text, value_columns))


def convert_matrix(columns: Columns, options: TableOptions, names: pd.Series | None) -> pd.DataFrame:
    """Return a record for each non-zero entry. `names` is the column of row names, if its header is known."""
    name_columns, value_columns = _split_matrix(columns, names)
    row_names = name_columns[0]
    column_names = pd.Series([column.name for column in value_columns], dtype=object)
    # Without a "+", a "-" marks an empty field.
    has_plus = any(text.startswith("+") for column in value_columns for text in sample_values(column))
    words = MATRIX_WORDS if has_plus else MATRIX_WORDS | {"-": 0.0}
    weights = np.column_stack([parse_weights(column, words).fillna(0.0) for column in value_columns])
    has_type_rows = _select_matrix_layout(row_names, column_names, options) == "rows"
    type_by_gene_weights = weights if has_type_rows else weights.T
    if type_by_gene_weights.shape[1] > MAX_GENE_LIST_LENGTH and 2 * np.count_nonzero(weights > 0) > weights.size:
        emit_warning(
            "Most entries of the marker matrix are positive, and each is used as a marker's weight. If they are mean "
            "expression values, use a differential expression table instead."
        )

    type_indices, gene_indices = np.nonzero(type_by_gene_weights)
    row_indices = type_indices if has_type_rows else gene_indices
    cell_types = row_names if has_type_rows else column_names
    genes = get_text(column_names if has_type_rows else row_names)
    records = pd.DataFrame(get_attributes(name_columns[1:]), index=row_names.index).iloc[row_indices]
    return records.reset_index(drop=True).assign(
        type=cell_types.to_numpy()[type_indices],
        gene=genes.to_numpy()[gene_indices],
        weight=type_by_gene_weights[type_indices, gene_indices],
    )


def convert_gene_columns(columns: Columns) -> pd.DataFrame:
    """Return the records of a table whose headers are cell types, above their genes."""
    parts = [pd.DataFrame({"type": column.name, "gene": get_text(column), "weight": 1.0}) for column in columns]
    records = pd.concat(parts)
    n_rows = len(columns[0])
    # `rank_genes_groups` lists every gene for every type, from the most upregulated to the most downregulated.
    if len(columns) > 1 and MAX_GENE_LIST_LENGTH < n_rows == records["gene"].nunique():
        records["score"] = n_rows / 2 - records.index
    return records.reset_index(drop=True)


def compare_axes(row_names: list[str], column_names: list[str]) -> str | None:
    """Return the layout "rows" if only the column names are genes, "columns" if only the row names are, or None."""
    difference = compute_gene_fraction(column_names) - compute_gene_fraction(row_names)
    if abs(difference) < MIN_GENE_FRACTION_DIFFERENCE:
        return None
    return "rows" if difference > 0 else "columns"


def build_layout_error(row_names: list[str], column_names: list[str]) -> InputError:
    return InputError(
        "Cannot detect the cell types of the marker table. Give it a header such as 'cell_type,gene', or set "
        f"layout='columns' if they are {format_examples(column_names)}, layout='rows' if they are "
        f"{format_examples(row_names)}, or else `type_column` and `gene_column`."
    )


def _is_statistic_header(header: str) -> bool:
    patterns = (headers.WEIGHT_PATTERN, headers.SIGN_PATTERN, *headers.STATISTIC_PATTERNS.values())
    return any(pattern.fullmatch(header) for pattern in patterns)


def _is_field_header(header: str) -> bool:
    return header in headers.GENE_HEADERS or _is_statistic_header(header)


def _split_header(name: str, abbreviations: dict[str, str]) -> tuple[str, str] | None:
    """Return the type and the longest field name that ends, or else starts, a header."""
    separators = list(WORD_SEPARATOR_PATTERN.finditer(name))
    splits = [(name[: match.start()], name[match.start() :]) for match in separators]
    # "CD14- names" keeps the sign of its type.
    splits = [(left + right[0], right[1:]) if re.match(r"-[\s_]", right) else (left, right) for left, right in splits]
    splits += [(name[match.end() :], name[: match.start()]) for match in reversed(separators)]
    for cell_type, field in splits:
        field = abbreviations.get(field.removeprefix("_"), field)
        if cell_type and _is_field_header(headers.normalize_column_name(field)):
            return cell_type, field
    return None


def _split_matrix(columns: Columns, names: pd.Series | None = None) -> tuple[Columns, Columns]:
    """Return the columns that describe the rows, with their names first, and the columns of values."""
    name_headers = (*headers.GENE_HEADERS, *headers.TYPE_HEADERS, "")
    name_columns = [
        column
        for column in columns
        if get_header(column) in name_headers or headers.is_annotation_header(get_header(column))
    ]
    if is_text(columns[0]) or not any(map(is_text, name_columns)):
        name_columns = [columns[0], *exclude_columns(name_columns, columns[0])]
    if names is not None:
        name_columns = [names, *exclude_columns(name_columns, names)]
    return name_columns, exclude_columns(columns, *name_columns)


def _select_matrix_layout(row_names: pd.Series, column_names: pd.Series, options: TableOptions) -> str:
    if options.layout is not None:
        return options.layout
    if options.type_column is not None or options.gene_column is not None:
        return "columns" if options.type_column is None else "rows"
    axes = (sample_values(row_names), sample_values(column_names))
    # The header in the corner can describe either axis, so the names have precedence.
    if layout := compare_axes(*axes):
        return layout
    if get_header(row_names) in headers.GENE_HEADERS:
        return "columns"
    if get_header(row_names) in headers.TYPE_HEADERS or (row_names.is_unique and is_numeric(row_names)):
        return "rows"
    raise build_layout_error(*axes)
