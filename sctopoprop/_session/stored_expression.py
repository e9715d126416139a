"""Describes the cell types and unknown populations of a stored annotation by their current expression values."""

import numpy as np
import pandas as pd

from sctopoprop._anndata.dataset_reader import read_dataset
from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.embeddings import COMPUTED, EmbeddingSource
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._backend.context import create_context
from sctopoprop._domain.config import create_config
from sctopoprop._domain.gene_catalog import GeneCatalog, GeneOptions
from sctopoprop._pipeline.group_genes import (
    GENE_SEPARATOR,
    create_gene_catalog,
    find_marker_genes,
    rank_group_markers,
    tabulate_genes,
)
from sctopoprop._pipeline.group_sample import Background, GroupSample, average_row_groups
from sctopoprop._utils.arrays import split_by_group
from sctopoprop._utils.exceptions import InputError


def list_type_markers(stored: StoredAnnotation) -> pd.Series:
    """Return the marker genes of each type that has cells, as text."""
    groups = _split_by_type(stored)
    assigned_cells = np.flatnonzero(stored.labels.codes >= 0)
    with create_context() as context:
        markers = find_marker_genes(_read_catalog(stored), list(groups), assigned_cells, stored.config.seed, context)
    return pd.Series(list(map(GENE_SEPARATOR.join, markers)), groups.index, name="genes")


def summarize_type_markers(stored: StoredAnnotation, n_genes: int, max_genes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the mean log expression and the positive fraction of the largest types' top markers, as types x genes."""
    catalog = _read_catalog(stored)
    if catalog is None:
        raise InputError("Marker genes require expression values: X is empty, and there is no counts layer or `.raw`.")
    groups = _split_by_type(stored)
    if len(groups) < 2:
        raise InputError(f"Marker genes require cells of two types, got {len(groups)}.")
    groups = groups[groups.map(len).rank(method="first", ascending=False) <= max_genes]
    background = Background(np.flatnonzero(stored.labels.codes >= 0))
    with create_context() as context:
        sample = GroupSample(catalog.expression, list(groups), background, stored.config.seed, context)
    n_genes = min(n_genes, max_genes // len(groups))
    columns = pd.unique(np.concatenate([genes[:n_genes] for genes in rank_group_markers(catalog, sample)]))
    means = average_row_groups(sample.values[:, columns], sample.group_rows)
    fractions = sample.compute_positive_fractions(columns)
    names = catalog.readable_names[columns]
    return pd.DataFrame(means, groups.index, names), pd.DataFrame(fractions, groups.index, names)


def update_population_genes(stored: StoredAnnotation, table: pd.DataFrame, options: GeneOptions) -> pd.DataFrame:
    """Compute the gene columns of the table of unknown populations again. A population without cells is dropped."""
    catalog = _read_catalog(stored, options)
    populations = read_groups(stored.adata, stored.keys.population)
    table = table[table.index.isin(populations.remove_unused_categories().categories)]
    if catalog is None or table.empty:
        return table
    groups = [np.flatnonzero(populations == name) for name in table.index]
    cells = np.flatnonzero((populations.codes < 0) & stored.has_scores)
    background = Background(cells, stored.best_labels.codes[cells])
    with create_context() as context:
        sample = GroupSample(catalog.expression, groups, background, stored.config.seed, context)
        columns = tabulate_genes(catalog, sample)
    return table.assign(**columns.set_axis(table.index))


def _split_by_type(stored: StoredAnnotation) -> pd.Series:
    """Return the cell indices of each type that has cells."""
    _, *groups = split_by_group(stored.labels.codes.astype(int) + 1, len(stored.labels.categories) + 1)
    cells_by_type = pd.Series(dict(zip(stored.labels.categories, groups, strict=True)), dtype=object)
    return cells_by_type[[len(cells) > 0 for cells in groups]]


def _read_catalog(stored: StoredAnnotation, options: GeneOptions = GeneOptions()) -> GeneCatalog | None:
    """Read only the expression, which remains valid if the data were subset after the annotation."""
    data = stored.config.data
    is_outdated_mask = isinstance(data.mask_var, np.ndarray) and len(data.mask_var) != stored.adata.n_vars
    mask_var = None if is_outdated_mask else data.mask_var
    config = create_config(
        layer=data.layer, gene_symbols=data.gene_symbols, assay=stored.metadata.get("assay"), mask_var=mask_var
    )
    return create_gene_catalog(read_dataset(stored.adata, config, EmbeddingSource(COMPUTED, None, data.layer)), options)
