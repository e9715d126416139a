"""Read a delimited matrix of expression values. Only one row at a time is dense."""

import re
from array import array
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import FloatVector
from sctopoprop.io._axis_names import MISSING_VALUES, build_annotation_table, build_obs, build_var, score_orientation
from sctopoprop.io._compression import open_text
from sctopoprop.io._text_layout import CELL_HEADER_PATTERN, GENE_HEADER_PATTERN, TextLayout, detect_layout, split_lines

N_SAMPLE_LINES = 100
THOUSANDS_PATTERN = re.compile(r"-?[1-9]\d{0,2}[,.]\d{3}")
# The totals of a spreadsheet, and the counters that HTSeq and STAR list among the genes.
SUMMARY_PATTERN = r"(?i:(?:grand )?totals?)|__[a-zA-Z_]+|N_(?:unmapped|multimapping|noFeature|ambiguous)"


def read_text_matrix(path: Path) -> AnnData | None:
    """Read a matrix of genes by cells or cells by genes. Return None if the file is not a table of numbers."""
    with open_text(path) as file:
        layout = detect_layout(list(islice(file, N_SAMPLE_LINES)), path)
    if layout is None:
        return None
    matrix, row_table = _read_rows(path, layout)
    header_rows = [layout.header, *layout.annotation_rows]
    column_table = build_annotation_table(
        [[row[column] for row in header_rows] for column in layout.value_columns],
        ["", *(row[0] for row in layout.annotation_rows)],
    )
    if not layout.text_columns:
        if score_orientation([], column_table.iloc[:, 0]) > 0:
            raise InputError(f"{path} has a column per cell, but no column of gene names.")
        adata = AnnData(matrix, var=build_var(column_table))
    elif _are_rows_genes(row_table, column_table, path):
        logger.info("Read the rows of %s as genes and its columns as cells.", path)
        adata = AnnData(matrix.T.tocsr(), obs=build_obs(column_table), var=build_var(row_table))
    else:
        logger.info("Read the rows of %s as cells and its columns as genes.", path)
        adata = AnnData(matrix, obs=build_obs(row_table), var=build_var(column_table))
    return _drop_summaries(adata)


class ValueParser:
    """Convert fields to numbers, and record the notations whose meaning depends on the whole file."""

    def __init__(self, path: Path, separator: str) -> None:
        self.path = path
        self.is_point_ambiguous = separator == ";"  # the locales of this separator group thousands with a point
        self.n_missing = 0
        self.first_examples: dict[str, str] = {}  # by notation

    def parse_row(self, fields: np.ndarray, line_number: int) -> FloatVector:
        """Return the values of an object array of text, with 0 for a missing value."""
        if "point" not in self.first_examples and "." in "".join(fields):
            for field in fields:
                if "." in field:
                    is_ambiguous = self.is_point_ambiguous and THOUSANDS_PATTERN.fullmatch(field)
                    self._record_notation("ambiguous point" if is_ambiguous else "point", field, line_number)
        try:
            values = fields.astype(np.float32)
        except ValueError:
            values = np.array([self._parse_field(field.strip(), line_number) for field in fields], dtype=np.float32)
        is_missing = np.isnan(values)
        if is_missing.any():
            self.n_missing += int(is_missing.sum())
            self._record_notation("missing", fields[is_missing][0], line_number)
            values[is_missing] = 0
        return values

    def check_notation(self) -> None:
        """Reject ambiguous decimal separators, and report missing values."""
        examples = self.first_examples
        comma_example = examples.get("comma") or examples.get("ambiguous comma")
        point_example = examples.get("point") or examples.get("ambiguous point")
        if comma_example and point_example:
            raise InputError(
                f"{self.path} has numbers with a comma ({comma_example}) and with a point ({point_example}). "
                "Save it with one decimal separator and no thousands separator."
            )
        for symbol in ("comma", "point"):
            if f"ambiguous {symbol}" in examples and symbol not in examples:
                raise InputError(
                    f"In {self.path}, the {symbol} of {examples[f'ambiguous {symbol}']} can be a decimal or a "
                    "thousands separator. Save it tab-separated, with a decimal point and no thousands separator."
                )
        if self.n_missing:
            emit_warning(f"{self.n_missing} missing values of {self.path} were read as 0, first {examples['missing']}.")

    def _parse_field(self, field: str, line_number: int) -> float:
        if field in MISSING_VALUES:
            return np.nan
        if "," in field:
            self._record_notation(
                "ambiguous comma" if THOUSANDS_PATTERN.fullmatch(field) else "comma", field, line_number
            )
        try:
            return float(field.replace(",", "."))
        except ValueError:
            raise InputError(f"{self.path}, line {line_number}: expected a number, got {field!r}.") from None

    def _record_notation(self, notation: str, field: str, line_number: int) -> None:
        if notation not in self.first_examples:
            self.first_examples[notation] = f"{field!r} in line {line_number}"


