"""Reads the input labels, in any of their forms."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_column, read_groups
from sctopoprop._anndata.marker_seeds import is_seeds_key
from sctopoprop._domain.cell_types import parse_cell_types
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellSubset
from sctopoprop._domain.hierarchy import Parents, TypeHierarchy
from sctopoprop._domain.label_table import (
    LabelsLike,
    LabelTable,
    expand_cluster_labels,
    match_cell_labels,
    merge_labels,
)
from sctopoprop._utils.exceptions import InputError


def read_labels(
    adata: AnnData,
    labels: LabelsLike,
    config: AnnotationConfig,
    unlabelled: Collection[object],
    parents: Parents | None,
    sort_cells: Callable[[], CellSubset],
) -> LabelTable:
    """Return the input labels. Those of clusters, from `seed_from_markers` and in `seeds_key` are weak."""
    data = config.data
    if data.groupby:
        _check_label_type(labels)
        clusters = read_groups(adata, data.groupby)
        if isinstance(labels, str):
            labels = read_column(adata.obs, labels).set_axis(clusters)[clusters.codes >= 0]
        cell_types = expand_cluster_labels(labels, clusters, sort_cells(), unlabelled, config.seed)
    else:
        cell_types = read_cell_labels(adata, labels, unlabelled)
    is_from_markers = is_seeds_key(adata, labels)
    is_manual = np.zeros(adata.n_obs, bool) if data.groupby or is_from_markers else cell_types.codes >= 0
    if data.seeds_key:
        cell_types = merge_labels(cell_types, read_cell_labels(adata, data.seeds_key, unlabelled))
    return LabelTable(cell_types, is_manual, TypeHierarchy.from_parents(parents))


def read_cell_labels(adata: AnnData, labels: LabelsLike, unlabelled: Collection[object]) -> pd.Categorical:
    """Return the type of each cell, from an obs column or by cell name."""
    _check_label_type(labels)
    if isinstance(labels, str):
        return parse_cell_types(read_column(adata.obs, labels), unlabelled)
    return match_cell_labels(labels, adata.obs_names, unlabelled)


def _check_label_type(labels: object) -> None:
    if not isinstance(labels, str | Mapping | pd.Series):
        raise InputError(
            "`labels` must be the name of an obs column, or a mapping or Series from cell name to type, "
            f"got a {type(labels).__name__}."
        )
