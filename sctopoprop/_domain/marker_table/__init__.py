"""Convert marker genes in the common layouts to a table of type, gene and weight.

Each layout is first converted to *records*: a DataFrame with the columns `type`, `gene` and `weight`, and those
attributes and test statistics of `headers.py` that the input has. The `gene` of a record can still be a list in text.
"""

from collections.abc import Collection

import pandas as pd

from sctopoprop._domain.marker_table.aggregation import aggregate_records
from sctopoprop._domain.marker_table.columns import TableOptions
from sctopoprop._domain.marker_table.differential_expression import select_top_genes
from sctopoprop._domain.marker_table.headers import normalize_column_name
from sctopoprop._domain.marker_table.mappings import convert_markers
from sctopoprop._domain.marker_table.row_filters import filter_records

__all__ = ["TableOptions", "normalize_column_name", "parse_marker_table"]


def parse_marker_table(
    markers: object,
    *,
    species: str | None = None,
    tissue: str | Collection[str] | None = None,
    options: TableOptions = TableOptions(),
) -> pd.DataFrame:
    """Return one row per cell type and gene, from a DataFrame, a mapping or a list of mappings.

    The weight of a negative marker is negative. The columns `parent` and `term_id` exist if the input has them.
    """
    records = filter_records(convert_markers(markers, options), species, tissue)
    return aggregate_records(select_top_genes(records))
