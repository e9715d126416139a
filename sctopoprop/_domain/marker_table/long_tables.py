"""Convert a table that has a column of cell types and columns of genes to records."""

import numpy as np
import pandas as pd

from sctopoprop._domain.marker_table import headers
from sctopoprop._domain.marker_table.columns import (
    Columns,
    TableOptions,
    exclude_columns,
    filter_by_headers,
    format_headers,
    get_header,
    get_named_column,
)
from sctopoprop._domain.marker_table.values import (
    BOOLEAN_WORDS,
    LEVEL_WORDS,
    MATRIX_WORDS,
    SIGN_WORDS,
    get_text,
    has_signs,
    is_numeric,
    parse_distinct_values,
    parse_numbers,
    sample_values,
)
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import logger

DIRECTED_STATISTICS = {"log_fold_change", "fold_change", "score", "auc"}


def convert_long_table(
    columns: Columns, cell_types: pd.Series, gene_columns: Columns, options: TableOptions
) -> pd.DataFrame:
    """Return a record for each row and gene column."""
    other_columns = exclude_columns(columns, cell_types, *gene_columns)
    records = pd.DataFrame({"type": _fill_merged_cells(cell_types), **get_attributes(other_columns)})
    records = records.assign(**_parse_weights_and_statistics(other_columns, records.index, options))
    parts = []
    for column in gene_columns:
        is_negative = headers.get_list_sign(get_header(column)) < 0
        weights = -records["weight"].abs() if is_negative else records["weight"]
        parts.append(records.assign(gene=get_text(column), weight=weights))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)


def get_attributes(columns: Columns) -> dict[str, pd.Series]:
    """Return the columns that `ATTRIBUTE_HEADERS` lists, by attribute name."""
    attributes = {}
    for name, expected_headers in headers.ATTRIBUTE_HEADERS.items():
        if matches := filter_by_headers(columns, expected_headers):
            attributes[name] = matches[0]
    return attributes


def parse_weights(column: pd.Series, words: dict[str, float] = SIGN_WORDS) -> pd.Series:
    weights = parse_numbers(column, words)
    if np.isinf(weights).any():
        raise InputError(f"The marker column {column.name!r} must be finite.")
    return weights


def _fill_merged_cells(cell_types: pd.Series) -> pd.Series:
    """Repeat each type down its rows, if types are named only once and most are followed by a blank."""
    is_blank = get_text(cell_types) == ""
    names = cell_types[~is_blank]
    n_blocks = (~is_blank & is_blank.shift(-1, fill_value=False)).sum()
    if not names.is_unique or 2 * n_blocks < len(names) or not n_blocks:
        return cell_types.mask(is_blank)
    logger.info("A blank field in the marker column %r is read as the cell type above it.", cell_types.name)
    return cell_types.mask(is_blank).ffill()


def _parse_weights_and_statistics(columns: Columns, index: pd.Index, options: TableOptions) -> dict[str, pd.Series]:
    """Return `weight` and the test statistics. A column with the header "weight" overrides the latter."""
    if options.weight_column is not None:
        selected = get_named_column(columns, options.weight_column, "weight_column")
        weights = parse_weights(selected, MATRIX_WORDS).fillna(1.0)
        statistics = _parse_statistics(exclude_columns(columns, selected))
        if statistics and is_numeric(selected):
            statistics["log_fold_change"] = weights
        return {"weight": weights, **statistics}

    weight_columns = [column for column in columns if headers.WEIGHT_PATTERN.fullmatch(get_header(column))]
    statistics = {} if weight_columns else _parse_statistics(columns)
    weights = parse_weights(weight_columns[0]).fillna(1.0) if weight_columns else pd.Series(1.0, index)
    other_columns = exclude_columns(columns, *weight_columns)
    other_columns = [column for column in other_columns if not headers.get_statistic_name(get_header(column))]
    signs = _find_signs(other_columns)
    if signs is not None:
        weights = weights.mask(signs < 0, -weights.abs()).mask(signs == 0, 0.0)
    elif not weight_columns and DIRECTED_STATISTICS.isdisjoint(statistics):
        _check_unused_numbers(other_columns)
    return {"weight": weights, **statistics}


def _parse_statistics(columns: Columns) -> dict[str, pd.Series]:
    """Return the first column of each statistic that has numbers. A "score" can also be a word."""
    statistics = {}
    for column in columns:
        name = headers.get_statistic_name(get_header(column))
        if name is not None and name not in statistics and parse_distinct_values(column, {}) - {None}:
            statistics[name] = parse_numbers(column)
    return statistics


def _find_signs(columns: Columns) -> pd.Series | None:
    """Return the values of the sign column, which is found by its header or else by its values, or None."""
    for column in columns:
        header = get_header(column)
        if headers.SIGN_PATTERN.fullmatch(header) and sample_values(column):
            return parse_weights(column, SIGN_WORDS | LEVEL_WORDS)
        flag_sign = headers.get_list_sign(header.removeprefix("is"))
        if flag_sign and parse_distinct_values(column, BOOLEAN_WORDS) <= {0, 1}:
            signs = flag_sign * (2 * parse_numbers(column, BOOLEAN_WORDS) - 1)
            if (signs < 0).any():
                return signs
        is_level = headers.EXPRESSION_LEVEL_PATTERN.fullmatch(header) and not is_numeric(column)
        if is_level and {-1} <= parse_distinct_values(column, SIGN_WORDS | LEVEL_WORDS) <= {-1, 0, 1}:
            return parse_numbers(column, SIGN_WORDS | LEVEL_WORDS)

    candidates = [column for column in columns if get_header(column) != "strand" and has_signs(column)]
    if len(candidates) > 1:
        raise InputError(
            f"The marker table has several candidate sign columns: {format_headers(candidates)}. "
            "Select one with `weight_column`, or give it the header 'sign'."
        )
    if not candidates:
        return None
    logger.info("Reading the signs from the marker column %r.", candidates[0].name)
    return parse_numbers(candidates[0], SIGN_WORDS)


def _check_unused_numbers(columns: Columns) -> None:
    signed_columns = [
        column
        for column in columns
        if is_numeric(column) and any(number is not None and number < 0 for number in parse_distinct_values(column, {}))
    ]
    if signed_columns:
        emit_warning(
            f"All markers are read as positive, although the columns {format_headers(signed_columns)} have negative "
            "numbers. To use their signs, select one with `weight_column`, or give it the header 'weight'."
        )
