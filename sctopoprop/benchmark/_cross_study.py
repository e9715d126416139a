"""Run the cross-study benchmark on a task file, and write its summary and tables."""

import json
from pathlib import Path

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.validation import check_integer
from sctopoprop.benchmark._cross_study_competitors import read_celltypist_versions
from sctopoprop.benchmark._cross_study_experiments import EXPERIMENT, measure_task
from sctopoprop.benchmark._cross_study_tasks import read_tasks
from sctopoprop.benchmark._measurements import Record, aggregate_measurements, collect_measurements
from sctopoprop.benchmark._output import get_provenance, validate_output_directory, write_files
from sctopoprop.benchmark._tables import render_cross_study_tables

SUMMARY_FILE = "cross_study.json"


def run_cross_study(out: Path, task_path: Path, *, celltypist_python: Path | None = None, seed: int = 0) -> Record:
    """Run every task, and write `SUMMARY_FILE` and its tables to `out`. Without its interpreter, skip CellTypist."""
    check_integer("seed", seed, minimum=0)
    output_directory = validate_output_directory(out)
    if (output_directory / SUMMARY_FILE).resolve() == task_path.resolve():
        raise InputError(f"The results would replace the task file {task_path}. Use another output directory.")
    provenance = get_provenance()
    provenance["celltypist_versions"] = read_celltypist_versions(celltypist_python) if celltypist_python else {}
    tasks = read_tasks(task_path, seed)
    measurements = []
    for task_number, task in enumerate(tasks, start=1):
        logger.info("Running cross-study task %d of %d: %s.", task_number, len(tasks), task.name)
        measurements += collect_measurements(measure_task, task, seed, celltypist_python)
    summary = {
        "seed": int(seed),
        "provenance": provenance,
        "tasks": [task.get_metadata() for task in tasks],
        "results": aggregate_measurements(measurements)[EXPERIMENT],
    }
    summary_json = json.dumps(summary, indent=1, allow_nan=False) + "\n"
    write_files(output_directory, {SUMMARY_FILE: summary_json, **render_cross_study_tables(summary)})
    return summary