def _read_rows(path: Path, layout: TextLayout) -> tuple[sparse.csr_matrix, pd.DataFrame]:
    """Return the values and the text columns of the rows below the header."""
    width = len(layout.header)
    value_columns = np.array(layout.value_columns)
    parser = ValueParser(path, layout.separator)
    data = array("f")
    indices = array("i")
    indptr = array("q", [0])
    text_rows = []
    with open_text(path) as file:
        reader = split_lines(file, layout.separator)
        for row in islice(reader, layout.n_header_rows, None):
            if not any(map(str.strip, row)) or (row[0].startswith(("#", "!")) and len(row) != width):
                continue
            if len(row) < width or any(map(str.strip, row[width:])):
                raise InputError(
                    f"{path}, line {reader.line_num}: expected {width} fields as in the header, got {len(row)}."
                )
            fields = np.array(row, dtype=object)[value_columns]
            candidate_columns = np.flatnonzero(fields != "0")  # most fields, which then need no conversion
            values = parser.parse_row(fields[candidate_columns], reader.line_num)
            is_nonzero = values != 0
            data.frombytes(values[is_nonzero].tobytes())
            indices.frombytes(candidate_columns[is_nonzero].astype(np.intc).tobytes())
            indptr.append(len(data))
            text_rows.append([row[column] for column in layout.text_columns])
    parser.check_notation()
    shape = (len(text_rows), len(value_columns))
    matrix = sparse.csr_matrix((np.asarray(data), np.asarray(indices), np.asarray(indptr)), shape=shape)
    return matrix, build_annotation_table(text_rows, [layout.header[column] for column in layout.text_columns])


def _are_rows_genes(row_table: pd.DataFrame, column_table: pd.DataFrame, path: Path) -> bool:
    row_names = build_obs(row_table).index
    column_names = column_table.iloc[:, 0]
    score = score_orientation(row_names, column_names)
    if score != 0:
        return score > 0
    # The names come first, because the first header field can also describe the header row.
    for name in row_table.columns:
        if GENE_HEADER_PATTERN.fullmatch(name):
            return True
        if CELL_HEADER_PATTERN.fullmatch(name):
            return False
    emit_warning(
        f"The orientation of {path} is ambiguous. Its rows ({format_examples(row_names, 2)}) were read as genes and "
        f"its columns ({format_examples(column_names, 2)}) as cells. Set the first header field to 'gene' or 'cell' "
        "to state what the rows are."
    )
    return True


def _drop_summaries(adata: AnnData) -> AnnData:
    is_summary_cell = adata.obs_names.str.fullmatch(SUMMARY_PATTERN)
    is_summary_gene = adata.var_names.str.fullmatch(SUMMARY_PATTERN)
    names = [*adata.obs_names[is_summary_cell], *adata.var_names[is_summary_gene]]
    if not names:
        return adata
    logger.info("Skipped the summary rows or columns %s.", format_examples(names))
    return adata[~is_summary_cell, ~is_summary_gene].copy()
