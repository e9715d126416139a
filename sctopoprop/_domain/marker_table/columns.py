"""Select the type column and the gene columns of a marker table, by option, by header or by their values."""

import re
import string
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctopoprop._domain.marker_table import headers
from sctopoprop._domain.marker_table.gene_lists import has_genes
from sctopoprop._domain.marker_table.values import MATRIX_WORDS, get_text, has_signs, is_numeric, sample_values
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.validation import check_choice

# Headers can be blank or repeated, so a table is a list of columns, which are compared by identity.
type Columns = list[pd.Series]

LAYOUTS = ("long", "columns", "rows", "sheets")
MAX_LISTED_CHOICES = 40
BLANK_HEADER_PATTERN = re.compile(r"Unnamed: \d+|\.\.\.\d+")  # as pandas and readr name it
BIOTYPES = {"protein_coding", "protein-coding", "protein-coding gene", "Gene Expression"}


@dataclass(frozen=True)
class TableOptions:
    """The user's description of a table. What is None is detected."""

    layout: str | None = None
    type_column: str | None = None
    gene_column: str | None = None
    weight_column: str | None = None

    def __post_init__(self) -> None:
        if self.layout is not None:
            check_choice("layout", self.layout, LAYOUTS)

    @property
    def column_names(self) -> list[str]:
        return [str(name) for name in (self.type_column, self.gene_column, self.weight_column) if name is not None]


def get_header(column: pd.Series) -> str:
    return headers.normalize_header(column.name)


