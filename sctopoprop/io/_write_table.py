"""Writes a table for a spreadsheet program."""

from collections.abc import Iterable
from itertools import chain

import pandas as pd

from sctopoprop._utils.typing import FilePath
from sctopoprop.io._compression import get_suffix
from sctopoprop.io._csv_escaping import escape_csv_field
from sctopoprop.io._raw_table import write_rows


def write_table(table: pd.DataFrame, path: FilePath) -> None:
    """Write the columns without the index. A missing value is an empty field."""
    write_escaped_rows(chain([table.columns], table.astype(object).where(table.notna(), "").to_numpy()), path)


def write_escaped_rows(rows: Iterable[Iterable[object]], path: FilePath) -> None:
    """The separator is a tab for the suffix `.tsv`, and otherwise a comma."""
    write_rows(path, (map(escape_csv_field, row) for row in rows), "\t" if get_suffix(path) == ".tsv" else ",")
