"""The annotation of one set of cells: classifier, label checks, calibration and open-set detection."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.cross_validation import FoldFits, OutOfFoldScores
from sctopoprop._core.methods.protocol import Classifier, Direction, FittedClassifier
from sctopoprop._core.uncertainty.label_errors import LabelErrorScores, drop_suspect_labels, score_label_errors
from sctopoprop._core.uncertainty.prediction_sets import (
    Calibration,
    apply_thresholds,
    fit_calibration,
    get_min_calibration_size,
)
from sctopoprop._core.uncertainty.temperature import apply_temperature
from sctopoprop._domain.digests import compute_classifier_digest
from sctopoprop._domain.result import AnnotationResult, Diagnostics
from sctopoprop._pipeline.direction import compute_direction
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.label_preparation import PreparedLabels
from sctopoprop._pipeline.open_set import OpenSetResult, detect_open_set_cells, prepare_open_set_features
from sctopoprop._utils.arrays import make_slices
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import FloatMatrix, IndexArray


@dataclass(frozen=True)
class TrainingSetup:
    """A classifier that is ready to be fitted, with all that it was built from."""

    features: FeatureCache
    prepared: PreparedLabels
    direction: Direction
    classifier: Classifier
    labels: TrainingLabels  # with the coarse labels resolved

    @property
    def digest(self) -> str:
        given_time = self.direction.time if self.features.config.direction.time_key else None
        return compute_classifier_digest(self.features.digest, given_time, self.direction.transition_matrix)

    def fit(self, labels: TrainingLabels) -> ClassifierFit:
        fitted = self.classifier.fit(labels)
        scores = fitted.decision_function()
        predicted_classes = self.features.context.map_row_blocks(lambda rows: scores[rows].argmax(axis=1), len(scores))
        return ClassifierFit(self, labels, fitted, scores, predicted_classes)

    def cross_validate(self) -> tuple[TrainingSetup, OutOfFoldScores]:
        """Return the setup with any hyperparameters that the method estimates, and its out-of-fold scores."""
        features = self.features
        if (tune := features.config.method.spec.tune) is not None:
            classifier, out_of_fold = tune(self.classifier, self.labels)
            return replace(self, classifier=classifier), out_of_fold
        folds = FoldFits.from_labels(self.classifier.fit, self.labels, features.seed, features.context)
        return self, folds.predict(lambda fitted, cells: fitted.decision_function(cells), features.context)

    def score_label_errors(self, out_of_fold: OutOfFoldScores) -> LabelErrorScores:
        features = self.features
        embedding = features.get_smoothed_embedding()
        return score_label_errors(embedding, self.labels, out_of_fold, features.seed, features.context)


@dataclass(frozen=True, eq=False)
class ClassifierFit:
    setup: TrainingSetup
    labels: TrainingLabels  # without those that were dropped as suspect
    fitted: FittedClassifier
    scores: FloatMatrix
    predicted_classes: IndexArray


@dataclass(frozen=True)
class AnnotationFit:
    """The result for one set of cells, with the fit that produced it."""

    classifier_fit: ClassifierFit
    calibration: Calibration
    label_errors: LabelErrorScores
    result: AnnotationResult
    diagnostics: Diagnostics

    @property
    def setup(self) -> TrainingSetup:
        return self.classifier_fit.setup


def build_training_setup(features: FeatureCache, prepared: PreparedLabels) -> TrainingSetup:
    method = features.config.method
    direction = compute_direction(features, prepared)
    if direction.time is not None and not method.spec.supports_time:
        logger.warning("method=%r is undirected, so the time does not affect its labels.", method.method)
    classifier = method.spec.build(features, method.create_params(), direction, prepared.fine_labels)
    return TrainingSetup(features, prepared, direction, classifier, prepared.resolve_coarse_labels(classifier))


def annotate_cells(features: FeatureCache, prepared: PreparedLabels) -> AnnotationFit:
    spec = features.config.method.spec
    config = features.config.uncertainty
    setup = build_training_setup(features, prepared)
    logger.info(
        "Propagating %d labels (%d cell types) to %d cells.",
        len(setup.labels),
        len(prepared.classes),
        len(features.subset),
    )
    features.get_smoothed_embedding()  # both tasks need it
    # A fit on few labels mostly holds the GIL, so the label-independent features are computed concurrently.
    (fit, out_of_fold, label_errors), _ = features.context.run_concurrently(
        partial(_fit_validated_labels, setup), partial(prepare_open_set_features, features)
    )

    # Weak labels are not cross-validated, so with any of them the sets rely on the implied distribution.
    n_required_labels = get_min_calibration_size(config.coverage) if fit.labels.is_manual.all() else 0
    prior = spec.temperature_prior if config.calibrate else None
    calibration = fit_calibration(fit.scores, out_of_fold, prior, len(out_of_fold.labels) >= n_required_labels)

    open_set = detect_open_set_cells(features, fit.labels, fit.predicted_classes, prepared.is_undescribed)
    result = build_annotation_result(fit.scores, calibration, config.coverage, open_set, features.context)
    result = result.restrict_to_candidate_classes(prepared.coarse_label_indices, prepared.candidate_class_mask)
    diagnostics = Diagnostics(
        suspect_cell_names=features.dataset.cell_names[features.subset.indices[label_errors.suspect_cell_indices]],
        excluded_types=prepared.excluded_types,
        n_cross_validated_labels=len(out_of_fold.labels),
        n_required_labels=n_required_labels,
        coverage=config.coverage,
    )
    return AnnotationFit(fit, calibration, label_errors, result, diagnostics)


def _fit_validated_labels(setup: TrainingSetup) -> tuple[ClassifierFit, OutOfFoldScores, LabelErrorScores]:
    setup, out_of_fold = setup.cross_validate()
    errors = setup.score_label_errors(out_of_fold)
    drops_labels = setup.features.config.method.spec.drops_suspect_labels
    return setup.fit(drop_suspect_labels(setup.labels, errors) if drops_labels else setup.labels), out_of_fold, errors


def build_annotation_result(
    scores: FloatMatrix,
    calibration: Calibration,
    coverage: float,
    open_set: OpenSetResult,
    context: ComputeContext,
) -> AnnotationResult:
    probabilities = np.empty(scores.shape, np.float32)
    prediction_sets = np.empty(scores.shape, bool)
    has_scores = np.empty(len(scores), bool)
    error_probabilities = np.empty(len(scores), np.float32)
    thresholds = calibration.compute_thresholds(coverage, scores.shape[1])

    def fill_block(rows: slice) -> None:
        block_scores = np.asfortranarray(scores[rows])  # so that reductions over the classes are vector operations
        block = apply_temperature(block_scores, calibration.temperature)
        probabilities[rows] = block
        has_scores[rows] = block_scores.max(axis=1) > 0
        error_probabilities[rows] = 1 - block.max(axis=1)
        prediction_sets[rows] = apply_thresholds(probabilities[rows], thresholds)

    context.map(fill_block, make_slices(len(scores), NumpyBackend.block_values // scores.shape[1]))
    prediction_sets[~has_scores] = True
    return AnnotationResult(
        probabilities=probabilities,
        prediction_sets=prediction_sets,
        has_data=np.ones(len(scores), bool),
        has_scores=has_scores,
        error_probabilities=error_probabilities,
        novelty_scores=open_set.novelty_scores,
        population_ids=open_set.population_ids,
        is_low_quality=open_set.is_low_quality,
        is_doublet=open_set.is_doublet,
        is_unassigned=open_set.is_novel | open_set.is_low_quality | ~has_scores,
    )
