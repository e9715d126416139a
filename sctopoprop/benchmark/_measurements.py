"""The measurements that experiments yield, and their aggregation over seeds and label draws."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd

from sctopoprop._backend.context import create_context
from sctopoprop._utils.exceptions import DataWarning
from sctopoprop._utils.logging import logger

type Record = dict[str, Any]  # a JSON object, or a table row

NORMAL_QUANTILE_95 = 1.96
N_DECIMALS = 4


class Measurement(NamedTuple):
    """The scores of one seed or label draw. `case` distinguishes the rows of an experiment's table."""

    experiment: str
    case: dict[str, Any]
    scores: dict[str, float]


def collect_measurements(experiment: Callable[..., Iterable[Measurement]], *arguments: Any) -> list[Measurement]:
    """Run an experiment without the log records and the `DataWarning`s of its thousands of calls."""
    previous_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning), create_context():
            return list(experiment(*arguments))
    finally:
        logger.setLevel(previous_level)


def aggregate_measurements(measurements: Iterable[Measurement]) -> dict[str, list[Record]]:
    """Return one record per case of each experiment.

    A record has each score's mean, and the half-width of its 95% confidence interval under `<score>_margin`.
    """
    scores_by_case = defaultdict(list)
    for experiment, case, scores in measurements:
        scores_by_case[experiment, tuple(case.items())].append(scores)
    results: dict[str, list[Record]] = {}
    for (experiment, case_items), repeats in scores_by_case.items():
        table = pd.DataFrame(repeats)
        margins = NORMAL_QUANTILE_95 * table.sem().add_suffix("_margin")
        statistics = pd.concat([table.mean(), margins]).dropna().round(N_DECIMALS)
        results.setdefault(experiment, []).append(dict(case_items) | statistics.to_dict())
    return results
