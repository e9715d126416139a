"""Reads what does not depend on the labels: maps, obs columns and genes."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.colors import read_colors
from sctopoprop._anndata.elements import read_column, read_coordinates
from sctopoprop._anndata.maps import list_layout_keys, list_map_keys
from sctopoprop._backend.context import create_context
from sctopoprop._core.preprocessing.normalization import normalize_valid_chunk
from sctopoprop._domain.colors import fill_missing_colors, parse_hex_color
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.gene_catalog import GeneCatalog
from sctopoprop._domain.genes import find_marker_columns, match_genes
from sctopoprop._pipeline.group_genes import create_gene_catalog
from sctopoprop._utils.arrays import to_dense
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray, Matrix

MAX_CATEGORIES = 5000
MAX_INTEGER_CATEGORIES = 50  # a column with more distinct integers holds a quantity, not clusters


class DataView:
    """Thread-safe reads of the data. `columns` are the user's obs columns, without those that the app adds."""

    def __init__(self, adata: AnnData, columns: pd.Index, dataset: CellDataset, key: str, n_jobs: int | None) -> None:
        self.adata = adata
        self.map_keys = list_map_keys(adata, key)
        self.default_map_key = next(iter(list_layout_keys(adata, key)), "")
        self.catalog: GeneCatalog | None = create_gene_catalog(dataset)
        self._obs = adata.obs.filter(columns)
        self._n_jobs = n_jobs

    def list_columns(self) -> list[str]:
        return [name for name in self._obs.columns if isinstance(name, str)]

    def list_genes(self) -> list[str]:
        if self.catalog is None:
            return []
        return list(map(str, self.catalog.readable_names[self.catalog.expression.feature_mask]))

    def read_map(self, key: str) -> FloatMatrix:
        if key not in self.map_keys:
            raise InputError(f"obsm[{key!r}] is not a 2-D map.")
        return read_coordinates(self.adata, key)[:, :2]

    def read_column(self, name: str) -> dict[str, Any]:
        column = read_column(self._obs, name)
        is_numeric = pd.api.types.is_any_real_numeric_dtype(column)
        if is_numeric and not (pd.api.types.is_integer_dtype(column) and column.nunique() <= MAX_INTEGER_CATEGORIES):
            return {"values": column.to_numpy(np.float32, na_value=np.nan)}
        return encode_categories(pd.Categorical(column), read_colors(self.adata, [name]))

    def read_gene(self, name: str) -> dict[str, Any]:
        """Return the log-normalized values. The gene can have any name that a marker can have."""
        if self.catalog is None:
            raise InputError("The data have no expression values.")
        expression = self.catalog.expression
        columns = np.flatnonzero(expression.feature_mask)
        (index,) = match_genes(pd.Index([name]), pd.Index(self.catalog.readable_names[columns]))
        column = columns[index] if index >= 0 else find_marker_columns(pd.Index([name]), expression)[0]
        if column < 0:
            raise InputError(f"The data have no gene {name!r}.")
        job = (expression.normalization, expression.library_size_weights, np.array([column]))
        with create_context(self._n_jobs) as context:
            values = np.concatenate(expression.matrix.map_chunks(_read_gene_values, job, context, "Reading a gene"))
        return {"name": str(self.catalog.readable_names[column]), "values": values.astype(np.float32)}


def encode_categories(values: pd.Categorical, known_colors: dict[Any, Any]) -> dict[str, Any]:
    if len(values.categories) > MAX_CATEGORIES:
        raise InputError(f"The column has {len(values.categories):,} values, and the limit is {MAX_CATEGORIES:,}.")
    colors = fill_missing_colors([parse_hex_color(known_colors.get(name)) for name in values.categories])
    return {"codes": values.codes.astype(np.int16), "names": list(map(str, values.categories)), "colors": colors}


def _read_gene_values(job: tuple[Any, FloatVector, IndexArray], chunk: Matrix, _: slice) -> FloatVector:
    return to_dense(normalize_valid_chunk(*job, chunk))[:, 0]
