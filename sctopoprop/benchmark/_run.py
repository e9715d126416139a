"""Run the accuracy benchmark, and write its summary, tables and figures."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from sctopoprop._backend.context import create_context
from sctopoprop._docs import document_parameters
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.validation import check_choice, check_integer
from sctopoprop.benchmark._cross_study_experiments import measure_simulated_task
from sctopoprop.benchmark._dataset_experiments import BenchmarkDataset, measure_few_labels, measure_holdout_splits
from sctopoprop.benchmark._figures import render_figures
from sctopoprop.benchmark._measurements import Measurement, Record, aggregate_measurements, collect_measurements
from sctopoprop.benchmark._output import get_provenance, validate_output_directory, write_files
from sctopoprop.benchmark._stdd_experiments import measure_calibration, measure_forecasts, measure_sampling
from sctopoprop.benchmark._stdd_simulation import STDDSimulation
from sctopoprop.benchmark._stdd_sweeps import build_illustration_data, measure_operator, measure_sweeps
from sctopoprop.benchmark._tables import render_tables


@dataclass(frozen=True, kw_only=True)
class BenchmarkPreset:
    """The settings that a value of `size` selects."""

    n_simulated_cells: int
    n_seeds: int
    n_sweep_seeds: int
    max_dataset_cells: int
    n_draws: int
    n_holdout_draws: int
    n_processes: int

    def to_record(self) -> Record:
        """Return the settings under their keys in `summary.json`."""
        return {
            "simulated_cells": self.n_simulated_cells,
            "seeds": self.n_seeds,
            "sweep_seeds": self.n_sweep_seeds,
            "most_cells": self.max_dataset_cells,
            "draws": self.n_draws,
            "held_out_draws": self.n_holdout_draws,
            "processes": self.n_processes,
        }


PRESETS = {
    "quick": BenchmarkPreset(
        n_simulated_cells=1000,
        n_seeds=2,
        n_sweep_seeds=2,
        max_dataset_cells=1500,
        n_draws=2,
        n_holdout_draws=2,
        n_processes=1,
    ),
    "full": BenchmarkPreset(
        n_simulated_cells=3000,
        n_seeds=20,
        n_sweep_seeds=5,
        max_dataset_cells=6000,
        n_draws=5,
        n_holdout_draws=3,
        n_processes=-1,
    ),
}


@document_parameters
def run(
    out: Path, *, size: str = "quick", data: Sequence[Path] = (), truth: str = "cell_type", seed: int = 0
) -> dict[str, Any]:
    """Run the accuracy benchmark, and write `summary.json` with its tables, figures and interactive page.

    Parameters
    ----------
    out
        The output directory. Other files in it are kept.
    size
        `"quick"`, or `"full"` for the STDD paper's 3,000 cells and 20 seeds.
    data
        Labelled data files to evaluate in addition to the simulation. Each of the obs columns `donor`, `batch`,
        `condition` and `time` (or `pseudotime`) adds a held-out split.
    truth
        The obs column of true cell types in `data`.
    seed
        The first random seed.

    Returns
    -------
    The summary. Two runs with the same arguments differ only in its `provenance`.

    Raises
    ------
    GateError
        If a validity check fails. Nothing is written.

    Examples
    --------
    >>> from sctopoprop import benchmark
    >>> summary = benchmark.run("results", data=["pbmc3k.h5ad"])  # doctest: +SKIP
    """
    check_choice("size", size, PRESETS)
    check_integer("seed", seed, minimum=0)
    output_directory = validate_output_directory(out)
    preset = PRESETS[size]
    start_time = time.perf_counter()
    datasets = _read_datasets([Path(path) for path in data], truth, preset, seed)
    measurements = _run_experiments(preset, datasets, seed)
    with create_context():
        illustration = build_illustration_data(STDDSimulation(preset.n_simulated_cells, seed))
    summary = {
        "settings": {"size": size, "seed": int(seed), **preset.to_record()},
        "provenance": get_provenance() | {"seconds": round(time.perf_counter() - start_time)},
        "data": [dataset.get_metadata() for dataset in datasets],
        "results": aggregate_measurements(measurements),
        "illustration": illustration,
    }
    summary_json = json.dumps(summary, indent=1, allow_nan=False) + "\n"
    write_files(output_directory, {"summary.json": summary_json, **render(summary)})
    return summary


@document_parameters
def render(summary: dict[str, Any]) -> dict[str, str | bytes]:
    """Render the tables, the figures and the interactive page of a summary.

    Parameters
    ----------
    summary
        The result of :func:`run`, or the content of its `summary.json`.

    Returns
    -------
    The content of each file, by file name: text for Markdown and HTML, and bytes for PNG.

    Examples
    --------
    >>> from sctopoprop import benchmark
    >>> print(benchmark.render(benchmark.run("results"))["forecasts.md"])  # doctest: +SKIP
    """
    return {**render_tables(summary), **render_figures(summary)}


def _read_datasets(paths: list[Path], truth_key: str, preset: BenchmarkPreset, seed: int) -> list[BenchmarkDataset]:
    if len({path.stem for path in paths}) < len(paths):
        raise InputError(
            "The files in `data` must have distinct names, which identify their results, "
            f"got {format_examples(paths, len(paths))}."
        )
    return [BenchmarkDataset.from_file(path, truth_key, preset.max_dataset_cells, seed) for path in paths]


def _run_experiments(preset: BenchmarkPreset, datasets: list[BenchmarkDataset], seed: int) -> list[Measurement]:
    create_job = delayed(collect_measurements)
    jobs = []
    for offset in range(preset.n_seeds):
        include_sweeps = offset < preset.n_sweep_seeds
        jobs.append(create_job(_measure_simulation, preset.n_simulated_cells, seed + offset, include_sweeps))
    jobs.append(create_job(measure_simulated_task, preset.n_simulated_cells, seed))
    jobs += [create_job(measure_holdout_splits, dataset, preset.n_holdout_draws) for dataset in datasets]
    jobs += [create_job(measure_few_labels, dataset, preset.n_draws) for dataset in datasets]

    measurements = []
    job_results = Parallel(preset.n_processes, return_as="generator")(jobs)
    for job_number, job_measurements in enumerate(job_results, start=1):
        logger.info("Finished benchmark job %d of %d.", job_number, len(jobs))
        measurements += job_measurements
    return measurements


def _measure_simulation(n_cells: int, seed: int, include_sweeps: bool) -> Iterator[Measurement]:
    simulation = STDDSimulation(n_cells, seed)
    simulation.check_validity()
    yield from measure_operator(simulation)
    yield from measure_forecasts(simulation)
    yield from measure_calibration(simulation)
    yield from measure_sampling(simulation)
    if include_sweeps:
        yield from measure_sweeps(simulation)