def list_columns(table: pd.DataFrame) -> Columns:
    """Return the index, unless it is a row count, and the columns. Lists become comma-separated text."""
    is_row_count = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    index_columns = (
        [] if is_row_count else [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    )
    columns = []
    for values in (*index_columns, *(values for _, values in table.items())):
        name = " ".join(map(str, values.name)) if isinstance(values.name, tuple) else values.name
        if name is None or BLANK_HEADER_PATTERN.fullmatch(str(name)):
            name = ""
        column = pd.Series(values.array, name=name)
        columns.append(column.map(_join_list) if column.dtype == object else column)
    return columns


def exclude_columns(columns: Columns, *excluded: pd.Series | None) -> Columns:
    return [column for column in columns if not any(column is other for other in excluded)]


def format_headers(columns: Columns) -> str:
    return format_examples((column.name for column in columns), MAX_LISTED_CHOICES)


def get_named_column(columns: Columns, name: str, parameter: str) -> pd.Series:
    """Return the column that the option `parameter` names."""
    matches = [column for column in columns if str(column.name) == str(name)]
    matches = matches or [column for column in columns if get_header(column) == headers.normalize_header(name)]
    if len(matches) != 1:
        raise InputError(f"{parameter}={name!r} must match exactly one of the columns {format_headers(columns)}.")
    return matches[0]


def filter_by_headers(columns: Columns, expected_headers: tuple[str, ...]) -> Columns:
    """Return the columns that have one of `expected_headers`, in the order of the latter."""
    matches = [column for column in columns if get_header(column) in expected_headers]
    return sorted(matches, key=lambda column: expected_headers.index(get_header(column)))


def is_text(column: pd.Series) -> bool:
    """Return whether a column has values, and they are not numbers, signs or flags."""
    return bool(sample_values(column)) and not is_numeric(column, MATRIX_WORDS)


def find_gene_columns(columns: Columns, options: TableOptions) -> Columns:
    """Return the columns that an option or their header declares to be genes."""
    if options.gene_column is not None:
        return [get_named_column(columns, options.gene_column, "gene_column")]
    signed_lists = [column for column in columns if headers.get_list_sign(get_header(column)) and is_text(column)]
    numbered_lists = [column for column in columns if _is_numbered_gene_column(column)]
    # Of several identifiers of the same gene, one is used.
    identifiers = sorted(filter_by_headers(columns, headers.GENE_HEADERS), key=lambda column: not is_text(column))
    return [*identifiers[:1], *numbered_lists, *signed_lists]


def infer_gene_columns(columns: Columns) -> Columns:
    """Return the column whose values are genes, or several if their headers are blank or differ only in a number."""
    text_columns = [
        column for column in columns if is_text(column) and not headers.is_annotation_header(get_header(column))
    ]
    candidates = [column for column in text_columns if has_genes(column)] or text_columns
    stems = {_get_header_stem(column) for column in candidates} - {""}
    if len(stems) > 1 or not candidates:
        raise _build_selection_error(candidates, columns, "gene", "gene_column")
    siblings = [column for column in text_columns if _get_header_stem(column) in stems]
    return [*siblings, *exclude_columns(candidates, *siblings)]


def find_type_column(columns: Columns, options: TableOptions) -> pd.Series | None:
    """Return the column that an option or its header declares to be the cell type, or None."""
    if options.type_column is not None:
        return get_named_column(columns, options.type_column, "type_column")
    expected_headers: tuple[str, ...] = headers.SPECIFIC_TYPE_HEADERS
    if filter_by_headers(columns, (headers.DECOUPLER_GENE_HEADER,)):
        expected_headers += (headers.DECOUPLER_TYPE_HEADER,)
    if candidates := [column for column in filter_by_headers(columns, expected_headers) if sample_values(column)]:
        return candidates[0]

    generic_columns = filter_by_headers(columns, headers.GENERIC_TYPE_HEADERS)
    candidates = [column for column in generic_columns if sample_values(column) and not _describes_genes(column)]
    if not candidates:
        has_weights = any(headers.WEIGHT_PATTERN.fullmatch(get_header(column)) for column in columns)
        return generic_columns[0] if has_weights and len(generic_columns) == 1 else None
    # Names are preferred to cluster numbers, and both to a constant.
    selected, *others = sorted(candidates, key=lambda column: (column.nunique() == 1, is_numeric(column)))
    if not all(_are_nested(selected, other) for other in others):
        raise _build_selection_error(candidates, columns, "cell_type", "type_column")
    return selected


def infer_type_column(columns: Columns, gene_columns: Columns) -> pd.Series:
    """Return the only column that can be the cell type, in a table that has no usual header for it."""
    other_columns = [
        column
        for column in exclude_columns(columns, *gene_columns)
        if not (headers.is_gene_header(get_header(column)) or headers.is_annotation_header(get_header(column)))
    ]
    candidates = [
        column
        for column in other_columns
        if headers.CLUSTER_WORD_PATTERN.search(get_header(column)) or (is_text(column) and not _describes_genes(column))
    ]
    candidates = [column for column in candidates if has_type_word(column)] or candidates
    # Row names and second identifiers have a different gene in each row.
    candidates = [column for column in candidates if not (column.is_unique and has_genes(column))]
    if len(candidates) != 1:
        raise _build_selection_error(candidates, columns, "cell_type", "type_column")
    logger.info("Reading the cell types from the marker column %r.", candidates[0].name)
    return candidates[0]


def has_type_word(column: pd.Series) -> bool:
    return headers.TYPE_WORD_PATTERN.search(get_header(column)) is not None


def _get_header_stem(column: pd.Series) -> str:
    return get_header(column).rstrip(string.digits)


def _join_list(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list | tuple | set | np.ndarray | pd.Index) else value


def _is_numbered_gene_column(column: pd.Series) -> bool:
    """Return whether a header such as "gene1" names a gene list. Above numbers or "gene2", it is itself a gene."""
    if not (headers.NUMBERED_GENES_PATTERN.fullmatch(get_header(column)) and is_text(column)):
        return False
    return not headers.NUMBERED_GENES_PATTERN.fullmatch(headers.normalize_header(sample_values(column)[0]))


def _describes_genes(column: pd.Series) -> bool:
    return has_signs(column) or not BIOTYPES.isdisjoint(sample_values(column))


def _are_nested(first: pd.Series, second: pd.Series) -> bool:
    """Return whether the value in one column determines that in the other, as a cluster determines its label."""
    pairs = pd.DataFrame({"first": get_text(first), "second": get_text(second)}).drop_duplicates()
    return pairs["first"].is_unique or pairs["second"].is_unique


def _build_selection_error(candidates: Columns, columns: Columns, header: str, parameter: str) -> InputError:
    content = header.replace("_", " ")
    if candidates:
        cause = f"has several candidate {content} columns: {format_headers(candidates)}"
    else:
        cause = f"requires a {content} column, got the columns {format_headers(columns)}"
    return InputError(
        f"The marker table {cause}. Select one with `{parameter}`, or give it the header {header!r}. "
        "If the table has a column, a row or a sheet per cell type, set `layout`."
    )
