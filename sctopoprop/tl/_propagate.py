"""Transductive annotation."""

from collections.abc import Collection

from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._core.methods.registry import DEFAULT_METHOD
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._domain.hierarchy import Parents
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._domain.ontology.assignment import TermIds
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._session.binding import BoundPipeline


@document_parameters
def propagate(
    adata: AnnData,
    labels: LabelsLike,
    *,
    method: str = DEFAULT_METHOD,
    time_key: str | None = None,
    root: object = None,
    transitions_key: str | None = None,
    coverage: float = 0.9,
    max_error: float = 0.05,
    calibrate: bool = True,
    find_unknown: bool = True,
    ensemble: int = 0,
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
    prob_columns: bool | None = None,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Label every cell from the labels of a few, by semi-supervised learning on the cell graph.

    The default method (:doc:`/auto`) averages self-trained linear discriminant analysis, logistic regression and a
    Gaussian process on a graph-smoothed embedding. For every method, cross-validation on the labels gives temperature
    scaling, prediction sets and label error scores.

    Returns
    -------
    `None`. It writes the following to `adata`; :doc:`/results` lists every slot.

    - `obs["stp"]`: the label, which is missing for an unassigned cell.
    - `obs["stp_best"]`, `obs["stp_prob"]`, `obs["stp_error"]`: the most probable cell type, its probability, and
      the probability that it is wrong.
    - `obs["stp_status"]`, `obs["stp_set"]`, `obs["stp_novelty"]`: the status, prediction set and novelty score.
    - `obs["stp_ontology_term_id"]`: the label's Cell Ontology ID, if the ID of any type is known.
    - `obsm["stp_probs"]`, `obsm["stp_sets"]`: the probabilities and sets of all types.
    - `uns["stp"]`: the types, the options and the calibration.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> labels = adata.obs["cell_type"].groupby(adata.obs["cell_type"], observed=True).head(5)
    >>> stp.tl.propagate(adata, labels)
    >>> adata.obsm["stp_probs"].shape
    (600, 4)
    """
    config = create_config(
        method=method,
        time_key=time_key,
        root=root,
        transitions_key=transitions_key,
        coverage=coverage,
        max_error=max_error,
        calibrate=calibrate,
        find_unknown=find_unknown,
        ensemble=ensemble,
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
    check_key_added(adata, key_added, [labels, *config.input_columns])
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    pipeline.read_labels(labels, unlabelled, parents)
    pipeline.read_terms(labels, parents, tissue, term_ids)
    pipeline.write_annotation(key_added, prob_columns)
