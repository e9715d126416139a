"""Reference mapping."""

from collections.abc import Collection

from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._backend.context import create_context
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._session.mapping import map_query
from sctopoprop.tl._model import Model, get_reference_model


@document_parameters
def predict(
    query: AnnData,
    model: Model,
    *,
    adapt: bool | None = None,
    cell_types: Collection[object] | None = None,
    coverage: float | None = None,
    max_error: float = 0.05,
    find_unknown: bool = True,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    use_rep: str | None = None,
    layer: str | None = None,
    protein_key: str | None = None,
    gene_symbols: str | None = None,
    prob_columns: bool | None = None,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Label new cells with a model from :func:`fit` (reference mapping). The query is read in chunks.

    Parameters
    ----------
    query
        The cells to label. They can be in memory, backed or lazy.
    model
        The reference model.
    adapt
        Use the whole query: correct its shift from the reference, smooth over its graph, self-train, and detect unknown
        populations. With `False`, each cell's result is independent of the other query cells. By default, an `"auto"`
        model adapts, unless :func:`conformal` calibrated it.
    cell_types
        Limit the model to these of its types.
    coverage
        The target coverage of the prediction sets. By default, the model's.
    batch_key
        The obs column or columns of the query's own batches, which are corrected separately. It requires adaptation.
    use_rep
        For a model of an embedding: the query's obsm key of that space, if it differs from the reference's.
    protein_key
        For a model with antibodies: the query's obsm key of them, if it differs from the reference's.

    Returns
    -------
    `None`. It writes to `query` the labels, probabilities and sets that :func:`propagate` writes, and:

    - `uns["stp"]["reference_match"]`, whose `status` says whether the reference fits the query;
    - `obs["stp_error"]`, the estimated probability that a cell's most probable type is wrong;
    - `obs["stp_seen"]`, which marks the cells of the reference;
    - `obsm["X_stp_umap"]`, the cells' coordinates on the reference's UMAP, if the reference had one.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> model = stp.tl.fit(stp.datasets.lineage(600), "cell_type")
    >>> query = stp.datasets.lineage(200, rng=1)
    >>> stp.tl.predict(query, model)
    >>> list(query.obs["stp"].cat.categories)
    ['trunk', 'fate 1', 'fate 2', 'rare']
    """
    reference = get_reference_model(model)
    coverage = reference.coverage if coverage is None else coverage
    config = create_config(
        coverage=coverage,
        max_error=max_error,
        find_unknown=find_unknown,
        batch_key=batch_key,
        mask_obs=mask_obs,
        use_rep=use_rep,
        layer=layer,
        protein_key=protein_key,
        gene_symbols=gene_symbols,
        rng=rng,
    )
    map_query(
        query,
        reference,
        config,
        adapt=reference.adapts_by_default if adapt is None else bool(adapt),
        cell_types=cell_types,
        prob_columns=prob_columns,
        key=key_added,
        context=create_context(n_jobs, device),
    )
