"""The public interface for repeated relabeling."""

from collections.abc import Collection
from typing import Any

import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.results_writer import stage_propagation
from sctopoprop._anndata.transaction import SlotUpdates, check_key_added
from sctopoprop._docs import document_parameters
from sctopoprop._domain.cell_types import UNLABELLED
from sctopoprop._domain.config import create_config
from sctopoprop._domain.dataset import find_cell_index
from sctopoprop._domain.gene_catalog import GeneOptions, GenePanel
from sctopoprop._domain.hierarchy import Parents
from sctopoprop._domain.label_table import LabelsLike, NamedLabels, match_label_changes
from sctopoprop._domain.ontology.assignment import TermIds
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._pipeline.explanation import Explanation
from sctopoprop._pipeline.suggestion import DEFAULT_SAMPLER, create_suggestion_request
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.exceptions import InputError


@document_parameters
class AnnotationSession:
    """Annotate one data set repeatedly as its labels change.

    The embedding and the graph are computed once. :meth:`annotate`, :meth:`suggest_cells` and :meth:`explain_cell`
    share one fit, which is repeated only after :meth:`update_labels`. Nothing is written to `adata` before
    :meth:`write_results`. After changing the data, create a new session. One thread at a time may use a session.

    Parameters
    ----------
    labels
        The initial labels, in any form that :func:`~sctopoprop.tl.propagate` accepts. By default, none.
    options
        Any other option of :func:`~sctopoprop.tl.propagate`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(600)
    >>> session = stp.AnnotationSession(adata)
    >>> cells = session.suggest_cells(30).index
    >>> session.update_labels(adata.obs.loc[cells, "cell_type"])
    >>> int((session.annotate()["stp_status"] == "given").sum())
    30
    >>> session.write_results()
    """

    def __init__(
        self,
        adata: AnnData,
        labels: LabelsLike | None = None,
        *,
        unlabelled: Collection[object] = UNLABELLED,
        parents: Parents | None = None,
        tissue: TissueLike = None,
        term_ids: TermIds = None,
        prob_columns: bool | None = None,
        key_added: str = DEFAULT_KEY,
        n_jobs: int | None = None,
        device: str | None = None,
        **options: Any,
    ) -> None:
        config = create_config(**options)
        check_key_added(adata, key_added, [labels, *config.input_columns])
        self._key = key_added
        self._prob_columns = prob_columns
        self._unlabelled = unlabelled
        self._pipeline = BoundPipeline(adata, config, n_jobs, device, is_isolated=True)
        labels = {} if labels is None else labels
        self._pipeline.read_labels(labels, unlabelled, parents)
        self._pipeline.read_terms(labels, parents, tissue, term_ids)

    @property
    def labels(self) -> pd.DataFrame:
        """The current labels, with a row per labelled cell: its `label`, and whether that is `weak`."""
        table = self._pipeline.labels
        columns = {"label": table.cell_types, "weak": ~table.is_manual}
        return pd.DataFrame(columns, index=self._pipeline.dataset.cell_names.rename("cell"))[table.is_labeled]

    def update_labels(self, changes: NamedLabels, *, weak: bool = False) -> None:
        """Add, replace or remove labels. If any cell name is invalid, no label is changed.

        Parameters
        ----------
        changes
            A mapping or Series from cell name to cell type. `None`, or a value of `unlabelled`, removes the label.
        weak
            Enter the labels as weak ones, as for markers or the prediction of a model. The annotation can overrule
            them, and they never replace or remove a manual label.
        """
        pipeline = self._pipeline
        is_changed, cell_types = match_label_changes(changes, pipeline.dataset.cell_names, self._unlabelled)
        pipeline.set_labels(pipeline.labels.update(is_changed, cell_types, weak=weak))

    def annotate(self) -> pd.DataFrame:
        """Label every cell from the current labels.

        Returns
        -------
        A row per cell, with the obs columns that :func:`~sctopoprop.tl.propagate` writes.
        """
        with self._pipeline.context:
            propagation = self._pipeline.annotate()
        self._pipeline.emit_diagnostics()
        updates = SlotUpdates()
        stage_propagation(updates, ResultKeys(self._key), propagation, self._prob_columns)
        return pd.DataFrame(updates.obs, index=self._pipeline.dataset.cell_names, copy=True)

    @document_parameters
    def suggest_cells(
        self,
        n: int,
        *,
        sampler: str = DEFAULT_SAMPLER,
        gene_panel: GenePanel = None,
        show_ribo_mito: bool = False,
        split_types: str | Collection[object] | None = None,
    ) -> pd.DataFrame:
        """Select the cells, or with `groupby` the clusters, to label next.

        Parameters
        ----------
        n
            The number of suggestions.
        sampler
            The query strategy, as in :func:`~sctopoprop.tl.suggest`.

        Returns
        -------
        The table of :func:`~sctopoprop.tl.suggest`.
        """
        config = self._pipeline.config.data
        request = create_suggestion_request(config, n, sampler, split_types, gene_panel, show_ribo_mito)
        with self._pipeline.context:
            table = self._pipeline.suggest(request)
        self._pipeline.emit_diagnostics()
        return table

    @document_parameters
    def explain_cell(self, cell: str | int, *, show_ribo_mito: bool = False) -> Explanation:
        """Attribute the label of one cell to the labelled cells, graph paths and genes.

        Parameters
        ----------
        cell
            The cell's name or row index.

        Returns
        -------
        The explanation, as from :func:`~sctopoprop.tl.explain`.
        """
        cell_index = find_cell_index(self._pipeline.dataset.cell_names, cell)
        with self._pipeline.context:
            explanation = self._pipeline.explain(cell_index, GeneOptions(show_ribo_mito))
        self._pipeline.emit_diagnostics()
        return explanation

    def write_results(self) -> None:
        """Store in the AnnData what :func:`~sctopoprop.tl.propagate` stores for the current labels."""
        pipeline = self._pipeline
        if not pipeline.adata.obs_names.equals(pipeline.dataset.cell_names):
            raise InputError("The cells of the AnnData changed after the session was created. Create a new session.")
        pipeline.write_annotation(self._key, self._prob_columns)
