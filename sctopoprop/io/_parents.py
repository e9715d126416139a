"""Read a table of fine and coarse cell types."""

import pandas as pd

from sctopoprop._domain.marker_table import normalize_column_name
from sctopoprop._domain.marker_table.values import is_blank
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._column_detection import LABEL_HEADERS, is_comment_column, is_row_number_column
from sctopoprop.io._header_detection import read_table
from sctopoprop.io._raw_table import normalize_unicode

# Normalised headers of a parent table.
FINE_HEADERS = ("fine", "finetype", "finelabel", "child", "subtype", "subset", "level2")
COARSE_HEADERS = (
    "coarse",
    "coarsetype",
    "coarselabel",
    "parent",
    "parents",
    "parenttype",
    "broad",
    "lineage",
    "level1",
)
N_PARENT_COLUMNS = 2


def read_parents(path: FilePath, *, sheet: str | None = None) -> dict[str, str]:
    """Read a cell type hierarchy.

    Parameters
    ----------
    path
        A table of two columns, the fine and then the coarse cell type, with or without a header. A header such as
        `parent,child` can reverse the order.
    sheet
        The worksheet to read. By default, the first with a recognised header, or else the first with a table.

    Returns
    -------
    A mapping from fine to coarse cell type, for the `parents` parameter.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import sctopoprop as stp
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "parents.csv")
    ...     _ = path.write_text("fine,coarse\\nCD4 T,T\\nCD8 T,T")
    ...     stp.io.read_parents(path)
    {'CD4 T': 'T', 'CD8 T': 'T'}
    """
    table = read_table(path, {*FINE_HEADERS, *COARSE_HEADERS, *LABEL_HEADERS}, sheet)
    columns = [values for _, values in table.items()]
    if len(columns) > N_PARENT_COLUMNS:
        columns = [values for values in columns if not (is_comment_column(values) or is_row_number_column(values))]
    if len(columns) != N_PARENT_COLUMNS:
        raise InputError(f"{path} requires two columns, the fine and the coarse cell type, got {len(columns)}.")
    first_header, second_header = (normalize_column_name(values.name) for values in columns)
    if first_header in COARSE_HEADERS or second_header in FINE_HEADERS:
        columns.reverse()

    pairs = pd.concat(columns, axis="columns", keys=["fine", "coarse"]).map(normalize_unicode)
    pairs = pairs[~pairs.map(is_blank).any(axis="columns")].drop_duplicates()
    if pairs.empty:
        raise InputError(f"{path} has no row with both a fine and a coarse cell type.")
    repeated_types = pairs.loc[pairs["fine"].duplicated(), "fine"].unique()
    if len(repeated_types):
        raise InputError(
            f"{path} has more than one parent for {format_examples(repeated_types)}. "
            "The fine cell type is expected in the first column."
        )
    return dict(zip(pairs["fine"], pairs["coarse"], strict=True))
