"""The Markdown tables of a summary."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sctopoprop.benchmark import _reported_values as reported
from sctopoprop.benchmark._cross_study_experiments import CELLTYPIST_METHOD
from sctopoprop.benchmark._measurements import Record
from sctopoprop.benchmark._output import format_markdown_table


@dataclass(frozen=True)
class ScoreFormat:
    """How a score is displayed. The default is a percentage."""

    heading: str
    factor: int = 100
    n_decimals: int = 1


SCORE_FORMATS = {
    "accuracy": ScoreFormat("Accuracy"),
    "macro_f1": ScoreFormat("Macro-F1"),
    "rare_recall": ScoreFormat("Rare recall"),
    "calibration_error": ScoreFormat("Calibration error"),
    "scaled_error": ScoreFormat("Error after scaling"),
    "coverage": ScoreFormat("Coverage"),
    "set_size": ScoreFormat("Set size", factor=1, n_decimals=2),
    "confident": ScoreFormat("Confident"),
    "confident_error": ScoreFormat("Confident error"),
    "precision": ScoreFormat("Precision"),
    "recall": ScoreFormat("Recall"),
    "f1": ScoreFormat("F1"),
    "rare_queries": ScoreFormat("Rare cells queried", factor=1),
    "undirected_non_normality": ScoreFormat("Non-normality, beta = 0", factor=1, n_decimals=4),
    "non_normality": ScoreFormat("Non-normality", factor=1, n_decimals=4),
    "commutator": ScoreFormat("Commutator", factor=1, n_decimals=2),
    "spectral_radius": ScoreFormat("Spectral radius", factor=1, n_decimals=3),
}
UNCERTAINTY_SCORES = ("calibration_error", "coverage", "set_size")
DATASET_SCORES = ("accuracy", "macro_f1", "rare_recall", *UNCERTAINTY_SCORES)
FORECAST_SCORES = ("accuracy", "rare_recall", *UNCERTAINTY_SCORES)
CALIBRATION_SCORES = (*UNCERTAINTY_SCORES, "scaled_error")
SAMPLING_SCORES = ("accuracy", "rare_recall", "rare_queries")
CROSS_STUDY_SCORES = ("accuracy", "macro_f1", "confident", "confident_error", "coverage", "set_size")
PARAMETER_SYMBOLS = ("r", "beta")  # not capitalised in headings


def render_tables(summary: Record) -> dict[str, str]:
    """Return the content of each table, by file name."""
    tables = {
        "run": _tabulate_settings(summary),
        "data": [_format_case(metadata, metadata.keys()) for metadata in summary["data"]],
        **_tabulate_simulation(summary["results"]),
        **_tabulate_datasets(summary["results"]),
    }
    if "cross_study" in summary["results"]:
        tables["cross_study_simulated"] = _tabulate_cross_study_means(summary["results"]["cross_study"])
    return _format_tables(tables)


def render_cross_study_tables(summary: Record) -> dict[str, str]:
    """Return the content of each table of a cross-study summary, by file name."""
    provenance = summary["provenance"]
    settings = {
        "Tasks": len(summary["tasks"]),
        "Seed": summary["seed"],
        "Machine": provenance["machine"],
        "Versions": _format_versions(provenance["versions"]),
        "CellTypist's environment": _format_versions(provenance["celltypist_versions"]) or "not run",
    }
    tables = {
        "cross_study": _pivot_accuracy(summary["results"], ["task"], "method"),
        "cross_study_means": _tabulate_cross_study_means(summary["results"]),
        "cross_study_tasks": [_format_task(task) for task in summary["tasks"]],
        "cross_study_run": [{"Setting": name, "Value": value} for name, value in settings.items()],
    }
    return _format_tables(tables)


def _format_tables(tables: dict[str, list[Record]]) -> dict[str, str]:
    return {f"{name}.md": format_markdown_table(rows) for name, rows in tables.items()}


def _format_versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _tabulate_cross_study_means(records: list[Record]) -> list[Record]:
    rows = _tabulate_scores(_average_by_method(records), ["method"], CROSS_STUDY_SCORES)
    if not _filter_records(records, method=CELLTYPIST_METHOD):
        rows.append({"Method": CELLTYPIST_METHOD, "Accuracy": "not run"})
    return rows


def _format_task(task: Record) -> Record:
    row = {"Task": task["task"]}
    citations = []
    for role in ("reference", "query"):
        study = task[role]
        parts = [study["file"], study.get("where"), f"{study['cells']:,} cells"]
        row[role.capitalize()] = ", ".join(filter(None, parts))
        citations.append(study["citation"])
    return row | {
        "Scored cells": f"{task['scored_cells']:,}",
        "Shared genes": f"{task['shared_genes']:,}",
        "Sources": "; ".join(dict.fromkeys(filter(None, citations))),
    }


def _tabulate_simulation(results: dict[str, list[Record]]) -> dict[str, list[Record]]:
    return {
        "stdd_claims": list(_compare_with_stdd_paper(results)),
        "forecasts": _tabulate_scores(results["forecasts"], ["split", "method"], FORECAST_SCORES),
        "operator": _tabulate_scores(results["operator"], []),
        "ranks": _tabulate_scores(results["ranks"], ["r"]),
        "betas": _tabulate_scores(results["betas"], ["beta"]),
        "calibration": _tabulate_scores(results["calibration"], ["method"], CALIBRATION_SCORES),
        "sampling": _tabulate_scores(results["sampling"], ["method", "sampler"], SAMPLING_SCORES),
    }


def _tabulate_datasets(results: dict[str, list[Record]]) -> dict[str, list[Record]]:
    few_label_records = results.get("few_labels", [])
    holdout_records = results.get("held_out", [])
    label_count_records = results.get("label_counts", [])
    type_records = results.get("per_type", [])
    few_label_means = _average_by_method(few_label_records)
    holdout_means = _average_by_method(holdout_records)
    return {
        "headline": _tabulate_headline(few_label_means, holdout_means),
        "pagerank_claims": list(_compare_with_pagerank_paper(label_count_records, type_records)),
        "label_counts": _pivot_accuracy(_filter_records(label_count_records, method="pagerank"), ["data"], "labels"),
        "per_type": _tabulate_scores(type_records, ["data", "type"]),
        "few_labels": _pivot_accuracy(few_label_records, ["data"], "method"),
        "few_labels_means": _tabulate_scores(few_label_means, ["method"], DATASET_SCORES),
        "held_out": _pivot_accuracy(holdout_records, ["data", "split"], "method"),
        "held_out_means": _tabulate_scores(holdout_means, ["method"], DATASET_SCORES),
    }


def _average_by_method(records: list[Record]) -> list[Record]:
    """Return unweighted means over the data sets. They have no margin, because the data sets are no random sample."""
    if not records:
        return []
    means = pd.DataFrame(records).groupby("method", sort=False).mean(numeric_only=True).filter(list(SCORE_FORMATS))
    return [{"method": method, **scores.dropna()} for method, scores in means.iterrows()]


def _filter_records(records: list[Record], **case: Any) -> list[Record]:
    return [record for record in records if case.items() <= record.items()]


def _format_score(record: Record, score: str) -> str:
    """Return "mean ± margin", without the parts that `record` lacks."""
    score_format = SCORE_FORMATS[score]
    values = [record[key] for key in (score, f"{score}_margin") if key in record]
    return " ± ".join(f"{score_format.factor * value:.{score_format.n_decimals}f}" for value in values)


def _format_case(record: Record, keys: Iterable[str]) -> Record:
    """Return the leading columns of a row."""
    return {key if key in PARAMETER_SYMBOLS else key.capitalize(): record[key] for key in keys}


def _tabulate_scores(
    records: list[Record], case_keys: list[str], scores: Iterable[str] = SCORE_FORMATS
) -> list[Record]:
    """Return one row per record, with one column per measured score."""
    measured_scores = [score for score in scores if any(score in record for record in records)]
    rows = []
    for record in records:
        score_columns = {SCORE_FORMATS[score].heading: _format_score(record, score) for score in measured_scores}
        rows.append(_format_case(record, case_keys) | score_columns)
    return rows


def _pivot_accuracy(records: list[Record], row_keys: list[str], column_key: str) -> list[Record]:
    """Return the accuracies, with one column per value of `column_key`."""
    rows: dict[tuple[Any, ...], Record] = {}
    for record in records:
        row_values = tuple(record[key] for key in row_keys)
        row = rows.setdefault(row_values, _format_case(record, row_keys))
        row[str(record[column_key])] = _format_score(record, "accuracy")
    return list(rows.values())


def _tabulate_headline(few_label_means: list[Record], holdout_means: list[Record]) -> list[Record]:
    rows = _tabulate_scores(few_label_means, ["method"], DATASET_SCORES)
    holdout_accuracies = {record["method"]: _format_score(record, "accuracy") for record in holdout_means}
    return [row | {"Accuracy on held-out samples": holdout_accuracies.get(row["Method"], "")} for row in rows]


def _tabulate_settings(summary: Record) -> list[Record]:
    settings = summary["settings"]
    provenance = summary["provenance"]
    values = {
        "Size": settings["size"],
        "Simulated cells": settings["simulated_cells"],
        "Seeds": settings["seeds"],
        "Seeds of the parameter sweeps": settings["sweep_seeds"],
        "Maximum cells per data set": settings["most_cells"],
        "Label draws": settings["draws"],
        "Label draws per held-out split": settings["held_out_draws"],
        "Machine": provenance["machine"],
        "Versions": _format_versions(provenance["versions"]),
    }
    return [{"Setting": name, "Value": value} for name, value in values.items()]


def _compare_score(description: str, score: str, reported_value: float, record: Record) -> Record:
    return {
        "Score": f"{SCORE_FORMATS[score].heading}: {description}",
        "Published": _format_score({score: reported_value}, score),
        "Measured": _format_score(record, score),
    }


def _compare_with_stdd_paper(results: dict[str, list[Record]]) -> Iterator[Record]:
    forecasts = {(record["split"], record["method"]): record for record in results["forecasts"]}
    for method, reported_scores in reported.FORECAST_SCORES.items():
        for score, value in reported_scores.items():
            yield _compare_score(f"{method}, mean of the splits", score, value, forecasts["mean", method])
    for baseline, value in reported.TIME_SPLIT_ACCURACY_GAINS.items():
        gain = forecasts["time", "stdd"]["accuracy"] - forecasts["time", baseline]["accuracy"]
        yield _compare_score(f"gain of stdd over {baseline} on the time split", "accuracy", value, {"accuracy": gain})
    for score, value in reported.CALIBRATION_SCORES.items():
        (record,) = _filter_records(results["calibration"], method="stdd")
        yield _compare_score("stdd", score, value, record)
    for sampler, value in reported.RARE_RECALL_AFTER_QUERIES.items():
        (record,) = _filter_records(results["sampling"], method="symmetric", sampler=sampler)
        yield _compare_score(f"after {sampler} queries", "rare_recall", value, record)


def _compare_with_pagerank_paper(label_count_records: list[Record], type_records: list[Record]) -> Iterator[Record]:
    case = {"data": reported.PAGERANK_DATASET, "method": "pagerank"}
    for record in _filter_records(label_count_records, **case):
        label_count = record["labels"]
        yield _compare_score(f"{label_count} per type", "accuracy", reported.PAGERANK_ACCURACY[label_count], record)
    for type_name, reported_scores in reported.PAGERANK_TYPE_SCORES.items():
        for record in _filter_records(type_records, **case):
            if f" {type_name} " in f" {record['type']} ":  # whole words, so "Monocytes" matches both subtypes
                yield {
                    "Score": f"Precision / recall / F1: {record['type']}",
                    "Published": " / ".join(map(str, reported_scores)),
                    "Measured": " / ".join(f"{100 * record[score]:.0f}" for score in ("precision", "recall", "f1")),
                }
