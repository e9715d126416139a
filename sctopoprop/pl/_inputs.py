"""Reads what the plots draw, other than the annotation itself. Nothing here writes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_coordinates, read_edge_weights, read_groups, to_memory
from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.labels import read_cell_labels
from sctopoprop._anndata.maps import LAYOUT_NAMES, get_map_name, list_layout_keys
from sctopoprop._anndata.results_reader import (
    StoredAnnotation,
    create_concatenation_error,
    prepend_categories,
)
from sctopoprop._backend.context import create_context
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.gene_catalog import GeneCatalog
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._domain.modality import Modality
from sctopoprop._domain.result import CellStatus
from sctopoprop._pipeline.group_sample import load_log_expression
from sctopoprop._session.umap import restore_pipeline
from sctopoprop._utils.arrays import compute_squared_norms, to_dense
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

NEIGHBORHOOD_SIZE = 16  # without a graph
MAX_SQUARED_EIGENVECTOR_NORM = 1.001


def get_plot_coordinates(adata: AnnData, key: str, basis: str | None) -> tuple[FloatMatrix, str]:
    """Return two coordinates per cell and their name: of `basis`, else of a stored layout, else of a new UMAP."""
    if basis is None:
        basis = next(iter(list_layout_keys(adata, key)), None)
    if basis is not None:
        name = f"X_{basis}" if f"X_{basis}" in adata.obsm and basis not in adata.obsm else basis
        coordinates = read_coordinates(adata, name)[:, :2]
        return np.pad(coordinates, ((0, 0), (0, 2 - coordinates.shape[1]))), get_map_name(name)
    if adata.n_obs == 1:  # a query of one cell has no graph
        return np.zeros((1, 2)), LAYOUT_NAMES["umap"]
    pipeline = restore_pipeline(adata, key)
    with pipeline.context:
        return pipeline.get_umap(), LAYOUT_NAMES["umap"]


def read_transition_matrix(adata: AnnData, key: str) -> CSRMatrix:
    name = ResultKeys(key).transitions
    if name not in adata.obsp:
        raise InputError(f"There are no transitions under {key!r}. Run `tl.transitions` first.")
    return read_edge_weights(adata, name)


def read_eigenpairs(adata: AnnData, key: str) -> tuple[FloatMatrix, FloatVector]:
    """Return the eigenvectors and eigenvalues that `tl.spectral_modes` or a method stored."""
    keys = ResultKeys(key)
    if keys.eigenvectors in adata.obsm:
        vectors = read_coordinates(adata, keys.eigenvectors)
        if not (compute_squared_norms(vectors.T.astype(float)) < MAX_SQUARED_EIGENVECTOR_NORM).all():
            raise create_concatenation_error(f"obsm[{keys.eigenvectors!r}]", "`tl.spectral_modes`")
        for metadata in (
            get_run_metadata(adata, keys.eigenpairs_metadata),
            get_run_metadata(adata, key).get("chosen", {}),
        ):
            if len(metadata.get("eigenvalues", ())) == vectors.shape[1]:
                return vectors, np.asarray(metadata["eigenvalues"])
    raise InputError(f"There are no modes under {key!r}. Run `tl.spectral_modes` first.")


def read_persistence(adata: AnnData, key: str) -> Mapping[str, Any]:
    keys = ResultKeys(key)
    metadata = get_run_metadata(adata, keys.persistence_metadata)
    if not metadata:
        raise InputError(f"There is no persistence diagram under {key!r}. Run `tl.persistence` first.")
    if keys.density_cluster in adata.obs.columns and read_groups(adata, keys.density_cluster).notna().sum() > len(
        metadata["h0"]
    ):
        raise create_concatenation_error(f"obs[{keys.density_cluster!r}]", "`tl.persistence`")
    return metadata


def get_neighborhoods(adata: AnnData, key: str, cell_indices: IndexArray, coordinates: FloatMatrix) -> list[IndexArray]:
    """Return each cell with its neighbors: in a stored graph if there is one, and otherwise in `coordinates`."""
    for name in (ResultKeys(key).connectivities, "connectivities"):
        if name in adata.obsp:
            graph = CSRMatrix(to_memory(adata.obsp[name]))
            return [np.union1d([cell], graph[[cell]].indices) for cell in cell_indices]
    return [
        np.argsort(compute_squared_norms(coordinates - coordinates[cell]))[:NEIGHBORHOOD_SIZE] for cell in cell_indices
    ]


def read_gene_values(expression: Modality, groups: list[IndexArray], genes: list[str]) -> list[pd.DataFrame]:
    """Return, for each group, the log expression of those of `genes` that the data have, by their readable names."""
    cell_indices = np.unique(np.concatenate(groups))
    with create_context() as context:
        values = load_log_expression(expression, cell_indices, context)
    names = GeneCatalog(expression).readable_names
    column_by_name = {name: column for column, name in enumerate(names)}
    columns = [column_by_name[gene] for gene in genes if gene in column_by_name]
    table = pd.DataFrame(to_dense(values[:, columns]), index=cell_indices, columns=names[columns])
    return [table.loc[group] for group in groups]


def read_test_labels(stored: StoredAnnotation, truth: LabelsLike) -> tuple[IndexArray, pd.Categorical]:
    """Return the cells that have a true type and were not given their label, and that type."""
    true_types = read_cell_labels(stored.adata, truth, UNLABELLED)
    test_indices = np.flatnonzero((true_types.codes >= 0) & ~stored.get_status_mask(CellStatus.GIVEN))
    if not len(test_indices):
        raise InputError("`truth` has a type only for cells that were given their label.")
    true_types = stored.resolve_labels(true_types[test_indices].remove_unused_categories())
    return test_indices, prepend_categories(true_types, stored.labels.categories)
