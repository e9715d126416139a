"""Training of a reference model."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.maps import read_umap
from sctopoprop._anndata.results_writer import get_type_colors
from sctopoprop._core.methods.registry import DEFAULT_METHOD
from sctopoprop._core.neighbors.protocol import INDEX_METRICS
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._domain.hierarchy import Parents
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._domain.ontology.assignment import TermIds
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._pipeline.reference import fit_reference_model
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.validation import check_choice
from sctopoprop.tl._model import Model


@document_parameters
def fit(
    adata: AnnData,
    labels: LabelsLike,
    *,
    method: str = DEFAULT_METHOD,
    time_key: str | None = None,
    root: object = None,
    transitions_key: str | None = None,
    coverage: float = 0.9,
    calibrate: bool = True,
    seeds_key: str | None = None,
    unlabelled: Collection[object] = UNLABELLED,
    batch_key: BatchKey = None,
    groupby: str | None = None,
    parents: Parents | None = None,
    tissue: TissueLike = None,
    term_ids: TermIds = None,
    within: str | None = None,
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
    alpha: float | None = None,
    beta: float | None = None,
    tau: float | None = None,
    eps: float | None = None,
    n_modes: int | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> Model:
    """Train a model for reference mapping, on a reference with a few labels or with all.

    If the reference has genes, peaks or markers and `use_rep` is not given, the model includes its own projection and
    reads those features of a query. Otherwise it reads the same obsm key of a query, which must be the same space.
    If the reference has a UMAP, the model keeps it, and :func:`predict` places queries on it.

    Parameters
    ----------
    use_rep
        The obsm key of an embedding that queries share with the reference. By default, the genes are used.
    metric
        `"cosine"` or `"euclidean"`. By default it is inferred from the embedding.

    Returns
    -------
    The model, for :func:`predict`. Nothing is written to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> model = stp.tl.fit(stp.datasets.lineage(600), "cell_type")
    >>> model.classes
    ['trunk', 'fate 1', 'fate 2', 'rare']
    """
    config = create_config(
        method=method,
        time_key=time_key,
        root=root,
        transitions_key=transitions_key,
        coverage=coverage,
        calibrate=calibrate,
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
        alpha=alpha,
        beta=beta,
        tau=tau,
        eps=eps,
        n_modes=n_modes,
        rng=rng,
    )
    if metric is not None:
        check_choice("metric", metric, INDEX_METRICS)
    pipeline = BoundPipeline(adata, config, n_jobs, device, inductive=True)
    pipeline.read_labels(labels, unlabelled, parents)
    pipeline.read_terms(labels, parents, tissue, term_ids)
    pipeline.labels.require_labels()
    with pipeline.context:
        model, diagnostics = fit_reference_model(pipeline.without_partitions(), read_umap(adata))
    pipeline.emit_diagnostics()
    diagnostics.emit()
    return Model(replace(model, colors=get_type_colors(pipeline.input_colors, pd.Index(model.classes))))
