"""Read the marker genes of cell types."""

from collections.abc import Collection

import pandas as pd

from sctopoprop._domain.marker_table import TableOptions, parse_marker_table
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FilePath
from sctopoprop.io._marker_documents import read_marker_document
from sctopoprop.io._marker_tables import read_marker_tables

DATE_PATTERN = r"\d{4}-\d\d-\d\d.*|\d\d?-(?:Mar|Sep|Oct|Dec)(?:-\d+)?"


def read_markers(
    path: FilePath,
    *,
    species: str | None = None,
    tissue: str | Collection[str] | None = None,
    sheet: str | None = None,
    layout: str | None = None,
    type_column: str | None = None,
    gene_column: str | None = None,
    weight_column: str | None = None,
) -> pd.DataFrame:
    """Read marker genes.

    Parameters
    ----------
    path
        A table, a workbook, or a GMT, Garnett, JSON or YAML file. From a differential expression table, the top
        significant genes of each cell type are read. :doc:`/files` lists the layouts.
    species
        Keep only the rows of this species, such as `"human"` or `"Mm"`.
    tissue
        Keep only the rows of this tissue or organ, or of any of several.
    sheet
        The worksheet to read. By default, all if there is one per cell type, or else the first with markers.
    layout
        Where the cell types of a table are: in one column beside the genes (`"long"`), in the header (`"columns"`),
        at the start of each row (`"rows"`), or in the sheet names (`"sheets"`). By default, it is detected.
    type_column
        The column of cell types. Without a header, the columns are `"1"`, `"2"` and so on.
    gene_column
        The column of genes.
    weight_column
        The column of weights, or of signs such as `positive` and `negative`. In a differential expression table, the
        column of effect sizes.

    Returns
    -------
    A DataFrame with the columns `type`, `gene` and `weight`. The weight of a negative marker is negative. It also has
    the columns `parent` (the coarser cell type) and `term_id` (a Cell Ontology ID) if the file has them.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import sctopoprop as stp
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "markers.json")
    ...     _ = path.write_text('{"T": ["CD3D"], "B": {"CD19": 2, "CD3D": -1}}')
    ...     stp.io.read_markers(path)
      type  gene  weight
    0    T  CD3D     1.0
    1    B  CD19     2.0
    2    B  CD3D    -1.0
    """
    options = TableOptions(layout, type_column, gene_column, weight_column)
    markers = read_marker_document(path) if sheet is None else None
    if markers is None:
        markers = read_marker_tables(path, sheet, options)
    try:
        table = parse_marker_table(markers, species=species, tissue=tissue, options=options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    dates = table.loc[table["gene"].str.fullmatch(DATE_PATTERN), "gene"]
    if len(dates):
        emit_warning(
            f"{path} has dates as gene names: {format_examples(dates)}. Spreadsheets convert names such as SEPT2."
        )
    return table
