"""Classifiers in the query's own principal components, which contain none of the reference's technical variation."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.lda import fit_lda
from sctopoprop._core.mapping.clusters import Microclusters
from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._utils.arrays import EPSILON, compute_squared_norms, softmax, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

BLOCK_ROWS = 1024  # a block has a column per metacell


@dataclass(frozen=True)
class DiscriminantParams:
    temperature: Chosen[float] = 2.0  # above 1, because clusters and pseudo-labels overstate the separation
    min_pseudo_labels: Chosen[int] = 20  # a class with fewer keeps its probabilities in self-training
    prior_exponent: Chosen[float] = 0.5


def classify_by_metacells(
    coordinates: FloatMatrix,
    metacell_coordinates: FloatMatrix,
    profiles: ReferenceProfiles,
    clusters: Microclusters,
    class_composition: FloatVector,
    context: ComputeContext,
    params: DiscriminantParams = DiscriminantParams(),
) -> FloatMatrix:
    """Apply mixture discriminant analysis (Hastie and Tibshirani 1996), with a Gaussian at each metacell.

    Their covariance is that within the query's clusters, and their mean is moved to the query's.
    """
    sample = coordinates[clusters.sample_indices]
    composition = profiles.distribute_weights(class_composition)
    offset = sample.mean(axis=0) - composition @ metacell_coordinates / (composition.sum() + EPSILON)
    whitening = fit_lda(sample, clusters.sample_codes, len(clusters.sizes)).whitening
    means = (metacell_coordinates + offset) @ whitening
    weights = whitening @ means.T / np.float32(params.temperature)
    bias = np.log(profiles.metacell_priors) - compute_squared_norms(means) / (2 * params.temperature)
    return context.map_row_blocks(
        lambda rows: softmax(coordinates[rows] @ weights + bias) @ profiles.class_indicators,
        len(coordinates),
        BLOCK_ROWS,
    )


def self_train(
    coordinates: FloatMatrix,
    probabilities: FloatMatrix,
    sample_indices: IndexArray,
    context: ComputeContext,
    params: DiscriminantParams = DiscriminantParams(),
) -> FloatMatrix:
    """Fit LDA to the pseudo-labels of the sample, and redistribute the probability of its classes by its posterior."""
    pseudo_labels = probabilities[sample_indices].argmax(axis=1)
    counts = np.bincount(pseudo_labels)
    classes = np.flatnonzero(counts >= params.min_pseudo_labels)
    if len(classes) < 2:
        return probabilities.copy()
    is_used = np.isin(pseudo_labels, classes)
    lda = fit_lda(coordinates[sample_indices[is_used]], np.searchsorted(classes, pseudo_labels[is_used]), len(classes))
    log_priors = params.prior_exponent * np.log(counts[classes], dtype=np.float32)

    def refit_block(rows: slice) -> FloatMatrix:
        refitted = probabilities[rows].copy()
        logits = lda.classifier.decision_function(coordinates[rows]) / params.temperature + log_priors
        refitted[:, classes] = softmax(logits) * sum_rows(refitted[:, classes])[:, None]
        return refitted

    return context.map_row_blocks(refit_block, len(coordinates))
