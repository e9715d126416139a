"""The graph Fourier modes."""

from anndata import AnnData

from sctopoprop._anndata.format_v1 import encode_config
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._core.methods import stdd
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._session.binding import BoundPipeline


@document_parameters
def spectral_modes(
    adata: AnnData,
    *,
    n_modes: int = stdd.STDDParams.n_modes,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Compute the graph Fourier modes: the leading eigenvectors of `D^-1/2 A D^-1/2`, by filtered Lanczos iteration.

    Parameters
    ----------
    n_modes
        The number of eigenvectors.
    n_neighbors
        The number of nearest neighbours, excluding the cell itself (20).

    Returns
    -------
    `None`. It writes the eigenvectors to `obsm["X_stp_modes"]`, and the eigenvalues to
    `uns["stp_modes"]["eigenvalues"]`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.spectral_modes(adata, n_modes=5)
    >>> float(adata.uns["stp_modes"]["eigenvalues"][0])
    1.0
    """
    config = create_config(
        method=stdd.SPEC.name,
        n_modes=n_modes,
        batch_key=batch_key,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        neighbors_key=neighbors_key,
        n_neighbors=n_neighbors,
        rng=rng,
    )
    check_key_added(adata, key_added)
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    with pipeline.context:
        features = pipeline.get_features()
        eigenpairs = features.get_eigenpairs(stdd.ADJACENCY_GRAPH, config.method.create_params().n_modes)

    keys = ResultKeys(key_added)
    transaction = pipeline.create_transaction(keys.eigenpairs_metadata)
    transaction.results.obsm[keys.eigenvectors] = features.subset.expand_rows(eigenpairs.vectors.copy(), 0)
    transaction.commit({"eigenvalues": eigenpairs.values.copy(), "params": encode_config(pipeline.config)})
