"""The directed transition matrix of STDD."""

from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._core.methods import stdd
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._session.transitions import DirectedOperator


@document_parameters
def transitions(
    adata: AnnData,
    time_key: str | None = None,
    *,
    beta: float = stdd.STDDParams.beta,
    tau: float = stdd.STDDParams.tau,
    root: object = None,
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
    """Build the transition matrix of `"stdd"`: a random walk that is biased towards later cells.

    Each edge (i, j) has the weight `exp(beta * tanh((t_j - t_i) / tau))`. Without a time, the walk is unbiased.

    Parameters
    ----------
    beta
        The strength of the bias. A negative value favours earlier cells.
    root
        A cell, by name or row index, from which diffusion pseudotime is computed. An alternative to `time_key`.
    n_neighbors
        The number of nearest neighbours, excluding the cell itself (20).

    Returns
    -------
    `None`. It writes the row-stochastic matrix to `obsp["stp_transitions"]` and, with `root`, the pseudotime to
    `obs["stp_time"]`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.transitions(adata, "time")
    >>> round(float(adata.obsp["stp_transitions"].sum()))
    300
    """
    config = create_config(
        method=stdd.SPEC.name,
        time_key=time_key,
        beta=beta,
        tau=tau,
        root=root,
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
    DirectedOperator(BoundPipeline(adata, config, n_jobs, device)).write_results(key_added)
