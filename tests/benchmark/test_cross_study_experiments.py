from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import sctopoprop as stp
from sctopoprop.benchmark._cross_study_experiments import measure_simulated_task, score_annotation
from sctopoprop.benchmark._cross_study_tasks import CrossStudyTask, Study


def test_score_annotation_unassigned_and_novel_cells_give_closed_form_scores(monkeypatch):
    reference = Study(None, None, np.array(["a", "b"]))
    task = CrossStudyTask("task", reference, Study(None, None, np.array(["a", "a", "b", "b", "novel"])))
    columns = {
        "stp": pd.Categorical(["a", None, "b", "a", "b"]),
        "stp_status": ["confident", "unknown", "confident", "ambiguous", "confident"],
    }
    sets = pd.DataFrame({"b": [0, 1, 1, 0, 1], "a": [1, 1, 0, 1, 1]}, dtype=bool)
    monkeypatch.setattr(stp.get, "sets", Mock(return_value=sets))
    assert score_annotation(task, AnnData(obs=pd.DataFrame(columns, index=list("vwxyz")))) == pytest.approx(
        {
            "accuracy": 2 / 4,
            "macro_f1": (1 / 2 + 2 / 3) / 2,
            "confident": 3 / 5,
            "confident_error": 1 / 3,
            "coverage": 3 / 4,
            "set_size": 5 / 4,
        }
    )


def test_measure_simulated_task_rejected_query_scores_zero(monkeypatch):
    monkeypatch.setattr(stp.tl, "predict", Mock(side_effect=stp.InputError("rejected")))
    accuracies = {case["method"]: scores["accuracy"] for _, case, scores in measure_simulated_task(200, seed=0)}
    assert accuracies["sctopoprop"] == 0
    assert accuracies["Logistic regression"] > 0.7


def test_run_simulated_task_has_table_without_celltypist(summary, results_directory):
    assert [record["accuracy"] > 0.7 for record in summary["results"]["cross_study"]] == [True] * 3
    assert "| CellTypist | not run |" in (results_directory / "cross_study_simulated.md").read_text()
