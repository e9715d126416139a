"""The plain classifiers that the methods are compared with. Each returns a score per cell and class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.features import CONNECTIVITY_GRAPH, CellFeatures
from sctopoprop._core.graph.transitions import normalize_symmetrically
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.stdd import ADJACENCY_GRAPH
from sctopoprop._core.neighbors.search import build_index
from sctopoprop._utils.arrays import normalize_rows
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix


@dataclass(frozen=True)
class BaselineParams:
    """The published values are those of the STDD paper."""

    knn_n_neighbors: Published[int] = 20
    symmetric_alpha: Published[float] = 0.9
    symmetric_n_steps: Published[int] = 30
    logistic_l2_penalty: Chosen[float] = 0.1
    logistic_max_iter: Chosen[int] = 500
    spreading_alpha: Chosen[float] = 0.9  # scikit-learn's default of 0.2 suits many labels
    spreading_max_iter: Chosen[int] = 200
    spreading_tolerance: Chosen[float] = 1e-2


PARAMS = BaselineParams()


def compute_knn_scores(
    embedding: FloatMatrix, labels: TrainingLabels, queries: FloatMatrix, context: ComputeContext
) -> FloatMatrix:
    """Count the votes of the nearest labeled cells. k is at most the label count of the largest class."""
    n_neighbors = min(PARAMS.knn_n_neighbors, labels.class_counts.max())
    index = build_index(embedding[labels.cell_indices], n_neighbors, "euclidean", 0, context)
    votes = labels.class_indices[index.query(queries, context).indices]
    scores = np.zeros((len(queries), labels.n_classes))
    np.add.at(scores, (np.arange(len(queries))[:, None], votes), 1)
    return scores


def compute_logistic_scores(
    embedding: FloatMatrix, labels: TrainingLabels, queries: FloatMatrix, context: ComputeContext
) -> FloatMatrix:
    """Return the probabilities of logistic regression on rows of unit length."""
    from sklearn.linear_model import LogisticRegression

    scores = np.zeros((len(queries), labels.n_classes))
    labeled_classes = np.unique(labels.class_indices)
    scores[:, labeled_classes] = 1
    if len(labeled_classes) > 1:
        estimator = LogisticRegression(alpha=PARAMS.logistic_l2_penalty, max_iter=PARAMS.logistic_max_iter)
        estimator.fit(normalize_rows(embedding[labels.cell_indices]), labels.class_indices)
        scores[:, labeled_classes] = estimator.predict_proba(normalize_rows(queries))
    return scores


def compute_symmetric_scores(adjacency: CSRMatrix, labels: TrainingLabels, context: ComputeContext) -> FloatMatrix:
    """Diffuse the one-hot labels over the symmetrically normalized adjacency matrix (Zhou et al. 2003)."""
    operator = SparseOperator(normalize_symmetrically(adjacency), context)
    return operator.diffuse(labels.to_one_hot(adjacency.shape[0]), PARAMS.symmetric_alpha, PARAMS.symmetric_n_steps)


def compute_spreading_scores(graph: CSRMatrix, labels: TrainingLabels) -> FloatMatrix:
    """Run scikit-learn's LabelSpreading on a given graph."""
    from sklearn.semi_supervised import LabelSpreading

    n_cells = graph.shape[0]
    estimator = LabelSpreading(
        kernel=lambda *_: graph,
        alpha=PARAMS.spreading_alpha,
        max_iter=PARAMS.spreading_max_iter,
        tol=PARAMS.spreading_tolerance,
    )
    estimator.fit(np.zeros((n_cells, 1)), labels.to_codes(n_cells))
    scores = np.zeros((n_cells, labels.n_classes))
    scores[:, estimator.classes_] = estimator.label_distributions_
    return scores


INDUCTIVE_BASELINES = {"knn": compute_knn_scores, "logistic": compute_logistic_scores}
# These score the cells of the graph only.
TRANSDUCTIVE_BASELINES: dict[str, Callable[[CellFeatures, TrainingLabels], FloatMatrix]] = {
    "symmetric": lambda features, labels: compute_symmetric_scores(
        features.get_graph(ADJACENCY_GRAPH), labels, features.context
    ),
    "spreading": lambda features, labels: compute_spreading_scores(features.get_graph(CONNECTIVITY_GRAPH), labels),
}
