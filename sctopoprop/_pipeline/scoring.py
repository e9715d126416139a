"""Scores query cells with a reference model, each independently of the others."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.inductive.nystrom import NystromScorer
from sctopoprop._core.mapping.markers import score_markers, score_pooled_markers
from sctopoprop._core.neighbors.protocol import KNNResult, NeighborIndex
from sctopoprop._domain.config import UncertaintyConfig
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._domain.reference_model import NoveltyModel, ReferenceModel
from sctopoprop._domain.result import AnnotationResult
from sctopoprop._pipeline.annotation import build_annotation_result
from sctopoprop._pipeline.open_set import OpenSetResult
from sctopoprop._pipeline.query import Query
from sctopoprop._utils.arrays import get_row_maxima, interpolate, make_slices, normalize_scores, subsample, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector

MIN_SQUARED_DISTANCE = 1e-9  # saved models rely on it


@dataclass(frozen=True)
class IndependentScoringParams:
    full_loading_fraction: Chosen[float] = 0.7  # below this `loading_fraction`, the multinomial classifier is added
    min_marker_score: Chosen[float] = 0.13  # below it, a cell is unknown
    full_marker_score: Chosen[float] = 0.5  # below it, a cell's certainty falls in proportion
    marker_novelty_weight: Chosen[float] = 2.0
    # The distance of a query from the reference is a median over this sample.
    min_distance_sample_size: Chosen[int] = 50
    max_distance_sample_size: Chosen[int] = 300


@dataclass(frozen=True, eq=False)
class QueryAnnotation:
    """One row per cell of a `Query`."""

    result: AnnotationResult
    temperature: float | None
    match: ReferenceMatch
    coordinates: FloatMatrix  # in the reference's space, after any batch correction


def annotate_query_independently(
    model: ReferenceModel,
    query: Query,
    config: UncertaintyConfig,
    context: ComputeContext,
    index: NeighborIndex | None = None,
    params: IndependentScoringParams = IndependentScoringParams(),
) -> QueryAnnotation:
    """With metacells, a cell's certainty is the lower of the stored and the multinomial classifier's probability.

    `index` is the result of `model.scorer.build_index`, if the caller already has it.
    """
    coordinates = query.embedding.coordinates
    temperature = model.calibration.temperature
    if not len(coordinates):
        result = AnnotationResult.create_uninformative(0, len(model.classes))
        return QueryAnnotation(result, temperature, ReferenceMatch(), coordinates)
    index = index or model.scorer.build_index(context)
    scores, novelty_scores = score_query(model, index, coordinates, context)
    is_novel = novelty_scores > model.novelty.threshold
    gene_inputs = query.gene_inputs
    if gene_inputs is not None:
        marker_scores = np.clip(score_markers(gene_inputs.tests.marker_counts), 0, 1)
        is_novel |= marker_scores < params.min_marker_score
        novelty_scores += params.marker_novelty_weight * (1 - marker_scores)
        if (weight := gene_inputs.get_projection_weight(params.full_loading_fraction)) < 1:
            scores = interpolate(gene_inputs.tests.probabilities, normalize_scores(scores), weight)
    no_populations = np.full(len(scores), -1)
    is_rejected = is_novel & config.find_unknown
    open_set = OpenSetResult(novelty_scores, no_populations, is_rejected, query.is_low_quality, query.is_doublet)
    result = build_annotation_result(scores, model.calibration, config.coverage, open_set, context)
    certainties = np.where(is_novel, 0, get_row_maxima(result.probabilities))
    if gene_inputs is None:
        match = ReferenceMatch(log_distance_ratio=compute_log_distance_ratio(model, index, coordinates, context))
    else:
        tests = gene_inputs.tests
        certainties = np.minimum(certainties, tests.probabilities[np.arange(len(scores)), result.best_classes])
        certainties *= np.minimum(marker_scores / params.full_marker_score, 1)
        match = ReferenceMatch(marker_score=score_pooled_markers(tests.marker_counts))
    return QueryAnnotation(replace(result, error_probabilities=1 - certainties), temperature, match, coordinates)


def compute_log_distance_ratio(
    model: ReferenceModel,
    index: NeighborIndex,
    query: FloatMatrix,
    context: ComputeContext,
    params: IndependentScoringParams = IndependentScoringParams(),
) -> float | None:
    """Compare the query's squared distances to its nearest reference cells with those cells' own."""
    if len(query) < params.min_distance_sample_size:
        return None
    neighbors = index.query(subsample(query, params.max_distance_sample_size, 0), context)
    expected = model.scorer.compute_weights(neighbors) @ model.novelty.log_neighbor_distances
    return float(np.median(compute_log_neighbor_distances(neighbors, model.scorer.metric) - expected))


def score_query(
    model: ReferenceModel, index: NeighborIndex, embedding: FloatMatrix, context: ComputeContext
) -> tuple[FloatMatrix, FloatVector]:
    """Return the class scores and the novelty scores."""
    shared = (model.scorer, model.novelty, index)
    chunks = [embedding[rows] for rows in make_slices(len(embedding), context.backend.block_rows)]
    scores, novelty_scores = zip(*context.map_distributed(_score_chunk, shared, chunks, "Labelling cells"), strict=True)
    return np.concatenate(scores), np.concatenate(novelty_scores)


def compute_log_neighbor_distances(neighbors: KNNResult, metric: str) -> FloatVector:
    """Return the log of each query's mean squared distance to its neighbors. A cosine distance is already squared."""
    squared_distances = neighbors.distances if metric == "cosine" else neighbors.distances**2
    return np.log(sum_rows(squared_distances) / squared_distances.shape[1] + MIN_SQUARED_DISTANCE)


def _score_chunk(
    shared: tuple[NystromScorer, NoveltyModel, NeighborIndex], embedding: FloatMatrix, context: ComputeContext
) -> tuple[FloatMatrix, FloatVector]:
    """A cell's novelty is that of its neighbors, plus the log ratio of its neighbor distance to theirs."""
    scorer, novelty, index = shared
    neighbors = index.query(embedding, context)
    weights = scorer.compute_weights(neighbors)
    log_distances = compute_log_neighbor_distances(neighbors, scorer.metric)
    novelty_scores = weights @ (novelty.scores - novelty.log_neighbor_distances) + log_distances
    return scorer.decision_function(embedding, weights, context), novelty_scores.astype(np.float32)
