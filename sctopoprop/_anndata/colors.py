"""The colors of cell types, as scanpy stores them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column, to_memory
from sctopoprop._anndata.keys import get_colors_key
from sctopoprop._domain.label_table import get_type_indices


def read_colors(adata: AnnData, columns: Iterable[object]) -> dict[Any, Any]:
    """Return the color of each category of the given obs columns or Series. A later column takes precedence."""
    colors: dict[Any, Any] = {}
    for column in columns:
        name = column.name if isinstance(column, pd.Series) else column
        if isinstance(name, str) and name in adata.obs.columns and get_colors_key(name) in adata.uns:
            categories = pd.Categorical(read_column(adata.obs, name)).categories
            colors |= dict(zip(categories, to_memory(adata.uns[get_colors_key(name)]), strict=False))
    return colors


def select_colors(colors: Mapping[Any, Any], cell_types: pd.Index) -> list[Any]:
    """Return the color of each type, in any spelling, or None."""
    values = list(colors.values())
    return [values[index] if index >= 0 else None for index in get_type_indices(cell_types, colors)]
