"""A method needs one module, such as the first half of this one, and one entry in the registry."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import sctopoprop as stp
from sctopoprop._core.features import CONNECTIVITY_GRAPH
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.inductive.nystrom import fit_nystrom_scorer
from sctopoprop._core.methods import registry
from sctopoprop._core.methods.protocol import MethodOutputs, MethodSpec


@dataclass(frozen=True)
class WalkParams:
    alpha: float = 0.5
    n_steps: int = 6


@dataclass(frozen=True)
class WalkClassifier:
    """Scores a class by the probability that a lazy random walk ends on one of its labels."""

    transition_matrix: object
    params: WalkParams
    context: object

    def fit(self, labels):
        n_cells = self.transition_matrix.shape[0]
        step = self.params.alpha * self.transition_matrix.toarray() + (1 - self.params.alpha) * np.eye(n_cells)
        return FittedWalkClassifier(np.linalg.matrix_power(step, self.params.n_steps), labels, self.context)

    def with_transition_matrix(self, transition_matrix):
        return replace(self, transition_matrix=transition_matrix)

    def get_outputs(self):
        return MethodOutputs({"alpha": self.params.alpha})


@dataclass(frozen=True)
class FittedWalkClassifier:
    walk_probabilities: np.ndarray
    labels: object
    context: object

    def decision_function(self, cell_indices=None):
        scores = self.walk_probabilities @ self.labels.to_one_hot(len(self.walk_probabilities))
        return scores if cell_indices is None else scores[cell_indices]

    def compute_attributions(self, cell_index, class_index):
        return self.walk_probabilities[cell_index, self.labels.cell_indices] * (
            self.labels.class_indices == class_index
        )

    def build_inductive_scorer(self, scores, embedding, metric):
        return fit_nystrom_scorer(embedding, scores, metric, CONNECTIVITY_GRAPH.n_neighbors, self.context)


def build_classifier(features, params, direction, labels):
    return WalkClassifier(compute_transition_matrix(features.get_graph(CONNECTIVITY_GRAPH)), params, features.context)


SPEC = MethodSpec("walk", "a lazy random walk", WalkParams, build_classifier, CONNECTIVITY_GRAPH, supports_time=False)


@pytest.fixture(autouse=True)
def register_method(monkeypatch):
    monkeypatch.setitem(registry.METHODS, SPEC.name, SPEC)


@pytest.fixture
def adata(make_blobs_adata):
    return make_blobs_adata((60, 50, 40))


def test_propagate_new_method_is_calibrated_explained_and_reported(adata, select_labels, tmp_path):
    stp.tl.propagate(adata, select_labels(adata), method="walk", alpha=0.8, ensemble=2)
    assert list(adata.obs["stp"]) == list(adata.obs["truth"])
    assert adata.uns["stp"]["chosen"]["alpha"] == 0.8
    assert adata.uns["stp"]["calibration"]["temperature"] > 0
    assert adata.obs["stp_stability"].mean() > 0.9

    explanation = stp.tl.explain(adata, 30)
    assert explanation.labels.query("label == 'A'")["share"].sum() == pytest.approx(explanation.score)
    stp.pl.report(adata, tmp_path / "report.html")
    assert SPEC.description in (tmp_path / "report.html").read_text()


def test_fit_new_method_is_saved_and_predicts(adata, make_blobs_adata, select_labels, tmp_path):
    stp.tl.fit(adata, select_labels(adata), method="walk").save(tmp_path / "model.stp")
    query = make_blobs_adata((10, 10, 10), seed=1)
    stp.tl.predict(query, stp.Model.load(tmp_path / "model.stp"))
    assert list(query.obs["stp"]) == list(query.obs["truth"])


def test_evaluate_new_method_is_scored_both_ways(adata):
    table = stp.tl.evaluate(adata, "truth", methods="walk", transductive=True, draws=1)
    accuracies = table.query("metric == 'accuracy'").set_index("transductive")["mean"]
    assert accuracies.to_dict() == {False: 1, True: 1}
