"""Runs the stages in order, and keeps their results for as long as their inputs are unchanged."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellDataset, ComputedFeatures
from sctopoprop._domain.gene_catalog import GeneOptions
from sctopoprop._domain.label_table import LabelTable
from sctopoprop._domain.result import Annotation, Diagnostics, LabelAudit, Propagation
from sctopoprop._pipeline.annotation import (
    AnnotationFit,
    ClassifierFit,
    TrainingSetup,
    annotate_cells,
    build_training_setup,
)
from sctopoprop._pipeline.explanation import Explanation, create_no_scores_error, explain_cell
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.group_genes import create_gene_catalog
from sctopoprop._pipeline.label_preparation import prepare_training_labels
from sctopoprop._pipeline.memo import Memo
from sctopoprop._pipeline.partitions import (
    Partition,
    find_refined_codes,
    get_partition,
    select_split_codes,
    split_partitions,
)
from sctopoprop._pipeline.propagation import build_propagation, merge_label_errors
from sctopoprop._pipeline.suggestion import PartitionState, SuggestionRequest, build_suggestion_table
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import FloatMatrix, IndexArray

type MemoTable = defaultdict[Any, Memo]  # by parent type, which is None without `within`


class AnnotationPipeline:
    """Holds three levels of state: the fixed data set, its features, and the fit, which depends on the labels.

    The methods that compute must be called inside `with pipeline.context`.
    """

    def __init__(
        self, dataset: CellDataset, config: AnnotationConfig, context: ComputeContext, memos: MemoTable | None = None
    ) -> None:
        self.dataset = dataset
        self.config = config
        self.context = context
        self.memos = defaultdict(Memo) if memos is None else memos
        self.coarse_annotation: Annotation | None = None  # `annotate` requires it with `within`
        self._features: dict[Any, FeatureCache] = {}
        self._labels = LabelTable.from_manual(pd.Categorical.from_codes(np.full(dataset.n_obs, -1), []))
        self._fits: list[AnnotationFit] | None = None
        self._propagation: Propagation | None = None
        self._pending_diagnostics: list[Diagnostics] = []

    @property
    def labels(self) -> LabelTable:
        return self._labels

    def set_labels(self, labels: LabelTable) -> None:
        """Replace the labels, which invalidates the fit and nothing else."""
        self._labels = labels
        self._fits = None
        self._propagation = None

    @property
    def computed_features(self) -> ComputedFeatures:
        """The computed features of all selected cells, for storing. Those of a single parent type are not stored."""
        return self._features[None].computed if None in self._features else ComputedFeatures()

    def get_features(self, partition: Partition | None = None) -> FeatureCache:
        """Return the features of one partition, or by default of all selected cells."""
        partition = partition or Partition(self.dataset.cell_mask)
        name = partition.parent_type
        if name not in self._features:
            if name is not None:
                logger.info("Processing the cells of type %r.", name)
            self._features[name] = FeatureCache(
                self.dataset, partition.cell_mask, self.config, self.context, self.memos[name]
            )
        return self._features[name]

    def get_umap(self) -> FloatMatrix:
        """Return a new float32 array of 2-D coordinates for all rows, with NaN for cells that are masked or empty."""
        features = self.get_features()
        return features.subset.expand_rows(features.get_umap().copy(), np.nan)

    def get_fits(self) -> list[AnnotationFit]:
        """Return one fit per partition."""
        if self._fits is None:
            self.labels.require_labels()
            fits = []
            for partition in split_partitions(self.dataset, self.labels):
                features = self.get_features(partition)
                prepared = prepare_training_labels(self.labels, features.subset, partition.parent_type)
                fits.append(annotate_cells(features, prepared))
            self._fits = fits
            self._pending_diagnostics = [fit.diagnostics for fit in fits]
        return self._fits

    def emit_diagnostics(self) -> None:
        """Warn about the labels of the latest fit, once."""
        while self._pending_diagnostics:
            self._pending_diagnostics.pop(0).emit()

    def discard_diagnostics(self) -> None:
        self._pending_diagnostics.clear()

    def annotate(self) -> Propagation:
        if self._propagation is None:
            self._propagation = build_propagation(
                self.dataset, self.labels, self.get_fits(), self.coarse_annotation, self.config, self.context
            )
        return self._propagation

    def suggest(self, request: SuggestionRequest) -> pd.DataFrame:
        catalog = create_gene_catalog(self.dataset, request.genes)
        return build_suggestion_table(self.list_partition_states(request.split_types), request, catalog)

    def explain(self, cell_index: int, options: GeneOptions) -> Explanation:
        for fit in self.get_fits():
            if fit.setup.features.subset.find_position(cell_index) is not None:
                return explain_cell(fit.classifier_fit, cell_index, fit.setup.prepared.classes, options)
        raise create_no_scores_error(self.dataset.cell_names[cell_index])

    def build_setup(self, partition: Partition | None = None) -> TrainingSetup:
        """Build the classifier for the labels, without fitting or calibrating it."""
        self.labels.require_labels()
        features = self.get_features(partition)
        parent_type = None if partition is None else partition.parent_type
        return build_training_setup(features, prepare_training_labels(self.labels, features.subset, parent_type))

    def audit_labels(self) -> LabelAudit:
        setup, out_of_fold = self.build_setup().cross_validate()
        label_errors = setup.score_label_errors(out_of_fold)
        return merge_label_errors([(setup, label_errors)], self.labels.cell_types.dtype)

    def restore_fit(self, cell_index: int, digests: list[str], dropped_label_indices: IndexArray) -> ClassifierFit:
        """Repeat the final fit of a stored annotation for the partition of one cell."""
        parents = self.dataset.covariates.parent_types
        partition = None
        if parents is not None:
            partition = get_partition(self.dataset, parents.codes[cell_index])
            if parents.codes[cell_index] < 0 or not self.labels.is_labeled[partition.cell_mask].any():
                raise create_no_scores_error(self.dataset.cell_names[cell_index])
        setup = self.build_setup(partition)
        if setup.digest not in digests:
            raise InputError("The cells, the embedding, the graph or the time have changed. Run `tl.propagate` again.")
        if self.config.method.spec.tune is not None:
            setup, _ = setup.cross_validate()
        is_dropped = np.isin(setup.features.subset.indices[setup.labels.cell_indices], dropped_label_indices)
        return setup.fit(setup.labels[~is_dropped])

    def without_partitions(self) -> AnnotationPipeline:
        """Return a pipeline over all selected cells, whose labels are the annotation of this one's partitions."""
        if self.dataset.covariates.parent_types is None:
            return self
        annotation = self.annotate().annotation
        dataset = replace(self.dataset, covariates=replace(self.dataset.covariates, parent_types=None))
        pipeline = AnnotationPipeline(dataset, self.config, self.context)
        pipeline.set_labels(LabelTable(annotation.labels, annotation.given_labels.codes >= 0, self.labels.hierarchy))
        return pipeline

    def list_partition_states(self, split_types: list[Any] | None) -> list[PartitionState]:
        if self.dataset.covariates.parent_types is None:
            return [PartitionState(self.get_features(), self.get_fits()[0] if self.labels.is_labeled.any() else None)]
        codes = select_split_codes(self.dataset, self.labels, split_types)
        refined_codes = find_refined_codes(self.dataset, self.labels)
        fits = dict(zip(refined_codes, self.get_fits(), strict=True)) if np.isin(codes, refined_codes).any() else {}
        partitions = {code: get_partition(self.dataset, code) for code in codes}
        return [
            PartitionState(self.get_features(partition), fits.get(code), partition.parent_type)
            for code, partition in partitions.items()
        ]
