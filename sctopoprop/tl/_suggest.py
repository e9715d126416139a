"""Active learning."""

from collections.abc import Collection

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.transaction import SlotUpdates
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._domain.gene_catalog import GenePanel
from sctopoprop._domain.hierarchy import Parents
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._pipeline.suggestion import DEFAULT_SAMPLER, create_suggestion_request
from sctopoprop._session.binding import BoundPipeline


@document_parameters
def suggest(
    adata: AnnData,
    n: int,
    *,
    labels: LabelsLike | None = None,
    sampler: str = DEFAULT_SAMPLER,
    gene_panel: GenePanel = None,
    show_ribo_mito: bool = False,
    seeds_key: str | None = None,
    unlabelled: Collection[object] = UNLABELLED,
    batch_key: BatchKey = None,
    groupby: str | None = None,
    parents: Parents | None = None,
    within: str | None = None,
    split_types: str | Collection[object] | None = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    assay: str | None = None,
    protein_key: str | None = None,
    gene_symbols: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    metric: str | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Select the cells, or with `groupby` the clusters, to label next (active learning).

    Without labels, the suggestions cover the data, including rare states. With labels, they go to boundaries, unknown
    populations and the neighbours of suspect labels. A labelled cell is never suggested.

    Parameters
    ----------
    n
        The number of suggestions, at most 5,000.
    sampler
        `"auto"` for greedy facility location, weighted by uncertainty and inverse density. `"stdd"` for the strategy
        of that paper: the highest sum of entropy and isolation.
    within
        The obs column of a coarser annotation. The suggestions are from the types that are being split, each on its
        own embedding if the data have genes.

    Returns
    -------
    A row per cell, the most useful first, indexed by name: the `reason`, the number of cells that it is nearest to
    (`stands_for`), the predicted type (`guess`) and its `probability`, and the quality measures of its neighbourhood.
    Its marker `genes` are against all cells, and its `local_genes` and `absent_genes` against the neighbouring
    populations. `proposed_name` is a type of the built-in marker sets, if its `proposal_markers` support one.
    `attrs["expected_change"]` is the expected fraction of wrong labels, and `attrs["settled"]` is true if more labels
    are unlikely to change much. Only the embedding and the graph are written to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> len(stp.tl.suggest(stp.datasets.lineage(600), 20))
    20
    """
    config = create_config(
        seeds_key=seeds_key,
        batch_key=batch_key,
        groupby=groupby,
        within=within,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        assay=assay,
        protein_key=protein_key,
        gene_symbols=gene_symbols,
        neighbors_key=neighbors_key,
        n_neighbors=n_neighbors,
        metric=metric,
        rng=rng,
    )
    request = create_suggestion_request(config.data, n, sampler, split_types, gene_panel, show_ribo_mito)
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    pipeline.read_labels({} if labels is None else labels, unlabelled, parents)
    with pipeline.context:
        table = pipeline.suggest(request)
    pipeline.emit_diagnostics()
    updates = SlotUpdates()
    pipeline.stage_features(updates)
    updates.apply(adata)
    return table
