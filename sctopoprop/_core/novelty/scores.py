"""A novelty score per cell."""

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.linalg.lda import fit_lda
from sctopoprop._core.novelty.params import NoveltyParams
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.arrays import (
    compute_group_means,
    compute_squared_norms,
    normalize_rows,
    sample_indices,
    subsample,
)
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

BLOCK_ROWS = 2048


def compute_novelty_scores(
    embedding: SmoothedEmbedding,
    labels: TrainingLabels,
    predicted_classes: IndexArray,
    seed: int,
    context: ComputeContext,
    params: NoveltyParams = NoveltyParams(),
) -> FloatVector:
    """Return the log squared distance of each cell's neighborhood from the labels of its class. Zero is typical.

    Distances are between whitened directions, relative to the variance of the class's labels. The scores are smoothed
    over the graph, so that a group of outliers scores higher than a single one.
    """
    sample = np.union1d(
        sample_indices(embedding.n_cells, params.sample_size, seed),
        subsample(labels.cell_indices, params.sample_size, seed),
    )
    whitening = fit_lda(embedding.scaled[sample], predicted_classes[sample], labels.n_classes).whitening

    def compute_directions(rows: IndexArray | slice) -> FloatMatrix:
        return normalize_rows(embedding.get_neighborhood_means(rows) @ whitening)

    label_directions = compute_directions(labels.cell_indices)
    centroids = compute_group_means(label_directions, labels.class_indices, labels.n_classes)
    offsets = _compute_class_offsets(label_directions - centroids[labels.class_indices], labels, params)

    def score_block(rows: slice) -> FloatVector:
        classes = predicted_classes[rows]
        squared_distances = compute_squared_norms(compute_directions(rows) - centroids[classes])
        return np.log(squared_distances + params.min_squared_distance) - offsets[classes]

    raw_scores = context.map_row_blocks(score_block, embedding.n_cells, BLOCK_ROWS)
    operator = embedding.get_device_arrays(context).transitions
    scores = operator.diffuse(raw_scores, params.diffusion_alpha, params.diffusion_steps)
    low_quantile, median = np.quantile(scores[sample], [params.baseline_quantile, 0.5])
    return scores - np.float32(min(median, low_quantile + params.max_median_excess))


def _compute_class_offsets(residuals: FloatMatrix, labels: TrainingLabels, params: NoveltyParams) -> FloatVector:
    """Return the shrunk log leave-one-out variance of each class's labels, relative to the median class."""
    offsets = np.zeros(labels.n_classes, np.float32)
    has_variance = labels.class_counts > 1
    if has_variance.any():
        counts = labels.class_counts[has_variance]
        squared_sums = np.bincount(labels.class_indices, compute_squared_norms(residuals), labels.n_classes)
        log_variances = np.log(squared_sums[has_variance] * counts / (counts - 1) ** 2 + params.min_squared_distance)
        offsets[has_variance] = (log_variances - np.median(log_variances)) * params.class_variance_weight
    return offsets
