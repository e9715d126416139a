"""The comparison of reference mapping methods on one task."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop import get, tl
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop.benchmark._cross_study_competitors import CompetitorInput, predict_celltypist, predict_logistic
from sctopoprop.benchmark._cross_study_tasks import DEFAULT_LABEL_KEY, CrossStudyTask, simulate_task
from sctopoprop.benchmark._measurements import Measurement

EXPERIMENT = "cross_study"
DEFAULT_METHOD = "sctopoprop"
INDEPENDENT_METHOD = "sctopoprop, adapt=False"
CELLTYPIST_METHOD = "CellTypist"
VOTING_METHOD = "CellTypist, majority voting"
LOGISTIC_METHOD = "Logistic regression"
PREDICT_OPTIONS: dict[str, dict] = {DEFAULT_METHOD: {}, INDEPENDENT_METHOD: {"adapt": False}}
RESULT_KEYS = ResultKeys()


def measure_simulated_task(n_cells: int, seed: int) -> Iterator[Measurement]:
    yield from measure_task(simulate_task(n_cells, seed), seed)


def measure_task(task: CrossStudyTask, seed: int, celltypist_python: Path | None = None) -> Iterator[Measurement]:
    """Score each method. CellTypist runs first, so that a broken environment fails early."""
    competitor_input = CompetitorInput.from_task(task)
    scores_by_method = {}
    if celltypist_python is not None:
        result = predict_celltypist(competitor_input, celltypist_python)
        scores_by_method[CELLTYPIST_METHOD] = score_labels(task, np.array(result["labels"]))
        scores_by_method[VOTING_METHOD] = score_labels(task, np.array(result["voted_labels"]))
    scores_by_method[LOGISTIC_METHOD] = score_labels(task, predict_logistic(competitor_input, seed))
    for method, scores in (_measure_predict(task, seed) | scores_by_method).items():
        yield Measurement(EXPERIMENT, {"task": task.name, "method": method}, scores)


def _measure_predict(task: CrossStudyTask, seed: int) -> dict[str, dict[str, float]]:
    reference = task.reference.to_anndata("reference")
    reference.obs[DEFAULT_LABEL_KEY] = pd.Categorical(task.reference.cell_types)
    model = tl.fit(reference, DEFAULT_LABEL_KEY, rng=seed)
    scores_by_method = {}
    for method, options in PREDICT_OPTIONS.items():
        query = task.query.to_anndata("query")
        try:
            tl.predict(query, model, rng=seed, **options)
        except InputError as error:
            logger.error("Task %s: %s rejected the query, so every cell is unassigned. %s", task.name, method, error)
            scores_by_method[method] = dict.fromkeys(("accuracy", "macro_f1", "confident", "coverage"), 0.0)
        else:
            scores_by_method[method] = score_annotation(task, query)
    return scores_by_method


def score_labels(task: CrossStudyTask, predicted_types: np.ndarray) -> dict[str, float]:
    """Score the query cells whose type is in the reference. An unassigned cell has the label ""."""
    from sklearn.metrics import f1_score

    expected = task.query.cell_types[task.is_known]
    actual = predicted_types[task.is_known].astype(str)
    macro_f1 = f1_score(expected, actual, labels=np.unique(expected), average="macro", zero_division=0)
    return {"accuracy": float(np.mean(expected == actual)), "macro_f1": float(macro_f1)}


def score_annotation(task: CrossStudyTask, query: AnnData) -> dict[str, float]:
    """Score the result of `tl.predict`. A confident cell of a type that the reference lacks is an error."""
    predicted_types = query.obs[RESULT_KEYS.label].to_numpy(dtype=object, na_value="")
    is_confident = (query.obs[RESULT_KEYS.status] == "confident").to_numpy()
    sets = get.sets(query)[task.is_known]
    is_true_type = task.query.cell_types[task.is_known, None] == sets.columns.to_numpy(dtype=str)
    scores = score_labels(task, predicted_types) | {
        "confident": float(is_confident.mean()),
        "coverage": float((sets.to_numpy() & is_true_type).any(axis=1).mean()),
        "set_size": float(sets.sum(axis=1).mean()),
    }
    if is_confident.any():
        scores["confident_error"] = float(np.mean((predicted_types != task.query.cell_types)[is_confident]))
    return scores
