"""Compares a query with the cells of a reference in their shared embedding, for a model that has no metacells."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.neighbors.protocol import NeighborIndex
from sctopoprop._core.novelty.cluster_tree import build_cluster_tree
from sctopoprop._core.novelty.labeled_tree import LabeledTree
from sctopoprop._core.novelty.populations import detect_unknown_populations
from sctopoprop._core.novelty.scores import compute_novelty_scores
from sctopoprop._core.uncertainty.shift import estimate_accuracy
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._pipeline.query import Query
from sctopoprop._pipeline.query_correction import CorrectedQuery, QueryComparison
from sctopoprop._pipeline.query_graph import QueryGraph, smooth_coordinates
from sctopoprop._pipeline.scoring import compute_log_distance_ratio
from sctopoprop._utils.arrays import EPSILON, compute_group_means, compute_squared_norms, sample_indices
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class EmbeddingSpaceParams:
    half_weight_displacement: Chosen[float] = 0.05  # squared, relative to the reference's variance
    min_reference_sample_size: Chosen[int] = 5000  # in the joint graph; a larger query gets as many as it has cells
    max_reference_labels: Chosen[int] = 500
    label_count: Chosen[int] = 5  # the effective number per class, as they are from another batch
    max_relative_reference_fraction: Chosen[float] = 0.25  # in an unknown population, relative to the joint graph


def compare_in_embedding(
    model: ReferenceModel,
    index: NeighborIndex,
    query: Query,
    graph: QueryGraph,
    corrected: CorrectedQuery,
    config: AnnotationConfig,
    context: ComputeContext,
    params: EmbeddingSpaceParams = EmbeddingSpaceParams(),
) -> QueryComparison:
    """Score the query and detect unknown populations. The shift is estimated from the batch correction."""
    displacements = corrected.coordinates[graph.sample] - query.embedding.coordinates[graph.sample]
    reference_variance = model.scorer.reference_embedding.var(axis=0).sum()
    displacement = float(compute_squared_norms(displacements).mean() / (reference_variance + EPSILON))
    shift_weight = displacement / (displacement + params.half_weight_displacement)
    scores = graph.smooth_values(corrected.scores, shift_weight)
    novelty_scores, population_ids = _find_unknown_populations(
        model, corrected.coordinates, graph.smooth_values(corrected.scores), config, context, params
    )
    return QueryComparison(
        scores=scores,
        accuracy=estimate_accuracy(scores[graph.sample], corrected.uncorrected_sample_scores),
        shift_weight=shift_weight,
        novelty_scores=novelty_scores,
        population_ids=population_ids,
        unknown_probabilities=0.0,
        match=ReferenceMatch(
            log_distance_ratio=compute_log_distance_ratio(model, index, corrected.coordinates, context)
        ),
    )


def _find_unknown_populations(
    model: ReferenceModel,
    query: FloatMatrix,
    query_scores: FloatMatrix,
    config: AnnotationConfig,
    context: ComputeContext,
    params: EmbeddingSpaceParams,
) -> tuple[FloatVector, IndexArray]:
    """Return each cell's novelty, and its unknown population or -1, from a joint graph with the reference."""
    seed = config.seed
    reference = model.scorer.reference_embedding
    n_query = len(query)
    sample = sample_indices(len(reference), max(n_query, params.min_reference_sample_size), seed)
    joint = np.vstack([query, reference[sample]])
    embedding = smooth_coordinates(joint, seed, context)
    scores = np.vstack([query_scores, model.scorer.reference_scores[sample]])
    predicted_classes = scores.argmax(axis=1)
    codes = np.r_[np.full(n_query, -1), model.novelty.reference_classes[sample]]
    labels = TrainingLabels.from_codes(codes, scores.shape[1], is_manual=False).subsample(
        params.max_reference_labels, seed
    )
    novelty_scores = compute_novelty_scores(embedding, labels, predicted_classes, seed, context)
    population_ids = np.full(n_query, -1)
    if config.uncertainty.find_unknown:
        tree = build_cluster_tree(embedding, seed, context)
        labeled = LabeledTree(
            tree, labels, np.full(labels.n_classes, params.label_count), predicted_classes, None, seed
        )
        joint_ids = detect_unknown_populations(labeled, context)
        population_ids = _keep_query_populations(joint_ids, codes >= 0, n_query, params)
    return novelty_scores[:n_query], population_ids


def _keep_query_populations(
    joint_ids: IndexArray, is_labeled_reference: BoolMask, n_query: int, params: EmbeddingSpaceParams
) -> IndexArray:
    """Return consecutive IDs for the query cells, without the populations that are frequent in the reference."""
    reference_fractions = compute_group_means(
        is_labeled_reference.astype(np.float32), joint_ids + 1, joint_ids.max() + 2
    )
    query_ids = joint_ids[:n_query]
    is_new = reference_fractions[query_ids + 1] < is_labeled_reference.mean() * params.max_relative_reference_fraction
    _, consecutive_ids = np.unique(np.r_[-1, np.where(is_new, query_ids, -1)], return_inverse=True)
    return consecutive_ids[1:] - 1
