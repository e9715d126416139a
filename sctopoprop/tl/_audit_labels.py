"""Detection of wrong labels."""

from collections.abc import Collection

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.format_v1 import encode_config
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.results_writer import stage_audit
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._domain.hierarchy import Parents
from sctopoprop._domain.label_table import LabelsLike
from sctopoprop._session.binding import BoundPipeline


@document_parameters
def audit_labels(
    adata: AnnData,
    labels: LabelsLike,
    *,
    unlabelled: Collection[object] = UNLABELLED,
    batch_key: BatchKey = None,
    parents: Parents | None = None,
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
) -> pd.DataFrame:
    """Rank the given labels by how likely they are wrong, by five-fold cross-validation.

    The label error score is the mean of the held-out label's surprisal, and the margin by which a kernel regression on
    the other labels favours another type.

    Returns
    -------
    A row per label, by descending score: its `label`, its label error score from 0 to 1 (`doubt`; above 0.8 it is
    probably wrong), and the `likelier` type if there is one. The only label of a type can't be checked, and has no
    row. The last two columns are also written to `obs["stp_doubt"]` and `obs["stp_likelier"]`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> list(stp.tl.audit_labels(adata, "cell_type").columns)
    ['label', 'doubt', 'likelier']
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
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    pipeline.read_labels(labels, unlabelled, parents)
    with pipeline.context:
        audit = pipeline.audit_labels()

    keys = ResultKeys(key_added)
    transaction = pipeline.create_transaction(keys.audit_metadata)
    stage_audit(transaction.results, keys, audit)
    transaction.commit({"params": encode_config(pipeline.config)})
    columns = {"label": pipeline.labels.cell_types, "doubt": audit.error_scores, "likelier": audit.alternative_types}
    table = pd.DataFrame(columns, index=adata.obs_names.rename("cell"))
    return table.dropna(subset="doubt").sort_values("doubt", ascending=False, kind="stable")
