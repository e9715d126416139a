"""A pipeline together with the AnnData that it reads from and writes to."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from anndata import AnnData

from sctopoprop._anndata.coarse_annotation import read_coarse_annotation
from sctopoprop._anndata.colors import read_colors
from sctopoprop._anndata.dataset_reader import read_dataset
from sctopoprop._anndata.embeddings import (
    create_no_embedding_error,
    log_integrated_embeddings,
    replace_separate_pca,
    select_embedding_source,
    select_protein_key,
)
from sctopoprop._anndata.feature_store import stage_features
from sctopoprop._anndata.format_v1 import encode_propagation
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.labels import read_labels
from sctopoprop._anndata.marker_seeds import is_seeds_key, read_marker_metadata, read_undescribed_mask
from sctopoprop._anndata.results_writer import commit_annotation, stage_propagation
from sctopoprop._anndata.term_ids import read_known_terms
from sctopoprop._anndata.transaction import SlotUpdates, WriteTransaction
from sctopoprop._backend.context import create_context
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellDataset, CellSubset
from sctopoprop._domain.hierarchy import Parents, is_ontology
from sctopoprop._domain.label_table import LabelsLike, LabelTable
from sctopoprop._domain.ontology.assignment import TermAssigner, TermIds
from sctopoprop._domain.ontology.tissues import TissueLike
from sctopoprop._pipeline.pipeline import AnnotationPipeline
from sctopoprop._session.registry import get_memos
from sctopoprop._utils.logging import logger


class BoundPipeline(AnnotationPipeline):
    """Adds the first and the last stage to the pipeline: reading the AnnData, and writing to it.

    Parameters
    ----------
    inductive
        Prefer genes to a precomputed embedding, as a model must.
    is_isolated
        Share no features with other calls, and no memory with the slots of the AnnData, so that the pipeline can
        outlive the call.
    """

    def __init__(
        self,
        adata: AnnData,
        config: AnnotationConfig,
        n_jobs: int | None = None,
        device: str | None = None,
        *,
        inductive: bool = False,
        is_isolated: bool = False,
    ) -> None:
        context = create_context(n_jobs, device)
        self.adata = adata
        self.source = select_embedding_source(adata, config, inductive=inductive)
        protein_key = select_protein_key(adata, config, self.source)
        config = config.with_options(n_pcs=self.source.n_pcs, layer=self.source.layer, protein_key=protein_key)
        dataset = read_dataset(adata, config, self.source)
        self.source, dataset = replace_separate_pca(adata, config, self.source, dataset)
        has_spectral_embedding = dataset.connectivities is not None and not inductive
        if dataset.embedding is None and dataset.load_expression is None and not has_spectral_embedding:
            raise create_no_embedding_error(adata)
        log_integrated_embeddings(adata, self.source)
        for name in config.method.ignored_options:
            logger.warning("`%s` is ignored, because method=%r has no such parameter.", name, config.method.method)
        if is_isolated:
            super().__init__(_copy_features_on_load(dataset), config, context)
        else:
            super().__init__(dataset, config, context, get_memos(adata, dataset))
        self._is_isolated = is_isolated
        self.input_colors: dict[Any, Any] = {}
        self._input_keys: list[object] = [*config.input_keys]
        self._term_assigner: TermAssigner | None = None
        self._marker_metadata: Mapping[str, Any] = {}

    def read_labels(self, labels: LabelsLike, unlabelled: Collection[object], parents: Parents | None) -> None:
        data = self.config.data
        table = read_labels(self.adata, labels, self.config, unlabelled, parents, self._sort_cells)
        if data.within is not None:
            self.coarse_annotation = read_coarse_annotation(self.adata, data.within)
        if seeds_key := (str(labels) if is_seeds_key(self.adata, labels) else data.seeds_key):
            table = replace(table, is_undescribed=read_undescribed_mask(self.adata, seeds_key))
            self._marker_metadata = read_marker_metadata(self.adata, seeds_key)
        self.set_labels(table)
        self.input_colors = read_colors(self.adata, [data.within, labels])
        self._input_keys.append(labels)

    def read_terms(self, labels: LabelsLike, parents: Parents | None, tissue: TissueLike, term_ids: TermIds) -> None:
        """Assign Cell Ontology terms to the types of the present labels, and of all later ones."""
        columns = [self.config.data.within, self.config.data.seeds_key, labels]
        # A renamed type can be a correction, so with the ontology its new name is resolved again.
        known_terms = read_known_terms(self.adata, columns, follows_renames=not is_ontology(parents))
        self._term_assigner = TermAssigner(known_terms, parents, tissue, term_ids)
        self.set_labels(self.labels)

    def set_labels(self, labels: LabelTable) -> None:
        if self._term_assigner is not None:
            coarse_types = [] if self.coarse_annotation is None else self.coarse_annotation.classes
            terms = self._term_assigner.assign_terms([*labels.cell_types.categories, *coarse_types])
            labels = replace(labels, hierarchy=replace(labels.hierarchy, terms=terms))
        super().set_labels(labels)

    def create_transaction(self, metadata_key: str) -> WriteTransaction:
        """Return a transaction that also stores the features which have been computed so far."""
        transaction = WriteTransaction(self.adata, metadata_key, self._input_keys)
        self.stage_features(transaction.unowned)
        return transaction

    def stage_features(self, updates: SlotUpdates) -> None:
        is_masked = not self.dataset.cell_mask.all()
        with self.context:
            stage_features(self.adata, updates, self.computed_features, self.context, is_masked=is_masked)

    def write_annotation(self, key: str, prob_columns: bool | None) -> None:
        keys = ResultKeys(key)
        with self.context:
            propagation = self.annotate()
            if not self._is_isolated:
                self._fits = None  # their scores would add to the peak memory
            transaction = self.create_transaction(key)
        if not self._is_isolated and ResultKeys().connectivities in transaction.unowned.obsp:
            self._features.pop(None).discard_graph()
        self.emit_diagnostics()
        stage_propagation(transaction.results, keys, propagation, prob_columns)
        if self.config.direction.transitions_key == keys.transitions:  # it is an input
            transaction.results.obsp.pop(keys.transitions, None)
        metadata = encode_propagation(propagation, self.config, self.source.key, self.dataset.embedded_assay)
        metadata |= self._marker_metadata
        if self._is_isolated:
            transaction.results = deepcopy(transaction.results)
            transaction.unowned = deepcopy(transaction.unowned)
            metadata = deepcopy(metadata)
        commit_annotation(transaction, keys, metadata, self.input_colors)

    def _sort_cells(self) -> CellSubset:
        with self.context:
            return self.dataset.sort_cells(self.context)


def _copy_features_on_load(dataset: CellDataset) -> CellDataset:
    return replace(
        dataset,
        embedding=deepcopy(dataset.embedding),
        load_stored_embedding=lambda key, input_digest: deepcopy(dataset.load_stored_embedding(key, input_digest)),
        load_stored_graph=lambda input_digest: deepcopy(dataset.load_stored_graph(input_digest)),
    )
