"""Self-trained LDA, logistic regression and a Gaussian process, averaged with each other and over the graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.features import CONNECTIVITY_GRAPH
from sctopoprop._core.inductive.blended import BlendedScorer
from sctopoprop._core.inductive.cell_model import CellModel, Discriminant, WhitenedRegression
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.linalg.kernel_ridge import fit_kernel_ridge, fit_sparse_kernel_ridge
from sctopoprop._core.linalg.lda import fit_lda, fit_sibling_lda
from sctopoprop._core.linalg.linear_model import LinearModel
from sctopoprop._core.linalg.logistic import fit_logistic_regression
from sctopoprop._core.methods.auto.label_noise import compute_noise_variances
from sctopoprop._core.methods.auto.params import AutoParams
from sctopoprop._core.methods.auto.self_training import (
    TrainingSample,
    compute_radius,
    predict_pseudo_labels,
    select_support_cells,
)
from sctopoprop._core.methods.protocol import MethodOutputs
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.arrays import encode_one_hot, round_mantissas
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

MIN_ATTRIBUTION = 1e-9
SCORE_RESOLUTION = 2**-10
# A row per expert, and a column per term: LDA, logistic regression, and kernel regression on two sets of targets,
# which are the labels and LDA's probabilities at the labels.
EXPERT_TERMS = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, 1, -1], [0, 0, 1, 0]], np.float32)


@dataclass(frozen=True)
class AutoClassifier:
    embedding: SmoothedEmbedding
    seed: int
    context: ComputeContext
    params: AutoParams = AutoParams()
    selected_params: Mapping[str, float] = field(default_factory=dict)

    @property
    def transition_matrix(self) -> CSRMatrix:
        return self.embedding.transition_matrix

    def with_transition_matrix(self, transition_matrix: CSRMatrix) -> AutoClassifier:
        return replace(self, embedding=self.embedding.with_transition_matrix(transition_matrix, self.context))

    def get_outputs(self) -> MethodOutputs:
        return MethodOutputs(self.selected_params)

    def fit(self, labels: TrainingLabels) -> FittedAutoClassifier:
        params = self.params
        sample = TrainingSample.from_labels(self.embedding, labels, self.seed, params)
        pseudo_labels = predict_pseudo_labels(sample, self.context, params)
        class_sizes = sample.count_classes(pseudo_labels)
        log_priors = params.prior_weight * sample.estimate_log_priors(class_sizes, params)

        lda = fit_lda(sample.scaled, pseudo_labels, labels.n_classes)
        sibling_lda = None
        if labels.sibling_codes is not None:
            sibling_lda = fit_sibling_lda(sample.scaled, pseudo_labels, labels.sibling_codes)
        discriminant = Discriminant(lda.classifier, sibling_lda, labels.sibling_codes)
        discriminant = discriminant.transform_logits(params.likelihood_weight, log_priors)
        whitening = lda.whitening / np.float32(compute_radius(sample.smoothed @ lda.whitening))

        used = labels.subsample(params.max_regression_labels, self.seed)
        scaled = self.embedding.scaled[used.cell_indices]
        smoothed = self.embedding.smoothed[used.cell_indices]
        logistic = fit_logistic_regression(
            np.hstack([scaled, smoothed]),
            used.class_indices,
            used.n_classes,
            used.compute_weights(np.exp(log_priors)),
            self.context,
        )
        kernel_ridge = fit_sparse_kernel_ridge(
            samples=smoothed @ whitening,
            targets=np.hstack([encode_one_hot(used.class_indices, used.n_classes), discriminant.predict_proba(scaled)]),
            support_mask=np.isin(used.cell_indices, select_support_cells(sample.support_labels, self.seed, params)),
            length_scale=params.length_scale,
            ridge=compute_noise_variances(used, params),
            context=self.context,
        )
        regression = WhitenedRegression(whitening, kernel_ridge)
        return FittedAutoClassifier(self, labels, discriminant, logistic, regression, class_sizes, log_priors)


@dataclass(frozen=True, eq=False)
class FittedAutoClassifier:
    """The fit does not depend on the weights of the experts and the neighbors, which `classifier` holds."""

    classifier: AutoClassifier
    labels: TrainingLabels
    discriminant: Discriminant
    logistic: LinearModel
    regression: WhitenedRegression
    class_sizes: IndexArray  # by pseudo-label
    log_priors: FloatVector  # as included in the discriminant

    @cached_property
    def cell_model(self) -> CellModel:
        """The weighted sum of the experts, in which the two kernel regressions become one."""
        term_weights = np.array(self.classifier.params.expert_weights) @ EXPERT_TERMS
        kernel_ridge = self.regression.kernel_ridge
        coefficients = np.tensordot(term_weights[2:], np.hsplit(kernel_ridge.dual_coefficients, 2), 1)
        regression = replace(self.regression, kernel_ridge=replace(kernel_ridge, dual_coefficients=coefficients))
        return CellModel(self.discriminant, float(term_weights[0]), self.logistic, float(term_weights[1]), regression)

    def decision_function(self, cell_indices: IndexArray | None = None) -> FloatMatrix:
        embedding = self.classifier.embedding
        context = self.classifier.context
        backend = context.backend
        if cell_indices is None:
            arrays = embedding.get_device_arrays(context)
            self_scores = self.cell_model.predict_on_device(arrays.scaled, arrays.smoothed, context)
            operator = arrays.transitions
            restart = self_scores
        else:
            transition_matrix, cells = _restrict_to_neighborhoods(embedding.transition_matrix, cell_indices)
            scaled, smoothed = (backend.to_device(rows[cells]) for rows in (embedding.scaled, embedding.smoothed))
            self_scores = self.cell_model.predict_on_device(scaled, smoothed, context)
            operator = SparseOperator(transition_matrix, context)
            restart = self_scores[backend.to_device(np.searchsorted(cells, cell_indices))]
        return backend.to_host(
            operator.multiply_on_device(self_scores, self.classifier.params.neighbor_weight, restart)
        )

    def score_experts(self, cell_indices: IndexArray) -> FloatMatrix:
        """Return an array with the axes: cell, own score or neighbors' mean, expert, class."""
        embedding = self.classifier.embedding
        transition_matrix, scored_cells = _restrict_to_neighborhoods(embedding.transition_matrix, cell_indices)
        scaled = embedding.scaled[scored_cells]
        smoothed = embedding.smoothed[scored_cells]
        terms = np.hstack(
            [
                self.discriminant.predict_proba(scaled),
                self.logistic.predict_proba(np.hstack([scaled, smoothed])),
                self.regression.predict(smoothed),
            ]
        )
        terms = np.hstack([terms[np.searchsorted(scored_cells, cell_indices)], transition_matrix @ terms])
        return EXPERT_TERMS @ terms.reshape(len(cell_indices), 2, -1, self.labels.n_classes)

    def compute_attributions(self, cell_index: int, class_index: int) -> FloatVector:
        """Divide the score in proportion to the labels' kernel regression weights, because it is not linear in them."""
        classifier = self.classifier
        support_mask = self.labels.get_balanced_subsample_mask(classifier.params.max_support_points, classifier.seed)
        support_cells = select_support_cells(self.labels[support_mask], classifier.seed, classifier.params)
        support_mask &= np.isin(self.labels.cell_indices, support_cells) | (self.labels.class_indices == class_index)
        support = self.labels[support_mask]
        points = classifier.embedding.smoothed[support.cell_indices] @ self.regression.whitening
        noise_variances = compute_noise_variances(support, classifier.params)
        smoother = fit_kernel_ridge(points, np.eye(len(points)), classifier.params.length_scale, noise_variances)
        cell = np.array([cell_index])
        weights = np.zeros(len(self.labels))
        weights[support_mask] = replace(self.regression, kernel_ridge=smoother).predict(
            classifier.embedding.smoothed[cell]
        )[0]
        is_contributing = support_mask & (self.labels.class_indices == class_index)
        weights = np.where(is_contributing, np.maximum(weights, MIN_ATTRIBUTION), 0)
        return weights / weights.sum() * self.decision_function(cell)[0, class_index]

    def build_inductive_scorer(self, scores: FloatMatrix, embedding: FloatMatrix, metric: str) -> BlendedScorer:
        classifier = self.classifier
        smoothed = classifier.embedding
        predicted = TrainingLabels.from_codes(scores.argmax(axis=1), self.labels.n_classes)
        reference = predicted.subsample(classifier.params.max_reference_cells, classifier.seed).cell_indices
        one_step_means = SparseOperator(smoothed.transition_matrix, classifier.context) @ smoothed.scaled
        two_step_means = SparseOperator(smoothed.transition_matrix[reference], classifier.context) @ one_step_means
        # Class sizes and neighbors transfer poorly to another sample, unless the labels confirm the sizes. With all
        # cells labeled, the neighbors add nothing that the regressions lack.
        unlabeled_fraction = 1 - len(self.labels) / smoothed.n_cells
        discriminant = self.discriminant.transform_logits(1, -unlabeled_fraction * self.log_priors)
        # The arrays are rounded, which makes a model file several times smaller.
        return BlendedScorer(
            reference_indices=reference,
            reference_embedding=round_mantissas(embedding[reference]),
            reference_scores=np.round(scores[reference] / SCORE_RESOLUTION) * SCORE_RESOLUTION,
            metric=metric,
            n_neighbors=CONNECTIVITY_GRAPH.n_neighbors,
            bandwidth=None,
            cell_model=replace(self.cell_model, discriminant=discriminant),
            neighbor_weight=classifier.params.neighbor_weight * unlabeled_fraction,
            scaler=smoothed.scaler,
            two_step_means=round_mantissas(two_step_means),
            self_weight=smoothed.params.self_weight,
        )


def _restrict_to_neighborhoods(matrix: CSRMatrix, cell_indices: IndexArray) -> tuple[CSRMatrix, IndexArray]:
    """Return the rows of the cells, with columns for only these cells and their neighbors, and those columns."""
    rows = matrix[cell_indices]
    column_mask = np.zeros(matrix.shape[1], bool)
    column_mask[cell_indices] = True
    column_mask[rows.indices] = True
    columns = np.flatnonzero(column_mask)
    new_column_indices = column_mask.cumsum(dtype=rows.indices.dtype) - 1
    shape = (len(cell_indices), len(columns))
    return CSRMatrix((rows.data, new_column_indices[rows.indices], rows.indptr), shape), columns
