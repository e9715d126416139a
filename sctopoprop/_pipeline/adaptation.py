"""Prediction that uses the whole query: its shift from the reference, its own graph, and self-training."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.discriminant import self_train
from sctopoprop._core.neighbors.protocol import NeighborIndex
from sctopoprop._core.uncertainty.shift import fit_temperature_to_accuracy, predict_cumulative_sets
from sctopoprop._core.uncertainty.temperature import apply_temperature
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._domain.result import AnnotationResult
from sctopoprop._pipeline.embedding_space import compare_in_embedding
from sctopoprop._pipeline.gene_space import compare_in_gene_space
from sctopoprop._pipeline.query import Query
from sctopoprop._pipeline.query_correction import correct_query
from sctopoprop._pipeline.query_graph import build_query_graph
from sctopoprop._pipeline.scoring import QueryAnnotation
from sctopoprop._utils.arrays import get_row_maxima, interpolate
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray


@dataclass(frozen=True)
class AdaptationParams:
    min_query_size: Chosen[int] = 50
    self_training_weight: Chosen[float] = 0.3  # in the ensemble, at full shift
    # Exponents of the shift weight: a small shift widens the sets, and only a large one raises the temperature.
    set_exponent: Chosen[float] = 0.07
    accuracy_exponent: Chosen[float] = 2.0
    ensemble_temperature: Chosen[float] = 0.83  # a mean of calibrated classifiers is underconfident


def annotate_adaptively(
    model: ReferenceModel,
    index: NeighborIndex,
    query: Query,
    batch_codes: list[IndexArray],
    config: AnnotationConfig,
    context: ComputeContext,
    params: AdaptationParams = AdaptationParams(),
) -> QueryAnnotation:
    """Annotate the query jointly. Every adjustment of the stored classifier is weighted by the estimated shift."""
    graph = build_query_graph(query, batch_codes, config.seed, context)
    corrected = correct_query(model, index, query.embedding.coordinates, batch_codes, graph, config.seed, context)
    if query.gene_inputs is None:
        comparison = compare_in_embedding(model, index, query, graph, corrected, config, context)
    else:
        comparison = compare_in_gene_space(query.gene_inputs, graph, corrected, context)
    coordinates = corrected.coordinates
    correction_weight = corrected.weight
    del corrected  # frees its scores
    shift_weight = comparison.shift_weight
    scores = comparison.scores
    if (weight := params.self_training_weight * shift_weight * correction_weight) > 0:
        self_trained = self_train(graph.scaled_coordinates, scores, graph.sample, context)
        scores = interpolate(scores, graph.smooth_values(self_trained, in_place=True), weight, in_place=True)

    set_weight = shift_weight**params.set_exponent
    min_temperature = interpolate(1.0, params.ensemble_temperature, set_weight)
    unshifted_accuracy = float(get_row_maxima(apply_temperature(scores[graph.sample], min_temperature)).mean())
    accuracy = interpolate(unshifted_accuracy, comparison.accuracy, shift_weight**params.accuracy_exponent)
    temperature = fit_temperature_to_accuracy(scores[graph.sample], accuracy, min_temperature)
    n_cells = len(scores)
    probabilities = context.map_row_blocks(lambda rows: apply_temperature(scores[rows], temperature), n_cells)
    coverage = config.uncertainty.coverage
    set_total = coverage * set_weight
    # The thresholds of single classes describe the reference's errors, which a shift changes.
    prediction_sets = replace(model.calibration, class_indices=None).predict_sets(probabilities, coverage)
    prediction_sets |= context.map_row_blocks(
        lambda rows: predict_cumulative_sets(probabilities[rows], set_total), n_cells
    )

    population_ids = comparison.population_ids if config.uncertainty.find_unknown else np.full(n_cells, -1)
    has_scores = (probabilities.shape[1] == 1) | (np.ptp(scores, axis=1) > 0)
    # Doublets cluster together, so the neighbors of detected doublets get a lower certainty.
    singlet_probabilities = 1 - graph.transitions @ query.is_doublet
    certainties = get_row_maxima(probabilities) * (1 - comparison.unknown_probabilities) * singlet_probabilities
    result = AnnotationResult(
        probabilities=probabilities,
        prediction_sets=prediction_sets,
        has_data=np.ones(n_cells, bool),
        has_scores=has_scores,
        error_probabilities=1 - certainties,
        novelty_scores=comparison.novelty_scores,
        population_ids=population_ids,
        is_low_quality=query.is_low_quality,
        is_doublet=query.is_doublet,
        is_unassigned=(population_ids >= 0) | ~has_scores,
    )
    match = replace(comparison.match, shift=shift_weight)
    return QueryAnnotation(result, temperature * (model.calibration.temperature or 1.0), match, coordinates)
