"""The cell graph."""

from anndata import AnnData

from sctopoprop._anndata.feature_store import stage_graph
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._session.binding import BoundPipeline


@document_parameters
def neighbors(
    adata: AnnData,
    n_neighbors: int | None = None,
    *,
    metric: str | None = None,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    assay: str | None = None,
    protein_key: str | None = None,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Build the k-nearest-neighbour graph, with UMAP's connectivities.

    The other tools do this when they need it, but on large data with a bounded cost and a lower recall.

    Parameters
    ----------
    n_neighbors
        The number of nearest neighbours, excluding the cell itself (15).

    Returns
    -------
    `None`. It writes `obsp["stp_connectivities"]`, `obsp["stp_distances"]` and `uns["stp_neighbors"]`, in the layout
    of `scanpy.pp.neighbors`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.neighbors(adata, 10)
    >>> adata.obsp["stp_distances"].nnz
    3000
    """
    config = create_config(
        n_neighbors=n_neighbors,
        metric=metric,
        batch_key=batch_key,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        assay=assay,
        protein_key=protein_key,
        rng=rng,
    )
    check_key_added(adata, key_added)
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    with pipeline.context:
        graph = pipeline.get_features().compute_graph()
        keys = ResultKeys(key_added)
        transaction = pipeline.create_transaction(keys.neighbors_metadata)
        metadata = stage_graph(transaction.results, graph, keys, pipeline.context)
    transaction.commit(metadata)
