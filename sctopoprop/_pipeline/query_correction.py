"""Batch correction of a query in the reference's space, and the stored classifier's scores after it."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.structure import compute_correction_weight
from sctopoprop._core.neighbors.protocol import NeighborIndex
from sctopoprop._core.preprocessing.batch_correction import BatchCorrectionParams, correct_batches
from sctopoprop._core.preprocessing.batch_effect import BatchEffectParams
from sctopoprop._core.uncertainty.temperature import apply_temperature
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._pipeline.query_graph import QueryGraph
from sctopoprop._pipeline.scoring import score_query
from sctopoprop._utils.arrays import compute_group_means
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

BLOCK_ROWS = 1024
# `compute_correction_weight` already accounts for the query's composition.
QUERY_CORRECTION = BatchCorrectionParams(effect=BatchEffectParams(composition_variance=0, min_mahalanobis_shift=0.1))


@dataclass(frozen=True, eq=False)
class CorrectedQuery:
    weight: float  # of the correction, from 0 for a query of one cell type to 1
    coordinates: FloatMatrix
    scores: FloatMatrix
    uncorrected_sample_scores: FloatMatrix


@dataclass(frozen=True, eq=False)
class QueryComparison:
    """The result of comparing a query with the reference, in gene space or in the embedding."""

    scores: FloatMatrix
    accuracy: float  # as estimated from the agreement of two classifiers
    shift_weight: float
    novelty_scores: FloatVector
    population_ids: IndexArray
    unknown_probabilities: FloatVector | float
    match: ReferenceMatch


def correct_query(
    model: ReferenceModel,
    index: NeighborIndex,
    coordinates: FloatMatrix,
    batch_codes: list[IndexArray],
    graph: QueryGraph,
    seed: int,
    context: ComputeContext,
) -> CorrectedQuery:
    def predict_probabilities(points: FloatMatrix) -> FloatMatrix:
        scores, _ = score_query(model, index, points, context)
        return context.map_row_blocks(
            lambda rows: apply_temperature(scores[rows], model.calibration.temperature), len(scores), BLOCK_ROWS
        )

    reference = model.scorer.reference_embedding
    reference_classes = model.scorer.reference_scores.argmax(axis=1)
    root_sizes = np.sqrt(np.bincount(reference_classes, minlength=len(model.classes)))
    sample_scores = predict_probabilities(coordinates[graph.sample])
    cluster_probabilities = graph.clusters.compute_means(sample_scores)
    weight = compute_correction_weight(
        cluster_coordinates=graph.clusters.compute_means(coordinates[graph.sample]),
        cluster_probabilities=cluster_probabilities,
        cluster_weights=graph.clusters.compute_balanced_weights(cluster_probabilities.argmax(axis=1)),
        class_centroids=compute_group_means(reference, reference_classes, len(model.classes)),
        class_priors=root_sizes / root_sizes.sum(),
    )
    corrected = coordinates
    if weight > 0:
        single_batch = [np.zeros(len(coordinates), int)]
        aligned = correct_batches(coordinates, batch_codes or single_batch, seed, context, reference, QUERY_CORRECTION)
        corrected = coordinates + weight * (aligned - coordinates)
    is_scored = len(sample_scores) == len(coordinates) and np.array_equal(corrected, coordinates)
    scores = sample_scores if is_scored else predict_probabilities(corrected)
    return CorrectedQuery(weight, corrected, scores, sample_scores)
