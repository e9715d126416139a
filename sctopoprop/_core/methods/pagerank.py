"""Label propagation by personalized PageRank, as published."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.features import CellFeatures, GraphSpec
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.graph.weights import compute_cosine_similarities
from sctopoprop._core.inductive.nystrom import NystromScorer, fit_nystrom_scorer
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.protocol import Direction, MethodOutputs, MethodSpec
from sctopoprop._core.preprocessing.pca import PAPER_RECIPE
from sctopoprop._utils.params import Published
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

# The graph of the paper.
SIMILARITY_GRAPH = GraphSpec(
    name="similarities",
    n_neighbors=15,
    metric="cosine",
    is_metric_fixed=True,
    from_neighbors=lambda neighbors, _: compute_cosine_similarities(neighbors),
    from_precomputed=lambda graph: graph,
)


@dataclass(frozen=True)
class PageRankParams:
    alpha: Published[float] = 0.85
    max_iter: Published[int] = 50
    tolerance: Published[float] = 1e-6


@dataclass(frozen=True, eq=False)
class PageRankClassifier:
    transition_matrix: CSRMatrix
    context: ComputeContext
    params: PageRankParams = PageRankParams()
    n_neighbors: int = SIMILARITY_GRAPH.n_neighbors  # of the extension to new cells

    def fit(self, labels: TrainingLabels) -> FittedPageRankClassifier:
        """Iterate `p <- alpha A p + (1 - alpha) y` from the one-hot labels `y`."""
        alpha = self.params.alpha
        operator = SparseOperator(self.transition_matrix * alpha, self.context)
        backend = operator.backend
        scores = operator.to_device(labels.to_one_hot(self.transition_matrix.shape[0]))
        label_entries = (backend.to_device(labels.cell_indices), backend.to_device(labels.class_indices))
        change = None
        n_steps = 0
        while n_steps < self.params.max_iter:
            n_steps += 1
            following = operator.multiply_on_device(scores, out=change)
            following[label_entries] += 1 - alpha
            change = scores  # its memory is reused for the difference, and then for the next product
            change -= following
            scores = following
            if max(change.max(), -change.min()) < self.params.tolerance:
                break
        return FittedPageRankClassifier(self, labels, backend.to_host(scores), n_steps)

    def with_transition_matrix(self, transition_matrix: CSRMatrix) -> PageRankClassifier:
        return replace(self, transition_matrix=transition_matrix)

    def get_outputs(self) -> MethodOutputs:
        return MethodOutputs({"metric": SIMILARITY_GRAPH.metric}, self.transition_matrix)


@dataclass(frozen=True, eq=False)
class FittedPageRankClassifier:
    classifier: PageRankClassifier
    labels: TrainingLabels
    scores: FloatMatrix
    n_steps: int

    def decision_function(self, cell_indices: IndexArray | None = None) -> FloatMatrix:
        return self.scores if cell_indices is None else self.scores[cell_indices]

    def compute_attributions(self, cell_index: int, class_index: int) -> FloatVector:
        """Run the same number of steps on the transposed matrix, which gives one row of the linear map."""
        classifier = self.classifier
        indicator = np.zeros(len(self.scores))
        indicator[cell_index] = 1
        transposed = SparseOperator(CSRMatrix(classifier.transition_matrix.T), classifier.context)
        row = transposed.diffuse(indicator, classifier.params.alpha, self.n_steps)
        return np.where(self.labels.class_indices == class_index, row[self.labels.cell_indices], 0)

    def build_inductive_scorer(self, scores: FloatMatrix, embedding: FloatMatrix, metric: str) -> NystromScorer:
        return fit_nystrom_scorer(embedding, scores, metric, self.classifier.n_neighbors, self.classifier.context)


def build_classifier(
    features: CellFeatures, params: PageRankParams, direction: Direction, labels: TrainingLabels
) -> PageRankClassifier:
    transition_matrix = direction.transition_matrix
    if transition_matrix is None:
        transition_matrix = compute_transition_matrix(features.get_graph(SIMILARITY_GRAPH))
    return PageRankClassifier(
        transition_matrix, features.context, params, features.get_neighbor_count(SIMILARITY_GRAPH)
    )


SPEC = MethodSpec(
    name="pagerank",
    description="personalised PageRank on the nearest-neighbour graph",
    params_class=PageRankParams,
    build=build_classifier,
    graph=SIMILARITY_GRAPH,
    embedding_recipe=PAPER_RECIPE,
    supports_time=False,
)
