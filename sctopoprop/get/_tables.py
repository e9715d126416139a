"""Tables of a stored annotation."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_groups, to_memory
from sctopoprop._anndata.format_v1 import PREDICT_TOOL
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._core.uncertainty.label_errors import LabelErrorParams
from sctopoprop._docs import document_parameters
from sctopoprop._domain.gene_catalog import GeneOptions, GenePanel
from sctopoprop._domain.label_table import count_label_pairs
from sctopoprop._domain.result import CellStatus
from sctopoprop._pipeline.group_genes import GENE_COLUMNS
from sctopoprop._session.stored_expression import update_population_genes
from sctopoprop._utils.typing import BoolMask


@document_parameters
def probabilities(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Return each cell's probability of each cell type.

    Returns
    -------
    A row per cell and a column per labelled type. Each row sums to 1.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> list(stp.get.probabilities(adata).columns)
    ['trunk', 'fate 1', 'fate 2']
    """
    stored = StoredAnnotation(adata, key)
    return pd.DataFrame(stored.probabilities, index=adata.obs_names, columns=stored.classes, copy=True)


@document_parameters
def sets(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Return each cell's prediction set.

    Returns
    -------
    A row per cell and a boolean column per labelled type.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> bool(stp.get.sets(adata).any(axis=1).all())
    True
    """
    stored = StoredAnnotation(adata, key)
    return pd.DataFrame(stored.prediction_sets, index=adata.obs_names, columns=stored.classes, copy=True)


@document_parameters
def summary(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Count the cells of each cell type.

    Returns
    -------
    A row per type: `n_cells`, their fraction of all cells (`share`), how many of them are `given` and `ambiguous`, and
    their mean probability of that type (`mean_prob`). After `predict`, or if there are any, a last column counts each
    type's `doublet` cells. Unassigned cells are in no row.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> int(stp.get.summary(adata)["given"].sum())
    60
    """
    stored = StoredAnnotation(adata, key)
    labels = stored.labels
    scored_cells = np.flatnonzero((labels.codes >= 0) & (labels.codes < len(stored.classes)))
    label_probabilities = np.full(adata.n_obs, np.nan)
    label_probabilities[scored_cells] = stored.probabilities[scored_cells, labels.codes[scored_cells]]
    columns = {
        "given": stored.get_status_mask(CellStatus.GIVEN),
        "ambiguous": _get_ambiguous_mask(stored),
        "doublet": stored.get_status_mask(CellStatus.DOUBLET),
        "probability": label_probabilities,
    }
    by_type = pd.DataFrame(columns).groupby(labels, observed=False)
    table = by_type[["given", "ambiguous"]].sum().assign(mean_prob=by_type["probability"].mean())
    table.insert(0, "n_cells", by_type.size())
    table.insert(1, "share", table["n_cells"] / adata.n_obs)
    if stored.metadata["tool"] == PREDICT_TOOL or columns["doublet"].any():
        table["doublet"] = by_type["doublet"].sum()
    return table.set_axis(labels.categories.rename("type"))


def _get_ambiguous_mask(stored: StoredAnnotation) -> BoolMask:
    """Merging the types of a set resolves a cell. One that was ambiguous with a single type, by its error, stays so."""
    is_merged_to_one_type = stored.prediction_sets.sum(axis=1) == 1
    is_merged_to_one_type &= np.asarray(to_memory(stored.adata.obsm[stored.keys.prediction_sets])).sum(axis=1) > 1
    return stored.get_status_mask(CellStatus.AMBIGUOUS) & ~is_merged_to_one_type


@document_parameters
def unknown_populations(
    adata: AnnData, *, key: str = DEFAULT_KEY, gene_panel: GenePanel = None, show_ribo_mito: bool = False
) -> pd.DataFrame:
    """Return the populations that match no labelled cell type, as the run found them.

    With `gene_panel` or `show_ribo_mito`, the gene columns are computed again from the expression values.

    Returns
    -------
    A row per population: `n_cells`, the `nearest_type`, the gene columns of :func:`~sctopoprop.tl.suggest`, and the
    available quality measures. `main_sample` is its most frequent sample, and `one_sample` is true if it is confined to
    that sample. The condition and each further column of `batch_key` have the same two columns, such as
    `one_condition`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> list(stp.get.unknown_populations(adata).columns[:3])
    ['n_cells', 'nearest_type', 'genes']
    """
    options = GeneOptions.from_arguments(show_ribo_mito, gene_panel)
    stored = StoredAnnotation(adata, key)
    table = stored.read_unknown_populations()
    if table is None:
        table = pd.DataFrame(columns=["n_cells", "nearest_type", *GENE_COLUMNS], index=pd.Index([], name="population"))
    elif options != GeneOptions():
        table = update_population_genes(stored, table, options)
    return table.astype({"n_cells": int})


@document_parameters
def doubtful_labels(
    adata: AnnData, *, above: float = LabelErrorParams.label_error_threshold, key: str = DEFAULT_KEY
) -> pd.DataFrame:
    """Return the given labels that are probably wrong.

    Parameters
    ----------
    above
        The threshold of the label error score, from 0 to 1.

    Returns
    -------
    A row per cell, by descending score: its `label`, its label error score (`doubt`), and the `likelier` type.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> list(stp.get.doubtful_labels(adata, above=0.5).columns)
    ['label', 'doubt', 'likelier']
    """
    stored = StoredAnnotation(adata, key)
    table = pd.DataFrame({"label": stored.labels, "doubt": np.nan, "likelier": None})
    if stored.has_column(stored.keys.label_error):  # `predict` has no labels to check
        table["doubt"] = stored.read_column(stored.keys.label_error)
        table["likelier"] = stored.rename_labels(pd.Categorical(stored.read_column(stored.keys.alternative_type)))
    table = table.set_axis(adata.obs_names.rename("cell"))
    return table[table["doubt"].to_numpy() > above].sort_values("doubt", ascending=False, kind="stable")


@document_parameters
def cluster_labels(adata: AnnData, groupby: str, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Name each cluster by a majority vote of its cells.

    Parameters
    ----------
    groupby
        The obs column of clusters.

    Returns
    -------
    A row per cluster: `n_cells`, the majority `label` and its `purity`, the `runner_up` and its `runner_up_share`, and
    the `unknown_share` of unassigned cells. All fractions are of the cluster's cells.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:60])
    >>> stp.get.cluster_labels(adata, "cell_type").loc["trunk", "label"]
    'trunk'
    """
    labels = StoredAnnotation(adata, key).labels
    clusters = read_groups(adata, groupby)
    counts = count_label_pairs(clusters, labels)
    sizes = counts.sum(axis=1)
    fractions = np.pad(counts[:, :-1] / sizes[:, None], ((0, 0), (0, 1)))  # a single type has an empty runner-up
    top_codes = np.argsort(-fractions, axis=1, kind="stable")[:, :2]
    top_fractions = np.take_along_axis(fractions, top_codes, axis=1)
    top_codes = np.where(top_fractions > 0, top_codes, -1)
    columns = {
        "n_cells": sizes,
        "label": pd.Categorical.from_codes(top_codes[:, 0], dtype=labels.dtype),
        "purity": top_fractions[:, 0],
        "runner_up": pd.Categorical.from_codes(top_codes[:, 1], dtype=labels.dtype),
        "runner_up_share": top_fractions[:, 1],
        "unknown_share": counts[:, -1] / sizes,
    }
    return pd.DataFrame(columns, index=clusters.categories.rename(groupby))
