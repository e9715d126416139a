"""Held-out evaluation."""

from collections.abc import Collection, Sequence

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.labels import read_cell_labels
from sctopoprop._core.methods.baselines import INDUCTIVE_BASELINES, TRANSDUCTIVE_BASELINES
from sctopoprop._core.methods.registry import METHODS
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._domain.hierarchy import Parents, TypeHierarchy
from sctopoprop._domain.label_table import LabelsLike, LabelTable
from sctopoprop._domain.ontology.assignment import TermIds
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._evaluation.experiment import SPLITS, EvaluationPlan, Experiment
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.validation import check_integer


@document_parameters
def evaluate(
    adata: AnnData,
    truth: LabelsLike,
    *,
    split: str | Sequence[str] = "random",
    group_key: str | None = None,
    time_key: str | None = None,
    methods: str | Sequence[str] = (*METHODS, "knn", "symmetric"),
    transductive: bool = False,
    labels_per_type: int | None = 5,
    draws: int = 5,
    coverage: float = 0.9,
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
    n_neighbors: int | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Measure how well each method labels held-out cells of labelled data.

    The most probable type is scored, and a type that the training cells lack counts as an error. Except in the
    transductive rows, genes and principal components are selected on the training cells alone. A precomputed embedding
    is used as it is.

    Parameters
    ----------
    truth
        The true types, in any form that `labels` has. Cells without one are in the graph, but are not scored.
    split
        One or more of `"random"` (stratified five-fold), `"group"` (whole groups of `group_key`) and `"time"` (the
        latest 30% by `time_key`).
    group_key
        The obs column of donors, batches or conditions, for `split="group"`.
    time_key
        The obs column of time, for `split="time"`. It also gives the methods their direction.
    methods
        Methods, and the baselines `"knn"`, `"logistic"`, `"symmetric"` (symmetric diffusion) and `"spreading"`
        (scikit-learn's LabelSpreading). The last two are always transductive.
    transductive
        Also run the methods with the test cells in the graph, as :func:`propagate` does.
    labels_per_type
        The number of training cells of each type that keep their label. `None` keeps all.
    draws
        The number of repeats, each with other labels and, if the split has several folds, another fold.
    groupby
        The obs column of clusters. Each is named by a majority vote of its training cells, instead of labelling cells.
    parents
        A mapping from fine to coarse cell type. Cells whose true type is coarse serve as labels, and are not scored.
        With `"ontology"`, the Cell Ontology relates the types, and all are scored.
    within
        The obs column of a coarser annotation. Only finer types are scored, each coarse type on its own embedding.
    use_rep
        The obsm key of a precomputed embedding. By default, the genes are used if there are any.

    Returns
    -------
    A row per `split`, `method`, `transductive`, `metric` and `type`, with the `mean` over the draws and its 95%
    interval from `low` to `high` (NaN for one draw). The metrics are `accuracy`, `macro_f1`, `rare_recall` (of the
    types below 5% of the cells, or else of the rarest), `calibration_error`, the `coverage` and `set_size` of the
    prediction sets, and each type's `precision` and `recall`. With `parents`, `hierarchical_f1` gives
    :doc:`credit by ancestor </ontology>`. Nothing is written to `adata`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> table = stp.tl.evaluate(stp.datasets.lineage(400), "cell_type", methods=["auto", "knn"], draws=2)
    >>> table.query("metric == 'accuracy'")["method"].tolist()
    ['auto', 'knn']
    """
    config = create_config(
        time_key=time_key,
        coverage=coverage,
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
        n_neighbors=n_neighbors,
        rng=rng,
    )
    check_integer("draws", draws)
    if labels_per_type is not None:
        check_integer("labels_per_type", labels_per_type)
    splits = _parse_choices("split", split, SPLITS)
    plan = EvaluationPlan(
        splits=splits,
        methods=_parse_choices("methods", methods, [*METHODS, *INDUCTIVE_BASELINES, *TRANSDUCTIVE_BASELINES]),
        transductive=transductive,
        labels_per_type=labels_per_type,
        n_draws=draws,
        groups=read_groups(adata, group_key) if group_key and "group" in splits else None,
    )
    pipeline = BoundPipeline(adata, config, n_jobs, inductive=True)
    pipeline.set_labels(
        LabelTable.from_manual(read_cell_labels(adata, truth, unlabelled), TypeHierarchy.from_parents(parents))
    )
    pipeline.labels.require_labels()
    pipeline.read_terms(truth, parents, tissue, term_ids)
    if pipeline.dataset.embedding is not None:
        logger.warning(
            "The embedding is precomputed. If it was fitted on the test cells too, the scores are optimistic."
        )
    with pipeline.context:
        return Experiment(pipeline, plan).run()


def _parse_choices(name: str, value: str | Sequence[str], choices: Sequence[str]) -> list[str]:
    selected = [value] if isinstance(value, str) else list(dict.fromkeys(value))
    if not selected or set(selected) - set(choices):
        raise InputError(f"`{name}` must be one or more of {format_examples(choices, 20)}, got {value!r}.")
    return selected
