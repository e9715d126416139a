"""The Markdown table of the speed benchmark."""

import math

from sctopoprop.benchmark._measurements import Record
from sctopoprop.benchmark._output import format_markdown_table

type Timings = dict[tuple[str, int], Record]  # sctopoprop's successful results, by case name and number of cells

GROWTH_COLUMN = "Per tenfold: time, memory"
COLUMNS = ("Case", "Cells", "Seconds", "Peak GB", "Accuracy", GROWTH_COLUMN, "Comparison")


def render_speed_table(records: list[Record]) -> str:
    """Return the table of results, followed by the table of machines and versions."""
    timings = {(record["case"], record["cells"]): record["ours"] for record in records if "seconds" in record["ours"]}
    table = format_markdown_table([_format_row(record, timings) for record in records])
    if not records:
        return table
    return f"{table}\n{format_markdown_table(_tabulate_provenance(records))}"


def _tabulate_provenance(records: list[Record]) -> list[Record]:
    environments = set()
    versions: set[str] = set()
    for record in records:
        provenance = record["provenance"]
        environments.add((provenance["machine"], record["source"]))
        versions.update(f"{name} {version}" for name, version in provenance["versions"].items())
    return [
        {"Machine": machine, "Template data": template_name, "Versions": ", ".join(sorted(versions))}
        for machine, template_name in sorted(environments)
    ]


def _format_row(record: Record, timings: Timings) -> Record:
    result = record["ours"]
    row = dict.fromkeys(COLUMNS, "") | {"Case": record["case"], "Cells": f"{record['cells']:,}"}
    if "failed" in result:
        return row | {"Seconds": f"failed ({result['failed']})"}
    return row | {
        "Seconds": f"{result['seconds']:.2f}",
        "Peak GB": f"{result['peak_gb']:.2f}",
        "Accuracy": _format_accuracy(result),
        GROWTH_COLUMN: _format_growth(record["case"], record["cells"], timings),
        "Comparison": _format_comparison(record, timings),
    }


def _format_growth(case_name: str, n_cells: int, timings: Timings) -> str:
    """Return the growth of time and memory from the next smaller size, scaled to a tenfold increase in cells."""
    smaller_sizes = [size for name, size in timings if name == case_name and size < n_cells]
    if not smaller_sizes:
        return ""
    previous_size = max(smaller_sizes)
    exponent = 1 / math.log10(n_cells / previous_size)
    result = timings[case_name, n_cells]
    previous_result = timings[case_name, previous_size]
    return ", ".join(f"{(result[key] / previous_result[key]) ** exponent:.1f}×" for key in ("seconds", "peak_gb"))


def _format_comparison(record: Record, timings: Timings) -> str:
    result = record["ours"]
    first_call = timings.get(("propagate", record["cells"]))
    if record["case"] == "relabel" and first_call:
        return f"{result['seconds'] / first_call['seconds']:.0%} of the first call"
    competitor = record.get("peer")
    if not competitor:
        return ""
    if "failed" in competitor:
        return f"{competitor['name']}: failed ({competitor['failed']})"
    time_ratio = competitor["seconds"] / result["seconds"]
    memory_ratio = competitor["peak_gb"] / result["peak_gb"]
    comparison = f"{competitor['name']}: {time_ratio:.1f}× the time, {memory_ratio:.1f}× the memory"
    if "accuracy" in competitor:
        comparison += f", accuracy {_format_accuracy(competitor)}"
    return comparison


def _format_accuracy(result: Record) -> str:
    return f"{100 * result['accuracy']:.1f}" if "accuracy" in result else ""
