"""Pseudo-labels for a sample of the cells, from which LDA learns each class's distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.device_arrays import apply_softmax_to_columns
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.linalg.kernel_ridge import fit_kernel_ridge
from sctopoprop._core.linalg.lda import fit_lda
from sctopoprop._core.methods.auto.label_noise import compute_imbalance_factors, compute_noise_variances
from sctopoprop._core.methods.auto.params import AutoParams
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.arrays import EPSILON, compute_squared_norms, encode_one_hot, sample_indices, subsample
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray

BLOCK_VALUES = 2**20  # of the kernel


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """A sample of the cells that contains the support points, so that the cost of a fit is bounded."""

    scaled: FloatMatrix
    smoothed: FloatMatrix
    manual_codes: IndexArray  # the class of each sampled cell's manual label, or -1
    support_labels: TrainingLabels  # a balanced subsample of the labels
    support_rows: IndexArray  # their rows in the sample

    @classmethod
    def from_labels(cls, embedding: SmoothedEmbedding, labels: TrainingLabels, seed: int, params: AutoParams) -> Self:
        support_labels = labels.subsample(params.max_support_points, seed)
        size = int(
            np.clip(params.sample_size_per_class * labels.n_classes, params.min_sample_size, params.max_sample_size)
        )
        cell_indices = np.union1d(sample_indices(embedding.n_cells, size, seed), support_labels.cell_indices)
        return cls(
            scaled=embedding.scaled[cell_indices],
            smoothed=embedding.smoothed[cell_indices],
            manual_codes=labels[labels.is_manual].to_codes(embedding.n_cells)[cell_indices],
            support_labels=support_labels,
            support_rows=np.searchsorted(cell_indices, support_labels.cell_indices),
        )

    def count_classes(self, pseudo_labels: IndexArray) -> IndexArray:
        return np.bincount(pseudo_labels, minlength=self.support_labels.n_classes)

    def assign_pseudo_labels(self, logits: FloatMatrix) -> IndexArray:
        """Keep the manual labels, and the weak labels of any class that would otherwise have no cell."""
        pseudo_labels = np.where(self.manual_codes >= 0, self.manual_codes, logits.argmax(axis=1))
        support_classes = self.support_labels.class_indices
        is_class_empty = self.count_classes(pseudo_labels)[support_classes] == 0
        pseudo_labels[self.support_rows[is_class_empty]] = support_classes[is_class_empty]
        return pseudo_labels

    def estimate_log_priors(self, class_sizes: FloatVector | IndexArray, params: AutoParams) -> FloatVector:
        """Return zeros if each class has one label, because the class sizes then mostly reflect where those lie."""
        labels = self.support_labels
        if len(labels) <= labels.n_classes:
            return np.zeros(labels.n_classes, np.float32)
        return np.log(class_sizes / class_sizes.mean() + params.prior_pseudocount, dtype=np.float32)


def predict_pseudo_labels(sample: TrainingSample, context: ComputeContext, params: AutoParams) -> IndexArray:
    """Alternate between a regression on the labels and LDA, which learns a metric for it. LDA gives the result."""
    n_classes = sample.support_labels.n_classes
    pseudo_labels = _regress_labels(sample, sample.smoothed, context, params)
    for _ in range(params.n_metric_rounds):
        lda = fit_lda(sample.scaled, pseudo_labels, n_classes)
        coordinates = sample.smoothed @ lda.scale_discriminant_axes(params.discriminant_axis_gain)
        coordinates /= np.maximum(compute_squared_norms(coordinates), EPSILON)[:, None] ** np.float32(
            params.norm_exponent / 2
        )
        pseudo_labels = _regress_labels(sample, coordinates, context, params)
    log_likelihoods = fit_lda(sample.scaled, pseudo_labels, n_classes).classifier.decision_function(sample.scaled)
    log_priors = sample.estimate_log_priors(sample.count_classes(pseudo_labels), params)
    return sample.assign_pseudo_labels(log_likelihoods + log_priors)


def select_support_cells(support_labels: TrainingLabels, seed: int, params: AutoParams) -> IndexArray:
    """Return the cells at which the final regression has a basis function."""
    cells = support_labels.cell_indices
    return cells if len(cells) <= params.max_class_support_points else subsample(cells, params.max_support_points, seed)


def compute_radius(coordinates: FloatMatrix) -> float:
    """Return the RMS norm, which is the unit of the kernel's length scale."""
    return float(np.sqrt(compute_squared_norms(coordinates).mean())) or 1.0


def _regress_labels(
    sample: TrainingSample, coordinates: FloatMatrix, context: ComputeContext, params: AutoParams
) -> IndexArray:
    """Replace each class's frequency among the labels by its frequency among the cells (Saerens et al. 2002)."""
    labels = sample.support_labels
    if len(labels) > params.max_class_support_points:  # the regression would take time cubic in the number of classes
        lda = fit_lda(coordinates[sample.support_rows], labels.class_indices, labels.n_classes)
        return sample.assign_pseudo_labels(lda.classifier.decision_function(coordinates))
    imbalance_factors = compute_imbalance_factors(labels, params)
    regression = fit_kernel_ridge(
        coordinates[sample.support_rows],
        params.logit_scale * encode_one_hot(labels.class_indices, labels.n_classes),
        params.length_scale * compute_radius(coordinates),
        # Self-training amplifies a bias, so the imbalance factor is applied twice.
        compute_noise_variances(labels, params) * imbalance_factors[labels.class_indices],
    )
    block_rows = BLOCK_VALUES // len(labels)
    outputs = context.map_row_blocks(lambda rows: regression.predict(coordinates[rows]), len(coordinates), block_rows)
    # With a row per class, the reductions over the classes are vector operations.
    log_likelihoods = np.subtract(outputs.T, np.log(imbalance_factors)[:, None], order="C")
    logits = log_likelihoods.copy()
    for _ in range(params.n_prior_iterations):
        class_sizes = apply_softmax_to_columns(logits).sum(axis=1)
        np.add(log_likelihoods, sample.estimate_log_priors(class_sizes, params)[:, None], out=logits)
    return sample.assign_pseudo_labels(logits.T)
