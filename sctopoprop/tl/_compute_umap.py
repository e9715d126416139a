"""The 2-D map of the cells."""

from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._session.umap import write_umap


@document_parameters
def compute_umap(
    adata: AnnData,
    *,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    assay: str | None = None,
    protein_key: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    metric: str | None = None,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Compute a UMAP of the graph that :func:`propagate` uses with the same options.

    On large data, a sample of landmark cells is laid out, and each cell is placed among its nearest landmarks.

    Parameters
    ----------
    n_neighbors
        The number of nearest neighbours, excluding the cell itself (15).

    Returns
    -------
    `None`. It writes `obsm["X_stp_umap"]`, with NaN for cells that are masked or have no data, and the options to
    `uns["stp_umap"]`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.compute_umap(adata)
    >>> adata.obsm["X_stp_umap"].shape
    (300, 2)
    """
    config = create_config(
        batch_key=batch_key,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        assay=assay,
        protein_key=protein_key,
        neighbors_key=neighbors_key,
        n_neighbors=n_neighbors,
        metric=metric,
        rng=rng,
    )
    check_key_added(adata, key_added)
    write_umap(BoundPipeline(adata, config, n_jobs, device), key_added)
