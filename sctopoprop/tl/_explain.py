"""Attribution of a stored label."""

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.format_v1 import PREDICT_TOOL, decode_hierarchy, decode_replay_config
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation, create_concatenation_error
from sctopoprop._backend.context import create_context
from sctopoprop._docs import document_parameters
from sctopoprop._domain.dataset import find_cell_index
from sctopoprop._domain.gene_catalog import GeneOptions
from sctopoprop._domain.label_table import LabelTable, get_type_indices
from sctopoprop._domain.result import CellStatus
from sctopoprop._pipeline.explanation import Explanation, create_no_scores_error, explain_cell
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._session.prediction_explanation import explain_stored_prediction


@document_parameters
def explain(
    adata: AnnData,
    cell: str | int,
    *,
    key: str = DEFAULT_KEY,
    show_ribo_mito: bool = False,
    n_jobs: int | None = None,
    device: str | None = None,
) -> Explanation:
    """Attribute the label of one cell to the labelled cells, graph paths and genes.

    After :func:`predict`, the types and the score are those of the stored probabilities, also for an unassigned cell.
    A model holds no cell names, so the listed cells are supporting query cells, not the cause of the label: up to ten
    of each type that are nearest in a graph of the cell's 1,000 nearest query cells. They divide the type's probability
    in proportion to the probabilities of their paths. If none has the cell's type, the cell itself is listed. The
    genes are reference markers, or, for a model without any, differential genes between the query's cells of the two
    types.

    Parameters
    ----------
    adata
        Data annotated by :func:`propagate` or :func:`predict`.
    cell
        The cell's name or row index.

    Returns
    -------
    The explanation. Nothing is written to `adata`. Types that were merged after :func:`propagate` are named as in
    `"T (CD4 T)"`; those merged after :func:`predict` are one type.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> stp.tl.propagate(adata, adata.obs["cell_type"][:100], method="pagerank")
    >>> explanation = stp.tl.explain(adata, 300)
    >>> contributions = explanation.labels.query("label == @explanation.label")["share"]
    >>> bool(abs(contributions.sum() - explanation.score) < 1e-9)
    True
    """
    options = GeneOptions(show_ribo_mito)
    stored = StoredAnnotation(adata, key)
    cell_index = find_cell_index(adata.obs_names, cell)
    if not stored.has_scores[cell_index]:
        raise create_no_scores_error(adata.obs_names[cell_index])
    if stored.metadata["tool"] == PREDICT_TOOL:
        return explain_stored_prediction(stored, cell_index, options, create_context(n_jobs, device))
    if not {"cells", "set_aside"} <= stored.metadata.keys():
        raise create_concatenation_error(f"obs[{key!r}]", "`tl.propagate`")

    pipeline = BoundPipeline(adata, decode_replay_config(stored.metadata), n_jobs, device)
    cell_types = pd.Categorical(stored.read_column(stored.keys.training_labels))
    is_manual = stored.get_status_mask(CellStatus.GIVEN) & (cell_types.codes >= 0)
    pipeline.set_labels(LabelTable(cell_types, is_manual, decode_hierarchy(stored.metadata)))
    with pipeline.context:
        fit = pipeline.restore_fit(cell_index, stored.metadata["cells"].split(), stored.metadata["set_aside"])
        classes = fit.setup.prepared.classes
        (best_class,) = get_type_indices([stored.get_stored_best_class(cell_index)], classes)
        return explain_cell(fit, cell_index, _get_class_names(stored, classes), options, best_class)


def _get_class_names(stored: StoredAnnotation, classes: pd.Index) -> pd.Index:
    """Return the present names. The fit distinguishes merged classes, so these also show their stored name."""
    names = stored.rename_types(list(classes))
    return pd.Index(
        [
            f"{name} ({stored_name})" if names.count(name) > 1 else name
            for name, stored_name in zip(names, classes, strict=True)
        ]
    )
