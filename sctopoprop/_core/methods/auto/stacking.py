"""Weights the experts and the neighbors by their cross-validated Brier score (stacked regressions, Breiman 1996)."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.classifier import AutoClassifier, FittedAutoClassifier
from sctopoprop._core.methods.auto.params import AutoParams
from sctopoprop._core.methods.cross_validation import CrossValidationParams, FoldFits, OutOfFoldScores
from sctopoprop._utils.arrays import encode_one_hot
from sctopoprop._utils.typing import FloatMatrix, FloatVector


def stack_experts(classifier: AutoClassifier, labels: TrainingLabels) -> tuple[AutoClassifier, OutOfFoldScores]:
    """Return the classifier with the estimated weights, and its out-of-fold scores."""
    context = classifier.context
    validation = CrossValidationParams(sufficient_label_count=classifier.params.max_regression_labels)
    folds = FoldFits.from_labels(classifier.fit, labels, classifier.seed, context, validation)
    if folds.fits:
        classifier = replace(classifier, params=_estimate_weights(classifier, folds))
    return classifier, folds.predict(
        lambda fitted, cell_indices: replace(fitted, classifier=classifier).decision_function(cell_indices), context
    )


def fit_convex_weights(errors: FloatMatrix, prior: ArrayLike, precision: float) -> FloatVector:
    """Minimize `|weights @ errors|^2 + precision * |weights - prior|^2` over non-negative weights that sum to 1."""
    from scipy.optimize import nnls

    # On the simplex the objective is a homogeneous quadratic, so a soft constraint on the sum only scales its optimum.
    n_weights = len(errors)
    deviations = np.eye(n_weights) - np.asarray(prior)
    quadratic = (errors @ errors.T).astype(float) + precision * deviations @ deviations.T
    eigenvalues, eigenvectors = np.linalg.eigh(quadratic / np.trace(quadratic))
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    weights, _ = nnls(np.vstack([root, np.ones(n_weights)]), np.r_[np.zeros(n_weights), 1])
    return weights / weights.sum()


def _estimate_weights(classifier: AutoClassifier, folds: FoldFits[FittedAutoClassifier]) -> AutoParams:
    params = classifier.params
    held_out = folds.subsample(params.max_stacking_labels, classifier.seed).predict(
        FittedAutoClassifier.score_experts, classifier.context
    )
    labels = held_out.labels
    errors = held_out.scores - encode_one_hot(labels.class_indices, labels.n_classes)[:, None, None]
    label_weights = labels.compute_weights(np.mean([fitted.class_sizes for fitted in folds.fits], axis=0))
    errors *= np.sqrt(label_weights)[:, None, None, None]
    errors = np.moveaxis(errors, 0, 2).reshape(2, len(params.expert_weights), -1)

    precision = params.stacking_prior_precision
    source_prior = np.array([1 - params.neighbor_weight, params.neighbor_weight])
    expert_weights = fit_convex_weights(np.tensordot(source_prior, errors, 1), params.expert_weights, precision)
    _, neighbor_weight = fit_convex_weights(expert_weights @ errors, source_prior, precision)
    return replace(params, expert_weights=tuple(expert_weights.tolist()), neighbor_weight=float(neighbor_weight))
