import json
from pathlib import Path
from unittest.mock import Mock

import anndata
import pytest

import sctopoprop as stp
from sctopoprop.benchmark._cross_study import run_cross_study
from sctopoprop.benchmark._cross_study_tasks import simulate_task
from sctopoprop.cli import main

N_CELLS = 200
SIMULATION = simulate_task(N_CELLS, seed=0)
TASK = {
    "name": "first_to_second",
    "reference": {"file": "cells.h5ad", "where": "study == 'first'"},
    "query": {"file": "cells.h5ad", "where": "study != 'first'", "label": "other", "rename": {"alpha": "A"}},
}


@pytest.fixture
def write_tasks(tmp_path):
    studies = {"first": SIMULATION.reference, "second": SIMULATION.query}
    adata = anndata.concat({name: study.to_anndata(name) for name, study in studies.items()}, label="study")
    adata.obs["cell_type"] = [*SIMULATION.reference.cell_types, *SIMULATION.query.cell_types]
    adata.obs["other"] = adata.obs["cell_type"].replace({"A": "alpha", "B": "novel"})
    adata.write_h5ad(tmp_path / "cells.h5ad")

    def write_task_file(tasks):
        path = tmp_path / "tasks.json"
        path.write_text(json.dumps({"matched": tasks}))
        return path

    return write_task_file


def test_main_cross_study_writes_only_its_files(write_tasks, tmp_path):
    output_directory = tmp_path / "out"
    assert main(["benchmark", "--cross-study", str(write_tasks([TASK])), "-o", str(output_directory)]) == 0
    assert all(path.name.startswith("cross_study") for path in output_directory.iterdir())
    summary = json.loads((output_directory / "cross_study.json").read_bytes())
    (task,) = summary["tasks"]
    assert (task["reference"]["cells"], task["query"]["cells"]) == (N_CELLS, N_CELLS)
    assert task["scored_cells"] == (SIMULATION.query.cell_types != "B").sum()
    assert "| CellTypist | not run |" in (output_directory / "cross_study_means.md").read_text()


def test_run_cross_study_celltypist_labels_are_scored(write_tasks, tmp_path, monkeypatch):
    def run_mock_script(command, cwd, **options):
        results = {
            "versions": {"celltypist": "9.9"},
            "annotate": {"labels": SIMULATION.query.cell_types.tolist(), "voted_labels": ["B"] * N_CELLS},
        }
        (cwd / "result.json").write_text(json.dumps(results[command[-1]]))

    monkeypatch.setattr("sctopoprop.benchmark._cross_study_competitors.subprocess", Mock(run=run_mock_script))
    summary = run_cross_study(tmp_path, write_tasks([TASK]), celltypist_python=Path("python"))
    accuracies = {record["method"]: record["accuracy"] for record in summary["results"]}
    assert (accuracies["CellTypist"], accuracies["CellTypist, majority voting"]) == (1, 0)
    assert "celltypist 9.9" in (tmp_path / "cross_study_run.md").read_text()


@pytest.mark.parametrize(
    ("tasks", "expected_message"),
    [
        ([], "non-empty list"),
        (["text"], "must be a JSON object"),
        ([{"name": "task"}], "lacks"),
        ([TASK, TASK], "Task 2 .* distinct"),
        ([TASK | {"query": {"file": 1}}], "`file` must be a string"),
        ([TASK | {"query": {"file": "absent.h5ad"}}], "absent.h5ad"),
        ([TASK | {"query": {"file": "cells.h5ad", "filter": ""}}], "unknown key 'filter'"),
        ([TASK | {"query": {"file": "cells.h5ad", "label": "absent"}}], "absent"),
        ([TASK | {"query": {"file": "cells.h5ad", "rename": {"Z": "A"}}}], "unknown key 'Z'"),
        ([TASK | {"query": {"file": "cells.h5ad", "label": "study"}}], "No cell type"),
        ([TASK | {"query": {"file": "cells.h5ad", "where": "study in []"}}], "No labelled cell"),
        ([TASK | {"reference": {"file": "cells.h5ad", "where": "cell_type == 'A'"}}], "at least 2"),
    ],
)
def test_run_cross_study_invalid_task_raises_and_writes_nothing(write_tasks, tmp_path, tasks, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        run_cross_study(tmp_path / "out", write_tasks(tasks))
    assert not (tmp_path / "out").exists()


def test_run_cross_study_missing_interpreter_raises(write_tasks, tmp_path):
    with pytest.raises(stp.InputError, match="celltypist_python"):
        run_cross_study(tmp_path, write_tasks([TASK]), celltypist_python=tmp_path / "absent")


def test_run_cross_study_task_file_as_output_raises(write_tasks, tmp_path):
    with pytest.raises(stp.InputError, match="would replace"):
        run_cross_study(tmp_path, write_tasks([TASK]).rename(tmp_path / "cross_study.json"))
