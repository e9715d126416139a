"""The STDD paper's forecasting, calibration and active learning experiments, for one seed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._core.metrics import Predictions, compute_calibration_error
from sctopoprop._core.uncertainty.prediction_sets import fit_split_conformal
from sctopoprop._core.uncertainty.temperature import apply_temperature, fit_temperature
from sctopoprop._utils.arrays import sample_indices, subsample
from sctopoprop._utils.typing import IndexArray
from sctopoprop.benchmark._measurements import Measurement
from sctopoprop.benchmark._stdd_simulation import STDDSimulation
from sctopoprop.tl import suggest


@dataclass(frozen=True)
class Forecaster:
    """The configuration of one row of the forecast table."""

    method: str
    is_transductive: bool = False
    options: dict[str, Any] = field(default_factory=dict)


FORECASTERS = {
    "knn": Forecaster("knn"),
    "symmetric (transductive)": Forecaster("symmetric", is_transductive=True),
    "stdd, beta = 0": Forecaster("stdd", options={"calibrate": False, "beta": 0}),
    "stdd": Forecaster("stdd", options={"calibrate": False}),
    "stdd (transductive)": Forecaster("stdd", is_transductive=True, options={"calibrate": False}),
    "auto": Forecaster("auto"),
    "auto (transductive)": Forecaster("auto", is_transductive=True),
}

CALIBRATED_METHODS = {"stdd": False, "auto": True}  # whether a method starts from its own calibration
COVERAGE = 0.9
N_FOLDS = 4  # folds 0 and 1 are the training cells
CALIBRATION_FOLD = 2
TEST_FOLD = 3

CELLS_PER_INITIAL_LABEL = 10
N_QUERIES = 60


def measure_forecasts(simulation: STDDSimulation) -> Iterator[Measurement]:
    """Score each forecaster on each split, and on the mean of the splits."""
    transductive_runner = simulation.create_runner()
    split_scores: dict[str, list[dict[str, float]]] = {name: [] for name in FORECASTERS}
    for split, holdout_mask in simulation.get_holdout_masks().items():
        inductive_runner = simulation.create_runner(~holdout_mask)
        label_codes = simulation.draw_label_codes(holdout_mask)
        for name, forecaster in FORECASTERS.items():
            runner = transductive_runner if forecaster.is_transductive else inductive_runner
            predictions = runner.predict(forecaster.method, label_codes, holdout_mask, **forecaster.options)
            scores = simulation.compute_scores(holdout_mask, predictions)
            split_scores[name].append(scores)
            yield Measurement("forecasts", {"split": split, "method": name}, scores)
    for name, rows in split_scores.items():
        yield Measurement("forecasts", {"split": "mean", "method": name}, pd.DataFrame(rows).mean().to_dict())


def measure_calibration(simulation: STDDSimulation) -> Iterator[Measurement]:
    """Train on half of the cells, fit a conformal threshold and a temperature on a quarter, and test on the rest."""
    folds = np.random.default_rng([simulation.seed, 1]).permutation(simulation.n_cells) % N_FOLDS
    holdout_mask = np.isin(folds, [CALIBRATION_FOLD, TEST_FOLD])
    test_mask = folds == TEST_FOLD
    calibration_codes = simulation.true_codes[folds == CALIBRATION_FOLD]
    label_codes = simulation.draw_label_codes(holdout_mask)
    runner = simulation.create_runner(~holdout_mask)
    for method, calibrate in CALIBRATED_METHODS.items():
        probabilities = runner.predict(method, label_codes, holdout_mask, calibrate=calibrate).probabilities
        calibration_probabilities = probabilities[folds[holdout_mask] == CALIBRATION_FOLD]
        test_probabilities = probabilities[folds[holdout_mask] == TEST_FOLD]

        conformal = fit_split_conformal(calibration_probabilities, calibration_codes, None, per_class=False)
        prediction_sets = conformal.predict_sets(test_probabilities, COVERAGE)
        predictions = Predictions(test_probabilities.argmax(axis=1), test_probabilities, prediction_sets)
        scores = simulation.compute_scores(test_mask, predictions)

        temperature = fit_temperature(calibration_probabilities, calibration_codes)
        scaled_probabilities = apply_temperature(test_probabilities, temperature)
        scores["scaled_error"] = compute_calibration_error(simulation.true_codes[test_mask], scaled_probabilities)
        yield Measurement("calibration", {"method": method}, scores)


def measure_sampling(simulation: STDDSimulation) -> Iterator[Measurement]:
    """Label random cells and the queries of each sampler, and score the cells that remain unlabelled."""
    n_cells = simulation.n_cells
    initial_indices = sample_indices(n_cells, n_cells // CELLS_PER_INITIAL_LABEL, simulation.seed + 1)
    queries = _select_queries(simulation, initial_indices)
    runner = simulation.create_runner(time_key=None)
    for method in ("symmetric", "auto"):
        for sampler, query_indices in queries.items():
            test_mask = ~np.isin(np.arange(n_cells), np.r_[initial_indices, query_indices])
            label_codes = np.where(test_mask, -1, simulation.true_codes)
            scores = simulation.compute_scores(test_mask, runner.predict(method, label_codes, test_mask))
            scores["rare_queries"] = float(simulation.is_rare_type[simulation.true_codes[query_indices]].sum())
            yield Measurement("sampling", {"method": method, "sampler": sampler}, scores)


def _select_queries(simulation: STDDSimulation, labeled_indices: IndexArray) -> dict[str, IndexArray]:
    """Return the indices of the cells that each sampler queries."""
    adata = simulation.adata
    unlabeled_indices = np.delete(np.arange(adata.n_obs), labeled_indices)
    queries = {"random": subsample(unlabeled_indices, N_QUERIES, simulation.seed + 2)}
    labels = adata.obs["cell_type"].iloc[labeled_indices]
    for sampler in ("stdd", "auto"):
        suggestions = suggest(adata, N_QUERIES, labels=labels, sampler=sampler, rng=simulation.seed)
        queries[sampler] = adata.obs_names.get_indexer(suggestions.index)
    return queries
