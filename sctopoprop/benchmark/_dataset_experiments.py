"""The comparison of methods on labelled data files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.covariates import read_time
from sctopoprop._anndata.elements import read_column
from sctopoprop._anndata.expression import has_expression
from sctopoprop._core import metrics
from sctopoprop._core.methods.registry import METHODS
from sctopoprop._core.metrics import Predictions
from sctopoprop._core.model_selection import sample_labels
from sctopoprop._domain.cell_types import parse_cell_types
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import BoolMask
from sctopoprop.benchmark._measurements import Measurement, Record
from sctopoprop.benchmark._runners import create_runner
from sctopoprop.benchmark._stdd_simulation import GROUP_KEYS
from sctopoprop.io import read_data
from sctopoprop.tl import evaluate

MIN_CELLS_PER_TYPE = 10
MIN_TYPES = 2
LABEL_COUNTS = (1, 3, 5, 10, 20)  # per cell type
MAIN_LABEL_COUNT = 5  # all methods are compared at this count
LABEL_COUNT_METHODS = ("auto", "pagerank")
PER_TYPE_METHODS = ("pagerank",)  # its paper reports scores per cell type
FEW_LABEL_METHODS = (*METHODS, "logistic", "spreading")
HOLDOUT_METHODS = (*METHODS, "logistic", "knn", "symmetric")
TIME_KEYS = ("time", "pseudotime")  # in order of preference


@dataclass(frozen=True, eq=False)
class BenchmarkDataset:
    """Cells with known types."""

    name: str
    adata: AnnData
    true_types: pd.Categorical
    seed: int

    @classmethod
    def from_file(cls, path: Path, truth_key: str, max_cells: int, seed: int) -> Self:
        """Read at most `max_cells` labelled cells, and drop the types with fewer than `MIN_CELLS_PER_TYPE`."""
        adata = read_data(path)
        true_types = parse_cell_types(read_column(adata.obs, truth_key, f"the obs of {path.name}"))
        cell_indices = np.flatnonzero(true_types.codes >= 0)
        cell_indices = subsample(cell_indices, max_cells, seed)
        codes = true_types.codes[cell_indices]
        cell_indices = cell_indices[np.bincount(codes)[codes] >= MIN_CELLS_PER_TYPE]
        true_types = true_types[cell_indices].remove_unused_categories()
        if len(true_types.categories) < MIN_TYPES:
            raise InputError(
                f"obs[{truth_key!r}] of {path.name} must have at least {MIN_TYPES} cell types with at least "
                f"{MIN_CELLS_PER_TYPE} cells each, got {len(true_types.categories)}."
            )
        return cls(path.stem, adata[cell_indices].to_memory(copy=True), true_types, seed)

    def get_metadata(self) -> Record:
        """Return the entry of this data set in the summary."""
        return {
            "data": self.name,
            "cells": self.adata.n_obs,
            "types": len(self.true_types.categories),
            "input": "X" if has_expression(self.adata, None) else "embedding",
            "citation": str(self.adata.uns.get("citation", "")),
        }


def measure_few_labels(dataset: BenchmarkDataset, n_draws: int) -> Iterator[Measurement]:
    """Label each of `LABEL_COUNTS` cells per type, but at most half of a type, and score the other cells."""
    true_codes = dataset.true_types.codes.astype(int)
    train_mask = np.ones(len(true_codes), bool)
    runner = create_runner(dataset.adata, dataset.true_types.categories, train_mask, dataset.seed)
    max_label_counts = np.bincount(true_codes)[true_codes] // 2
    for label_count in LABEL_COUNTS:
        methods = FEW_LABEL_METHODS if label_count == MAIN_LABEL_COUNT else LABEL_COUNT_METHODS
        for draw in range(n_draws):
            label_codes = sample_labels(true_codes, np.minimum(label_count, max_label_counts), dataset.seed + draw)
            test_mask = label_codes < 0
            for method in methods:
                predictions = runner.predict(method, label_codes, test_mask)
                yield from _score_few_labels(dataset, method, label_count, test_mask, predictions)


def _score_few_labels(
    dataset: BenchmarkDataset, method: str, label_count: int, test_mask: BoolMask, predictions: Predictions
) -> Iterator[Measurement]:
    true_codes = dataset.true_types.codes.astype(int)
    type_names = dataset.true_types.categories
    case = {"data": dataset.name, "method": method}
    scores = metrics.compute_summary_metrics(
        true_codes[test_mask], predictions, metrics.find_rare_classes(true_codes, len(type_names))
    )
    yield Measurement("label_counts", case | {"labels": label_count}, {"accuracy": scores["accuracy"]})
    if label_count != MAIN_LABEL_COUNT:
        return
    yield Measurement("few_labels", case, scores)
    if method in PER_TYPE_METHODS:
        table = pd.DataFrame(metrics.compute_class_metrics(true_codes[test_mask], predictions), index=type_names)
        for type_name, type_scores in table.iterrows():
            yield Measurement("per_type", case | {"type": str(type_name)}, type_scores.to_dict())


def measure_holdout_splits(dataset: BenchmarkDataset, n_draws: int) -> Iterator[Measurement]:
    """Run `tl.evaluate` for each group or time column. It averages over the draws, so each case is measured once."""
    adata = dataset.adata
    time_key = _find_time_key(adata)
    split_kinds = {name: "group" for name in GROUP_KEYS if name in adata.obs and adata.obs[name].nunique() > 1}
    if time_key:
        split_kinds[time_key] = "time"
    for column, split_kind in split_kinds.items():
        table = evaluate(
            adata,
            pd.Series(dataset.true_types, index=adata.obs_names),
            split=split_kind,
            group_key=column,
            time_key=time_key,
            methods=HOLDOUT_METHODS,
            draws=n_draws,
            rng=dataset.seed,
        )
        overall_scores = table[table["type"] == ""]
        for method, rows in overall_scores.groupby("method", sort=False):
            scores = dict(zip(rows["metric"], rows["mean"], strict=True))
            yield Measurement("held_out", {"data": dataset.name, "split": column, "method": method}, scores)


def _find_time_key(adata: AnnData) -> str | None:
    """Return the first of `TIME_KEYS` that is a valid time column."""
    for time_key in TIME_KEYS:
        if time_key not in adata.obs:
            continue
        try:
            read_time(adata, time_key, np.ones(adata.n_obs, bool))
        except InputError as error:
            logger.info("Skipping the split by obs[%r]: %s", time_key, error)
        else:
            return time_key
    return None
