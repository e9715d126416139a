"""Runs a method or a baseline with a given set of training cells."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.baselines import INDUCTIVE_BASELINES, TRANSDUCTIVE_BASELINES
from sctopoprop._core.methods.registry import DEFAULT_METHOD, METHODS
from sctopoprop._core.metrics import Predictions
from sctopoprop._core.preprocessing.pca import PCAParams
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.covariates import Covariates
from sctopoprop._domain.dataset import CellDataset, PrecomputedEmbedding
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.label_table import LabelTable, encode_labels, expand_cluster_labels, get_type_indices
from sctopoprop._pipeline.antibodies import fit_joint_embedding
from sctopoprop._pipeline.embedding import fit_embedding
from sctopoprop._pipeline.memo import Memo
from sctopoprop._pipeline.pipeline import AnnotationPipeline, MemoTable
from sctopoprop._pipeline.query import Query
from sctopoprop._pipeline.reference import fit_reference_model
from sctopoprop._pipeline.scoring import annotate_query_independently
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray


@dataclass(frozen=True)
class _EmbeddedCells:
    """All cells in an embedding that was fitted on the training cells, with the features of the training cells."""

    embedding: PrecomputedEmbedding
    corrected_memos: MemoTable = field(default_factory=lambda: defaultdict(Memo))
    uncorrected_memos: MemoTable = field(default_factory=lambda: defaultdict(Memo))


@dataclass
class EvaluationRunner:
    """Fits on the cells in `train_mask` only. Label-independent features are shared between the calls of `predict`."""

    dataset: CellDataset
    config: AnnotationConfig
    context: ComputeContext
    cell_types: pd.Index
    train_mask: BoolMask
    hierarchy: TypeHierarchy = field(default_factory=TypeHierarchy)
    _embeddings: dict[PCAParams | None, _EmbeddedCells] = field(default_factory=dict)

    def predict(self, method: str, label_codes: IndexArray, test_mask: BoolMask, **options: Any) -> Predictions:
        """Label the cells in `test_mask`: transductively if all are training cells, and otherwise inductively.

        `label_codes` has an index into `cell_types`, or -1, for each cell. `options` are those of `tl.propagate`.
        """
        is_baseline = method not in METHODS
        config = self.config.with_options(
            method=DEFAULT_METHOD if is_baseline else method, find_unknown=False, **options
        )
        cells = self._embed_cells(config)
        pipeline = self._create_pipeline(cells, config, is_baseline)
        pipeline.set_labels(self._create_labels(label_codes, pipeline.dataset))
        if is_baseline:
            scores = self._score_baseline(method, pipeline, cells.embedding.coordinates)
            return Predictions.from_scores(np.where(cells.embedding.has_data[test_mask, None], scores[test_mask], 0))

        if self.train_mask[test_mask].all():
            (fit,) = pipeline.get_fits()
            classes = fit.setup.prepared.classes
            result = fit.result.expand_rows(fit.setup.features.subset)
        else:
            model, _ = fit_reference_model(pipeline)
            classes = pd.Index(model.classes)
            query = Query(cells.embedding.select_cells(test_mask))
            labeled = annotate_query_independently(model, query, config.uncertainty, self.context)
            result = labeled.result.expand_rows(query.embedding.subset)
        columns = get_type_indices(classes, self.cell_types)
        probabilities = np.zeros((test_mask.sum(), len(self.cell_types)), np.float32)
        probabilities[:, columns] = result.probabilities[test_mask]
        prediction_sets = np.zeros(probabilities.shape, bool)
        prediction_sets[:, columns] = result.prediction_sets[test_mask]
        class_indices = np.where(result.has_scores[test_mask], probabilities.argmax(axis=1), -1)
        return Predictions(class_indices, probabilities, prediction_sets)

    def _embed_cells(self, config: AnnotationConfig) -> _EmbeddedCells:
        precomputed = self.dataset.embedding
        recipe = config.method.spec.embedding_recipe if precomputed is None else None
        if recipe in self._embeddings:
            return self._embeddings[recipe]
        if precomputed is None:
            # Genes that are flagged in var were selected on all cells.
            expression = replace(self.dataset.get_expression(), highly_variable_mask=None)
            precomputed = fit_embedding(expression, self.train_mask, config, self.context).cells
        selected = precomputed.select_cells(self.dataset.cell_mask)
        if self.dataset.load_antibodies is not None:
            antibodies = self.dataset.load_antibodies()
            _, selected = fit_joint_embedding(antibodies, selected, self.train_mask, config, self.context)
        coordinates = selected.subset.expand_rows(selected.coordinates, 0)
        embedding = PrecomputedEmbedding(selected.key, coordinates, selected.subset.to_mask())
        self._embeddings[recipe] = _EmbeddedCells(embedding)
        return self._embeddings[recipe]

    def _create_pipeline(
        self, cells: _EmbeddedCells, config: AnnotationConfig, is_baseline: bool
    ) -> AnnotationPipeline:
        """Return a pipeline on the training cells, with no batches for a baseline and no time if it is unsupported."""
        cell_mask = self.train_mask & cells.embedding.has_data
        covariates = self.dataset.covariates
        time = covariates.time if config.direction.time_key and config.method.spec.supports_time else None
        if time is not None and pd.Series(time[cell_mask]).nunique() < 2:
            time = None
        batches = () if is_baseline else covariates.batches
        dataset = CellDataset(
            cell_names=self.dataset.cell_names,
            cell_mask=cell_mask,
            embedding=cells.embedding,
            covariates=Covariates(batches=batches, clusters=covariates.clusters, time=time),
        )
        memos = cells.corrected_memos if batches else cells.uncorrected_memos
        return AnnotationPipeline(dataset, config, self.context, memos)

    def _create_labels(self, label_codes: IndexArray, dataset: CellDataset) -> LabelTable:
        labels = pd.Categorical.from_codes(label_codes, self.cell_types)
        clusters = dataset.covariates.clusters
        if clusters is None:
            return LabelTable.from_manual(labels, self.hierarchy)
        majority_types = pd.crosstab(clusters, labels).idxmax(axis=1)
        labels = expand_cluster_labels(majority_types, clusters, dataset.sort_cells(self.context), (), self.config.seed)
        return LabelTable(labels, np.zeros(dataset.n_obs, bool), self.hierarchy)

    def _score_baseline(self, name: str, pipeline: AnnotationPipeline, coordinates: FloatMatrix) -> FloatMatrix:
        """Return scores for all cells. A baseline ignores the coarse labels."""
        features = pipeline.get_features()
        codes = encode_labels(pipeline.labels.cell_types, self.cell_types)[features.subset.indices]
        is_coarse = np.isin(codes, np.flatnonzero(self.hierarchy.find_coarse_types(self.cell_types)))
        labels = TrainingLabels.from_codes(np.where(is_coarse, -1, codes), len(self.cell_types))
        if name in INDUCTIVE_BASELINES:
            return INDUCTIVE_BASELINES[name](features.embedding, labels, coordinates, self.context)
        return features.subset.expand_rows(TRANSDUCTIVE_BASELINES[name](features, labels), 0)
