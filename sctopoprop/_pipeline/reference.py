"""Builds a model from a labeled reference."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sctopoprop._core.inductive.nystrom import NystromScorer
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.mapping.metacells import MetacellParams, Metacells, fit_metacells
from sctopoprop._core.neighbors.search import find_neighbors
from sctopoprop._core.novelty.populations import detect_unknown_populations
from sctopoprop._domain.digests import hash_cell_names
from sctopoprop._domain.modality import Modality
from sctopoprop._domain.reference_model import NoveltyModel, ReferenceModel
from sctopoprop._domain.result import CalibrationKind, Diagnostics
from sctopoprop._pipeline.annotation import AnnotationFit, annotate_cells
from sctopoprop._pipeline.antibodies import fit_joint_embedding
from sctopoprop._pipeline.count_features import read_counts
from sctopoprop._pipeline.embedding import fit_embedding
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.label_preparation import prepare_training_labels
from sctopoprop._pipeline.open_set import build_labeled_tree
from sctopoprop._pipeline.pipeline import AnnotationPipeline
from sctopoprop._pipeline.scoring import compute_log_neighbor_distances
from sctopoprop._utils.arrays import normalize_rows
from sctopoprop._utils.logging import logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix


@dataclass(frozen=True)
class NoveltyModelParams:
    reference_score_weight: Chosen[float] = 0.5  # of the neighbors' own novelty, in a query cell's score
    threshold_quantile: Chosen[float] = 0.999  # of the scores of the reference cells
    threshold_margin: Chosen[float] = 0.5


def fit_reference_model(
    pipeline: AnnotationPipeline, umap: FloatMatrix | None = None
) -> tuple[ReferenceModel, Diagnostics]:
    """Fit on the precomputed embedding if the data set has one, and otherwise on a new projection of its genes.

    `umap` has the UMAP coordinates of each cell of the data set, onto which queries are projected.
    """
    dataset = pipeline.dataset
    context = pipeline.context
    config = pipeline.config.with_options(find_unknown=False)
    expression = None
    genes = None
    projection = None
    if dataset.embedding is None:
        expression = dataset.get_expression().to_count_scale()
        fitted = fit_embedding(expression, dataset.cell_mask, config, context)
        embedding = fitted.cells.select_cells(dataset.cell_mask)
        first_coordinates = fitted.first_coordinates
        projection = fitted.projection.drop_unused_columns()
        genes = np.asarray(expression.feature_names[fitted.projection.library_size_weights > 0], dtype=str)
        logger.info("The model will read the features of a query.")
    else:
        embedding = dataset.embedding.select_cells(dataset.cell_mask)
        first_coordinates = dataset.embedding.coordinates[:, 0]
        logger.info("The model will read obsm[%r] of a query.", embedding.key)
    antibodies = None
    if dataset.load_antibodies is not None:
        antibodies, embedding = fit_joint_embedding(
            dataset.load_antibodies(), embedding, dataset.cell_mask, config, context
        )

    features = FeatureCache(dataset, dataset.cell_mask, config, context, pipeline.memos[None], embedding)
    fit = annotate_cells(features, prepare_training_labels(pipeline.labels, features.subset))
    scorer = fit.classifier_fit.fitted.build_inductive_scorer(
        fit.classifier_fit.scores, features.embedding.copy(), features.get_metric(config.method.spec.graph)
    )
    novelty = _fit_novelty_model(fit, scorer)
    if umap is not None:
        umap = umap[features.subset.indices[scorer.reference_indices]]
    has_counts = (
        expression is not None and expression.has_transcript_counts and expression.normalization.kind == "counts"
    )
    model = ReferenceModel(
        method=config.method.method,
        classes=fit.setup.prepared.classes.tolist(),
        parents={str(child): str(parent) for child, parent in pipeline.labels.hierarchy.parents.items()},
        terms=pipeline.labels.hierarchy.terms,
        colors=None,
        selected_params=dict(fit.setup.classifier.get_outputs().selected_params),
        genes=genes,
        projection=projection,
        assay=dataset.embedded_assay,
        use_rep=None if dataset.embedding is None else dataset.embedding.key,
        antibodies=antibodies,
        metacells=_fit_metacells(expression, fit, scorer, novelty) if expression and has_counts else None,
        scorer=scorer,
        umap=umap if umap is not None and np.isfinite(umap).all(axis=1).any() else None,
        novelty=novelty,
        calibration=fit.calibration,
        calibration_kind=CalibrationKind.ESTIMATE.value,
        coverage=float(config.uncertainty.coverage),
        reference_name_hashes=hash_cell_names(dataset.cell_names[embedding.subset.indices]),
        reference_first_coordinates=first_coordinates[embedding.subset.indices],
    )
    return model, fit.diagnostics


def _fit_metacells(expression: Modality, fit: AnnotationFit, scorer: NystromScorer, novelty: NoveltyModel) -> Metacells:
    """Use the scorer's assigned cells. A manual label that is not suspect overrides the predicted class."""
    features = fit.setup.features
    labels = fit.classifier_fit.labels
    manual_classes = labels[labels.is_manual].to_codes(len(features.subset))[scorer.reference_indices]
    codes = np.where(manual_classes >= 0, manual_classes, novelty.reference_classes)
    sample = TrainingLabels.from_codes(codes, labels.n_classes).subsample(MetacellParams().max_cells, features.seed)
    rows = features.subset.indices[scorer.reference_indices[sample.cell_indices]]
    read_chunk = partial(read_counts, expression.normalization, expression.feature_mask)
    counts = expression.matrix.load_rows(rows, features.context, read_chunk)
    coordinates = normalize_rows(scorer.reference_embedding[sample.cell_indices])
    return fit_metacells(counts, coordinates, sample.class_indices, features.seed, features.context)


def _fit_novelty_model(
    fit: AnnotationFit, scorer: NystromScorer, params: NoveltyModelParams = NoveltyModelParams()
) -> NoveltyModel:
    features = fit.setup.features
    cells = scorer.reference_indices
    # An unknown population of the reference stays unknown in every query, so the test is strict.
    classifier_fit = fit.classifier_fit
    labeled = build_labeled_tree(features, classifier_fit.labels, classifier_fit.predicted_classes, is_strict=True)
    is_undescribed = fit.setup.prepared.is_undescribed
    is_unknown = detect_unknown_populations(labeled, features.context, is_undescribed=is_undescribed)[cells] >= 0
    neighbors = find_neighbors(
        scorer.reference_embedding, scorer.n_neighbors, scorer.metric, features.seed, features.context
    )
    log_distances = compute_log_neighbor_distances(neighbors, scorer.metric)
    scores = fit.result.novelty_scores[cells] * params.reference_score_weight
    leave_one_out_scores = scorer.compute_weights(neighbors) @ (scores - log_distances) + log_distances
    threshold = (
        float(np.quantile(leave_one_out_scores[~is_unknown], params.threshold_quantile)) + params.threshold_margin
    )
    scores[is_unknown] = np.maximum(scores[is_unknown], threshold + params.threshold_margin)
    is_assigned = fit.result.has_scores[cells] & ~is_unknown
    reference_classes = np.where(is_assigned, fit.classifier_fit.predicted_classes[cells], -1)
    return NoveltyModel(log_distances, scores, threshold, reference_classes)
