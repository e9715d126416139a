"""Run the speed benchmark. Each case is timed in a new process."""

import json
import logging
import multiprocessing
import re
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._core.neighbors.search import SearchParams
from sctopoprop._docs import document_parameters
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.validation import check_integer
from sctopoprop.benchmark._measurements import N_DECIMALS, Record
from sctopoprop.benchmark._output import get_provenance, validate_output_directory, write_files
from sctopoprop.benchmark._speed_cases import MAX_COMPARISON_CELLS, SPEED_CASES
from sctopoprop.benchmark._speed_table import render_speed_table
from sctopoprop.benchmark._workloads import TemplateCells, Workload

MIN_CELLS = 200
SMALL_WARM_UP_CELLS = 1000
LARGE_WARM_UP_CELLS = (
    SearchParams.max_exact_points + 1000
)  # enough to load the compiled neighbour searches of sctopoprop and scanpy
BYTES_PER_GB = 1e9
BYTES_PER_KIB = 1024


@document_parameters
def run_speed(
    out: Path,
    *,
    sizes: Sequence[int] = (3000, 100_000, 1_000_000),
    data: Path | None = None,
    truth: str = "cell_type",
    cases: Sequence[str] | None = None,
    capped: bool = True,
) -> list[dict[str, Any]]:
    """Measure run time and peak memory, and write `speed.json` and its table `speed.md`.

    The files are updated after each case. A result replaces only an earlier one of the same case and size.

    Parameters
    ----------
    out
        The output directory.
    sizes
        The numbers of cells, each at least 200.
    data
        A file of counts from which the inputs are simulated. By default scanpy's `pbmc68k_reduced`.
    truth
        The obs column of true cell types in `data`.
    cases
        The cases to run, by their names in the first column of the table. By default all.
    capped
        Above 100,000 cells, skip the competitors, and the slow cases that are not in `cases`.

    Returns
    -------
    The records of `speed.json`, one per case and size, including those of earlier runs.

    Examples
    --------
    >>> from sctopoprop import benchmark
    >>> records = benchmark.run_speed("results", sizes=[100_000], cases=["neighbors"])  # doctest: +SKIP
    """
    _validate_cases(cases or ())
    for n_cells in sizes:
        check_integer("sizes", n_cells, minimum=MIN_CELLS)
    output_directory = validate_output_directory(out)
    records = _read_records(output_directory / "speed.json")
    templates = TemplateCells.from_file(data, truth)
    for n_cells in map(int, sizes):
        is_capped = capped and n_cells > MAX_COMPARISON_CELLS
        default_cases = [name for name, case in SPEED_CASES.items() if not (case.is_slow and is_capped)]
        with TemporaryDirectory() as workload_directory:
            for case_name in cases or default_cases:
                records[case_name, n_cells] = _run_case(
                    case_name, n_cells, templates, Path(workload_directory), include_competitor=not is_capped
                )
                _write_records(output_directory, records.values())
    return list(records.values())


def _validate_cases(case_names: Sequence[str]) -> None:
    unknown_names = [name for name in case_names if name not in SPEED_CASES]
    if unknown_names:
        raise InputError(
            f"Unknown `cases`: {format_examples(unknown_names)}. "
            f"Available cases: {format_examples(SPEED_CASES, len(SPEED_CASES))}."
        )


def _read_records(path: Path) -> dict[tuple[str, int], Record]:
    """Return the results of earlier runs, by case name and number of cells."""
    if not path.exists():
        return {}
    try:
        records = json.loads(path.read_bytes())
        return {(record["case"], record["cells"]): record for record in records if record["case"] in SPEED_CASES}
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} does not contain speed benchmark results. Move it, or use another output directory."
        ) from error


def _write_records(output_directory: Path, records: Iterable[Record]) -> None:
    case_order = list(SPEED_CASES)
    sorted_records = sorted(records, key=lambda record: (case_order.index(record["case"]), record["cells"]))
    records_json = json.dumps(sorted_records, indent=1) + "\n"
    write_files(output_directory, {"speed.json": records_json, "speed.md": render_speed_table(sorted_records)})


def _run_case(
    case_name: str, n_cells: int, templates: TemplateCells, directory: Path, include_competitor: bool
) -> Record:
    logger.info("Timing %s with %d cells.", case_name, n_cells)
    case = SPEED_CASES[case_name]
    n_warm_up_cells = LARGE_WARM_UP_CELLS if n_cells >= LARGE_WARM_UP_CELLS else min(n_cells, SMALL_WARM_UP_CELLS)
    warm_up_path = Workload.get_or_create(templates, case.input_kind, n_warm_up_cells, seed=1, directory=directory).path
    input_path = Workload.get_or_create(templates, case.input_kind, n_cells, seed=0, directory=directory).path
    record: Record = {"case": case_name, "cells": n_cells, "input": case.input_kind, "source": templates.name}
    record["ours"] = _measure_in_subprocess(case_name, warm_up_path, input_path, is_competitor=False)
    if include_competitor and case.competitor and find_spec(case.competitor.module):
        result = _measure_in_subprocess(case_name, warm_up_path, input_path, is_competitor=True)
        record["peer"] = {"name": case.competitor.name, **result}
    record["provenance"] = get_provenance([case.competitor.module] if case.competitor else [])
    return record


def _measure_in_subprocess(case_name: str, warm_up_path: Path, input_path: Path, is_competitor: bool) -> Record:
    with ProcessPoolExecutor(max_workers=1, mp_context=multiprocessing.get_context("spawn")) as executor:
        try:
            return executor.submit(_measure_case, case_name, warm_up_path, input_path, is_competitor).result()
        except Exception as error:  # a crash or an out-of-memory error is recorded as the result
            logger.warning("Case %s%s failed: %s", case_name, " (competitor)" if is_competitor else "", error)
            return {"failed": type(error).__name__}


def _measure_case(case_name: str, warm_up_path: Path, input_path: Path, is_competitor: bool) -> Record:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    case = SPEED_CASES[case_name]
    prepare = case.competitor.prepare if is_competitor and case.competitor else case.prepare
    prepare(Workload(warm_up_path))()
    workload = Workload(input_path)
    timed_call = prepare(workload)
    start_time = time.perf_counter()
    timed_call()
    seconds = time.perf_counter() - start_time
    result = {"seconds": round(seconds, N_DECIMALS), "peak_gb": round(_get_peak_bytes() / BYTES_PER_GB, ndigits=3)}
    if case_name.startswith(("propagate", "predict")):
        obs = workload.adata.obs
        accuracy = (obs[DEFAULT_KEY].astype(str) == obs["truth"]).mean()
        result["accuracy"] = round(float(accuracy), N_DECIMALS)
    return result


def _get_peak_bytes() -> int:
    """Return the peak resident set size of this process or of its children, whichever is larger."""
    import resource  # not available on Windows

    unit_bytes = 1 if sys.platform == "darwin" else BYTES_PER_KIB
    process_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    children_peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    if sys.platform == "linux":  # ru_maxrss inherits the peak of the parent process
        process_peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return max(process_peak, children_peak) * unit_bytes
