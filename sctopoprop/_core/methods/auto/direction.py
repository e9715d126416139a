"""Selects by leave-one-out cross-validation how strongly the transitions follow a time or given transitions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sctopoprop._core.graph.transitions import apply_time_bias, compute_transition_matrix
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.linalg.kernel_ridge import fit_with_leave_one_out
from sctopoprop._core.methods.auto.classifier import AutoClassifier
from sctopoprop._core.methods.auto.label_noise import compute_noise_variances
from sctopoprop._core.methods.protocol import Direction
from sctopoprop._core.preprocessing.smoothing import blend_with_neighborhood
from sctopoprop._utils.arrays import encode_one_hot
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import CSRMatrix, FloatVector

MIN_IMPROVEMENT = 1e-6  # above rounding error


def apply_direction(classifier: AutoClassifier, direction: Direction, labels: TrainingLabels) -> AutoClassifier:
    """Return the classifier on the directed transition matrix, with the weight of the direction recorded."""
    params = classifier.params
    undirected = classifier.transition_matrix

    def build_matrix(weight: float) -> CSRMatrix:
        if direction.time is not None:
            return compute_transition_matrix(apply_time_bias(undirected, direction.time, weight, params.tau))
        return CSRMatrix((1 - weight) * undirected + CSRMatrix(direction.transition_matrix) * weight, dtype=np.float32)

    if direction.time is not None:
        name = "beta"
        weight = params.beta
        candidates = params.candidate_betas
    elif direction.transition_matrix is not None:
        name = "transitions_share"
        weight = None
        candidates = params.candidate_transition_weights
    else:
        return classifier
    if weight is None:
        weight = select_direction_weight(classifier, labels, build_matrix, candidates)
        logger.info("Selected %s=%g by leave-one-out cross-validation.", name, weight)
    if weight:
        classifier = classifier.with_transition_matrix(build_matrix(weight))
    return replace(classifier, selected_params={name: weight})


def select_direction_weight(
    classifier: AutoClassifier,
    labels: TrainingLabels,
    build_matrix: Callable[[float], CSRMatrix],
    candidates: Sequence[float],
) -> float:
    """Return the candidate with the lowest squared error, or 0 if none is significantly better than no direction."""
    params = classifier.params
    embedding = classifier.embedding
    labels = labels.subsample(params.max_support_points, classifier.seed)
    if len(labels) < params.min_direction_labels:
        return 0.0
    targets = encode_one_hot(labels.class_indices, labels.n_classes)
    noise_variances = compute_noise_variances(labels, params)

    def compute_losses(matrix: CSRMatrix) -> FloatVector:
        walk_probabilities = matrix[labels.cell_indices]
        for _ in range(embedding.params.n_steps - 1):
            walk_probabilities = walk_probabilities @ matrix
        smoothed = blend_with_neighborhood(
            embedding.scaled[labels.cell_indices], walk_probabilities @ embedding.scaled, embedding.params.self_weight
        )
        _, predictions = fit_with_leave_one_out(smoothed, targets, params.length_scale, noise_variances)
        return ((predictions - targets) ** 2).sum(axis=1)

    candidate_losses = np.array([compute_losses(build_matrix(weight)) for weight in candidates])
    improvements = compute_losses(embedding.transition_matrix) - candidate_losses
    margins = params.min_standard_errors * improvements.std(axis=1, ddof=1) / np.sqrt(len(labels))
    lower_bounds = improvements.mean(axis=1) - margins
    return candidates[lower_bounds.argmax()] if lower_bounds.max() > MIN_IMPROVEMENT else 0.0
