"""Spectral-truncated directed diffusion (STDD), as published."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.features import CellFeatures, GraphSpec
from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.graph.transitions import apply_time_bias, compute_transition_matrix
from sctopoprop._core.graph.weights import compute_adjacency
from sctopoprop._core.inductive.nystrom import NystromScorer, fit_nystrom_scorer
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.protocol import Direction, MethodOutputs, MethodSpec
from sctopoprop._utils.arrays import make_slices
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Published
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

PRODUCT_BLOCK_ROWS = 2048

# The graph of the paper.
ADJACENCY_GRAPH = GraphSpec(
    name="adjacency",
    n_neighbors=20,
    metric="euclidean",
    from_neighbors=lambda neighbors, _: compute_adjacency(neighbors.to_sparse(np.ones(neighbors.indices.shape))),
    from_precomputed=compute_adjacency,
)


@dataclass(frozen=True)
class STDDParams:
    n_modes: Published[int] = 80
    alpha: Published[float] = 0.9
    beta: Published[float] = 1.0
    eps: Published[float] = 0.6
    tau: Published[float] = 0.2


class STDDClassifier:
    """Computes `F = (1 - alpha) U (I - alpha B)^-1 U' F0` from the eigenvectors `U` and the one-hot labels `F0`."""

    def __init__(
        self,
        transition_matrix: CSRMatrix,
        eigenpairs: Eigenpairs,
        context: ComputeContext,
        params: STDDParams = STDDParams(),
        n_neighbors: int = ADJACENCY_GRAPH.n_neighbors,
        metric: str = "euclidean",
    ) -> None:
        self.transition_matrix = transition_matrix
        self.eigenpairs = eigenpairs
        self.context = context
        self.params = params
        self.n_neighbors = n_neighbors
        self.metric = metric
        transport = params.alpha * compute_transport(transition_matrix, eigenpairs.vectors, params.eps, context)
        self.spectral_radius = compute_spectral_radius(transport)
        if self.spectral_radius >= 1:
            raise InputError(
                f"The spectral radius of the truncated transport operator must be below 1, "
                f"got {self.spectral_radius:.3f}. Lower `alpha` or `beta`."
            )
        self.resolvent = (1 - params.alpha) * np.linalg.inv(np.eye(len(transport)) - transport)

    def fit(self, labels: TrainingLabels) -> FittedSTDDClassifier:
        vectors = self.eigenpairs.vectors
        projected_labels = np.zeros((labels.n_classes, vectors.shape[1]))
        np.add.at(projected_labels, labels.class_indices, vectors[labels.cell_indices])
        return FittedSTDDClassifier(self, labels, self.resolvent @ projected_labels.T)

    def with_transition_matrix(self, transition_matrix: CSRMatrix) -> STDDClassifier:
        return STDDClassifier(
            transition_matrix, self.eigenpairs, self.context, self.params, self.n_neighbors, self.metric
        )

    def get_outputs(self) -> MethodOutputs:
        selected_params = {"spectral_radius": self.spectral_radius, "metric": self.metric}
        return MethodOutputs(selected_params, self.transition_matrix, self.eigenpairs)


@dataclass(frozen=True, eq=False)
class FittedSTDDClassifier:
    classifier: STDDClassifier
    labels: TrainingLabels
    coefficients: FloatMatrix  # (n_modes, n_classes)

    def decision_function(self, cell_indices: IndexArray | None = None) -> FloatMatrix:
        vectors = self.classifier.eigenpairs.vectors
        return (vectors if cell_indices is None else vectors[cell_indices]) @ self.coefficients

    def compute_attributions(self, cell_index: int, class_index: int) -> FloatVector:
        vectors = self.classifier.eigenpairs.vectors
        contributions = vectors[self.labels.cell_indices] @ (vectors[cell_index] @ self.classifier.resolvent)
        return np.where(self.labels.class_indices == class_index, contributions, 0)

    def build_inductive_scorer(self, scores: FloatMatrix, embedding: FloatMatrix, metric: str) -> NystromScorer:
        return fit_nystrom_scorer(embedding, scores, metric, self.classifier.n_neighbors, self.classifier.context)


def build_transition_matrix(features: CellFeatures, params: STDDParams, direction: Direction) -> CSRMatrix:
    """Return `P`: the given transitions, or the random walk on the adjacency matrix, biased by the time if any."""
    if direction.transition_matrix is not None:
        return direction.transition_matrix
    graph = features.get_graph(ADJACENCY_GRAPH)
    if direction.time is not None:
        graph = apply_time_bias(graph, direction.time, params.beta, params.tau)
    return compute_transition_matrix(graph)


def build_classifier(
    features: CellFeatures, params: STDDParams, direction: Direction, labels: TrainingLabels
) -> STDDClassifier:
    return STDDClassifier(
        build_transition_matrix(features, params, direction),
        features.get_eigenpairs(ADJACENCY_GRAPH, params.n_modes),
        features.context,
        params,
        features.get_neighbor_count(ADJACENCY_GRAPH),
        features.get_metric(ADJACENCY_GRAPH),
    )


def compute_transport(
    transition_matrix: CSRMatrix, vectors: FloatMatrix, eps: float, context: ComputeContext
) -> FloatMatrix:
    """Return `B = U' ((1 - eps) I + eps P) U`."""
    return (1 - eps) * np.eye(vectors.shape[1]) + eps * vectors.T @ (
        SparseOperator(transition_matrix, context) @ vectors
    )


def compute_spectral_radius(matrix: FloatMatrix) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def compute_non_normality(matrix: CSRMatrix, context: ComputeContext) -> float:
    """Return `|P P' - P' P|_F / |P|_F^2`. The products are many times larger than `P`, so they are formed in blocks."""
    transposed = CSRMatrix(matrix.T)

    def sum_squares(rows: slice) -> float:
        return float(np.square((matrix[rows] @ transposed - transposed[rows] @ matrix).data).sum())

    squared_norm = sum(context.map(sum_squares, make_slices(matrix.shape[0], PRODUCT_BLOCK_ROWS)))
    return float(np.sqrt(squared_norm) / (matrix.data**2).sum())


def compute_commutator_norm(vectors: FloatMatrix, phi: FloatVector, psi: FloatVector) -> float:
    """Return the Frobenius norm of the commutator of `U' diag(phi) U` and `U' diag(psi) U`."""
    phi_operator = (vectors.T * phi) @ vectors
    psi_operator = (vectors.T * psi) @ vectors
    return float(np.linalg.norm(phi_operator @ psi_operator - psi_operator @ phi_operator))


SPEC = MethodSpec(
    name="stdd",
    description="spectral-truncated directed diffusion",
    params_class=STDDParams,
    build=build_classifier,
    graph=ADJACENCY_GRAPH,
)
