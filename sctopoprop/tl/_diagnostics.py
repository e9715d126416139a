"""Properties of the STDD operator."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._core.methods import stdd
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._pipeline.direction import compute_direction
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.exceptions import InputError


@document_parameters
def diagnostics(
    adata: AnnData,
    time_key: str | None = None,
    *,
    alpha: float = stdd.STDDParams.alpha,
    beta: float = stdd.STDDParams.beta,
    tau: float = stdd.STDDParams.tau,
    eps: float = stdd.STDDParams.eps,
    n_modes: int = stdd.STDDParams.n_modes,
    functions: tuple[np.ndarray, np.ndarray] | None = None,
    root: object = None,
    transitions_key: str | None = None,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> pd.Series:
    """Measure the operator of `"stdd"`, as defined in :doc:`/methods`.

    Parameters
    ----------
    alpha
        The diffusion weight.
    beta
        The strength of the bias towards later cells.
    functions
        Two arrays with a value per cell, for the commutator. By default, the first and the last coordinate.
    root
        A cell, by name or row index, from which diffusion pseudotime is computed. An alternative to `time_key`.
    n_neighbors
        The number of nearest neighbours, excluding the cell itself (20).

    Returns
    -------
    The `non_normality` of the transition matrix, the `spectral_radius` of `alpha B`, the Frobenius norm of the
    `commutator` of the two functions' truncated multiplication operators, and the `eigenvalues`. Nothing is written
    to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> bool(stp.tl.diagnostics(stp.datasets.lineage(300), "time")["spectral_radius"] < 1)
    True
    """
    config = create_config(
        method=stdd.SPEC.name,
        time_key=time_key,
        alpha=alpha,
        beta=beta,
        tau=tau,
        eps=eps,
        n_modes=n_modes,
        root=root,
        transitions_key=transitions_key,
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
    if functions is not None and [np.shape(values) for values in functions] != [(adata.n_obs,)] * 2:
        raise InputError(f"`functions` must be two arrays, each of {adata.n_obs:,} numbers.")
    params = config.method.create_params()
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    with pipeline.context as context:
        features = pipeline.get_features()
        matrix = stdd.build_transition_matrix(features, params, compute_direction(features))
        eigenpairs = features.get_eigenpairs(stdd.ADJACENCY_GRAPH, params.n_modes)
        transport = stdd.compute_transport(matrix, eigenpairs.vectors, params.eps, context)
        if functions is None:
            phi, psi = features.embedding.T[[0, -1]]
        else:
            phi, psi = np.asarray(functions, dtype=float)[:, features.subset.indices]
        measures = {
            "non_normality": stdd.compute_non_normality(matrix, context),
            "spectral_radius": params.alpha * stdd.compute_spectral_radius(transport),
            "commutator": stdd.compute_commutator_norm(eigenpairs.vectors, phi, psi),
            "eigenvalues": eigenpairs.values.copy(),
        }
    return pd.Series(measures, dtype=object)
