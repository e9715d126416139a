"""The STDD operator's diagnostics, and its accuracy as a function of the number of modes and of `beta`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.graph.transitions import apply_time_bias, compute_transition_matrix
from sctopoprop._core.inductive.nystrom import fit_nystrom_scorer
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods import stdd
from sctopoprop._core.metrics import Predictions
from sctopoprop._domain.config import create_config
from sctopoprop._domain.dataset import scale_time
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatVector, IndexArray
from sctopoprop.benchmark._measurements import N_DECIMALS, Measurement, Record
from sctopoprop.benchmark._stdd_simulation import STDDSimulation

MODE_COUNTS = (8, 16, 32, 48, 64, 80, 120, 160, 240)
BETAS = (-1.0, 0.0, 0.5, 1.0, 2.0, 4.0)
SWEEP_SCORES = ("accuracy", "rare_recall")
# The (n_modes, beta) of each slider position after the first, which is kNN.
SLIDER_PARAMETERS = (
    (8, 0.0),
    (16, 0.0),
    (32, 0.0),
    (80, 0.0),
    (80, 0.5),
    (stdd.STDDParams.n_modes, stdd.STDDParams.beta),
)


class STDDParameterSweep:
    """Inductive STDD on one split. The graph, the modes and the Nyström weights are computed once."""

    def __init__(self, simulation: STDDSimulation, holdout_mask: BoolMask) -> None:
        features = BoundPipeline(simulation.adata, create_config(mask_obs=~holdout_mask)).get_features()
        self.context = features.context
        self.holdout_mask = holdout_mask
        self.adjacency = features.get_graph(stdd.ADJACENCY_GRAPH)
        self.eigenpairs = features.get_eigenpairs(stdd.ADJACENCY_GRAPH, max(MODE_COUNTS))
        self.times = scale_time(features.subset.select_rows(simulation.times), "time")
        train_codes = features.subset.select_rows(simulation.draw_label_codes(holdout_mask))
        self.labels = TrainingLabels.from_codes(train_codes, len(simulation.type_names))
        scores = self.labels.to_one_hot(len(features.subset))
        scorer = fit_nystrom_scorer(
            features.embedding, scores, "euclidean", stdd.ADJACENCY_GRAPH.n_neighbors, self.context
        )
        neighbors = scorer.build_index(self.context).query(simulation.embedding[holdout_mask], self.context)
        self.nystrom_weights = scorer.compute_weights(neighbors)

    def predict(self, n_modes: int, beta: float) -> Predictions:
        """Return the predictions for the held-out cells."""
        transition_matrix = _compute_directed_transitions(self.adjacency, self.times, beta)
        eigenpairs = Eigenpairs(self.eigenpairs.values[:n_modes], self.eigenpairs.vectors[:, :n_modes])
        classifier = stdd.STDDClassifier(transition_matrix, eigenpairs, self.context)
        return Predictions.from_scores(self.nystrom_weights @ classifier.fit(self.labels).decision_function())


def _compute_directed_transitions(adjacency: CSRMatrix, times: FloatVector, beta: float) -> CSRMatrix:
    return compute_transition_matrix(apply_time_bias(adjacency, times, beta, stdd.STDDParams.tau))


def measure_operator(simulation: STDDSimulation) -> Iterator[Measurement]:
    """Measure the diagnostics and the spectrum of the directed operator."""
    scores = simulation.directed_diagnostics.drop("eigenvalues").to_dict()
    scores["undirected_non_normality"] = simulation.undirected_diagnostics["non_normality"]
    yield Measurement("operator", {"method": "stdd"}, scores)
    for mode, eigenvalue in enumerate(simulation.directed_diagnostics["eigenvalues"], start=1):
        yield Measurement("spectrum", {"mode": mode}, {"eigenvalue": eigenvalue})


def measure_sweeps(simulation: STDDSimulation) -> Iterator[Measurement]:
    """Vary the number of modes, then `beta`. The scores are means over the splits."""
    sweeps = [STDDParameterSweep(simulation, mask) for mask in simulation.get_holdout_masks().values()]

    def compute_mean_scores(n_modes: int, beta: float) -> dict[str, float]:
        rows = [simulation.compute_scores(sweep.holdout_mask, sweep.predict(n_modes, beta)) for sweep in sweeps]
        return pd.DataFrame(rows, columns=SWEEP_SCORES).mean().to_dict()

    for n_modes in MODE_COUNTS:
        yield Measurement("ranks", {"r": n_modes}, compute_mean_scores(n_modes, stdd.STDDParams.beta))
    features = BoundPipeline(simulation.adata, create_config()).get_features()
    adjacency = features.get_graph(stdd.ADJACENCY_GRAPH)
    times = features.subset.select_rows(simulation.times)
    for beta in BETAS:
        scores = compute_mean_scores(stdd.STDDParams.n_modes, beta)
        scores["non_normality"] = stdd.compute_non_normality(
            _compute_directed_transitions(adjacency, times, beta), features.context
        )
        yield Measurement("betas", {"beta": beta}, scores)


def build_illustration_data(simulation: STDDSimulation) -> Record:
    """Return the data of the interactive page, `illustration.html`."""
    holdout_masks = simulation.get_holdout_masks()
    return {
        "types": list(simulation.type_names),
        "truth": _encode_codes(simulation.true_codes),
        "x": _encode_coordinates(simulation.embedding[:, 0]),
        "y": _encode_coordinates(simulation.embedding[:, 1]),
        "splits": {split: _build_split_data(simulation, mask) for split, mask in holdout_masks.items()},
    }


def _build_split_data(simulation: STDDSimulation, holdout_mask: BoolMask) -> Record:
    sweep = STDDParameterSweep(simulation, holdout_mask)
    label_codes = simulation.draw_label_codes(holdout_mask)
    predictions_by_name = {"kNN": simulation.create_runner(~holdout_mask).predict("knn", label_codes, holdout_mask)}
    for n_modes, beta in SLIDER_PARAMETERS:
        predictions_by_name[f"{n_modes} modes, beta = {beta:g}"] = sweep.predict(n_modes, beta)
    slider_positions = []
    for name, predictions in predictions_by_name.items():
        scores = simulation.compute_scores(holdout_mask, predictions)
        position: Record = {"name": name, "calls": _encode_codes(predictions.class_indices)}
        for score in SWEEP_SCORES:
            position[score] = None if np.isnan(scores[score]) else round(scores[score], N_DECIMALS)
        slider_positions.append(position)
    return {
        "held": _encode_codes(holdout_mask.astype(int)),
        "given": _encode_codes(label_codes),
        "stops": slider_positions,
    }


def _encode_codes(codes: IndexArray) -> str:
    """Return one character per cell: its single-digit code, or "-" for -1."""
    return "".join(np.where(codes < 0, "-", codes.astype(str)))


def _encode_coordinates(values: FloatVector) -> str:
    return " ".join(f"{value:.2f}" for value in values)
