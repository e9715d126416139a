"""Repeats train/test splits and draws of labels, and scores each method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sctopoprop._core import metrics, model_selection
from sctopoprop._core.methods.baselines import TRANSDUCTIVE_BASELINES
from sctopoprop._core.methods.registry import METHODS
from sctopoprop._core.metrics import Predictions
from sctopoprop._domain.dataset import scale_time
from sctopoprop._evaluation.runner import EvaluationRunner
from sctopoprop._pipeline.partitions import split_partitions
from sctopoprop._pipeline.pipeline import AnnotationPipeline
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import BoolMask, IndexArray

SPLITS = ("random", "group", "time")
CASE_COLUMNS = ["split", "method", "transductive", "metric", "type"]
CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class EvaluationPlan:
    splits: list[str]
    methods: list[str]
    transductive: bool
    labels_per_type: int | None
    n_draws: int
    groups: pd.Categorical | None

    def list_runs(self) -> list[tuple[str, bool]]:
        """Return each method with whether its graph contains the test cells."""
        runs = [(method, method in TRANSDUCTIVE_BASELINES) for method in self.methods]
        return runs + [(method, True) for method in self.methods if self.transductive and method in METHODS]


class Experiment:
    """Runs an `EvaluationPlan`, with the labels of `pipeline` as the true types."""

    def __init__(self, pipeline: AnnotationPipeline, plan: EvaluationPlan) -> None:
        self.pipeline = pipeline
        self.plan = plan
        self.partition_masks = [
            partition.cell_mask for partition in split_partitions(pipeline.dataset, pipeline.labels)
        ]
        self.cell_mask = np.any(self.partition_masks, axis=0)
        true_types = pipeline.labels.cell_types.copy()
        true_types[~self.cell_mask] = np.nan
        true_types = true_types.remove_unused_categories()
        self.cell_types = true_types.categories
        self.true_codes = true_types.codes.astype(int)
        hierarchy = pipeline.labels.hierarchy
        self.ancestor_mask = hierarchy.get_ancestor_mask(self.cell_types) if hierarchy else None
        coarse_codes = np.flatnonzero(hierarchy.find_coarse_types(self.cell_types))
        self.is_scored = (self.true_codes >= 0) & ~np.isin(self.true_codes, coarse_codes)
        if len(np.unique(self.true_codes[self.is_scored])) < 2:
            raise InputError(
                f"An evaluation requires at least two types in the selection, got {format_examples(self.cell_types)}."
            )
        self.is_rare = metrics.find_rare_classes(self.true_codes[self.is_scored], len(self.cell_types))

    def run(self) -> pd.DataFrame:
        """Return the mean of each metric over the draws, with its interval."""
        folds = {split: self._create_folds(split) for split in self.plan.splits}
        transductive_runners = self._create_runners(np.zeros(len(self.cell_mask), bool))
        rows = [row for split in folds for row in self._run_split(split, folds[split], transductive_runners)]
        return summarize_draws(pd.DataFrame(rows, columns=[*CASE_COLUMNS, "value"]))

    def _run_split(
        self, split: str, folds: list[BoolMask], transductive_runners: list[EvaluationRunner]
    ) -> Iterator[tuple]:
        plan = self.plan
        config = self.pipeline.config
        labels_per_type = None if config.data.groupby else plan.labels_per_type
        for fold, holdout_mask in enumerate(folds[: plan.n_draws]):
            inductive_runners = self._create_runners(holdout_mask)
            test_masks = [mask & holdout_mask & self.is_scored for mask in self.partition_masks]
            true_codes = np.concatenate([self.true_codes[test_mask] for test_mask in test_masks])
            train_codes = np.where(holdout_mask, -1, self.true_codes)
            # With all labels given, further draws of one fold would repeat it.
            for draw in range(fold, plan.n_draws, len(folds)) if plan.labels_per_type else [fold]:
                label_codes = model_selection.sample_labels(train_codes, labels_per_type, config.seed + draw)
                for method, is_transductive in plan.list_runs():
                    runners = transductive_runners if is_transductive else inductive_runners
                    parts = [
                        self._predict_partition(runner, method, label_codes, test_mask)
                        for runner, test_mask in zip(runners, test_masks, strict=True)
                    ]
                    for score in self._score_predictions(true_codes, Predictions.concatenate(parts)):
                        yield split, method, is_transductive, *score

    def _create_runners(self, holdout_mask: BoolMask) -> list[EvaluationRunner]:
        pipeline = self.pipeline
        return [
            EvaluationRunner(
                dataset=replace(pipeline.dataset, cell_mask=mask),
                config=pipeline.config,
                context=pipeline.context,
                cell_types=self.cell_types,
                train_mask=mask & ~holdout_mask,
                hierarchy=pipeline.labels.hierarchy,
            )
            for mask in self.partition_masks
        ]

    def _create_folds(self, split: str) -> list[BoolMask]:
        """Return the folds that have scored cells on both sides."""
        config = self.pipeline.config
        time = self.pipeline.dataset.covariates.time
        if split == "random":
            folds = model_selection.split_randomly(np.where(self.is_scored, self.true_codes, -1), config.seed)
        elif split == "group" and self.plan.groups is not None:
            group_codes = np.where(self.cell_mask, self.plan.groups.codes, -1)
            folds = model_selection.split_by_groups(group_codes, max(self.plan.n_draws, 2), config.seed)
        elif split == "time" and time is not None:
            scaled_time = scale_time(np.where(self.cell_mask, time, np.nan), config.direction.time_key)
            folds = [model_selection.split_by_time(scaled_time)]
        else:
            raise InputError(f"split={split!r} requires `{split}_key`, the name of an obs column.")
        folds = [mask for mask in folds if self.is_scored[mask].any() and self.is_scored[~mask].any()]
        if not folds:
            raise InputError(
                f"split={split!r} leaves no labelled cell on one side. It requires labels in two {split}s or more."
            )
        return folds

    def _predict_partition(
        self, runner: EvaluationRunner, method: str, label_codes: IndexArray, test_mask: BoolMask
    ) -> Predictions:
        label_codes = np.where(runner.train_mask, label_codes, -1)
        if test_mask.any() and (label_codes >= 0).any():
            return runner.predict(method, label_codes, test_mask)
        uniform = Predictions.from_scores(np.zeros((test_mask.sum(), len(self.cell_types))))
        return replace(uniform, prediction_sets=uniform.probabilities > 0 if method in METHODS else None)

    def _score_predictions(self, true_codes: IndexArray, predictions: Predictions) -> Iterator[tuple[str, str, float]]:
        for metric, value in metrics.compute_summary_metrics(true_codes, predictions, self.is_rare).items():
            yield metric, "", value
        if self.ancestor_mask is not None:
            yield "hierarchical_f1", "", metrics.compute_hierarchical_f1(true_codes, predictions, self.ancestor_mask)
        class_metrics = metrics.compute_class_metrics(true_codes, predictions)
        for metric in ("precision", "recall"):
            for cell_type, value in zip(self.cell_types, class_metrics[metric], strict=True):
                yield metric, str(cell_type), value


def summarize_draws(values: pd.DataFrame) -> pd.DataFrame:
    """Return the mean of each case with Student's t interval, clipped to the range of the metric."""
    from scipy.stats import t

    table = (
        values.groupby(CASE_COLUMNS, sort=False)["value"].agg(["mean", "sem", "count"]).query("count > 0").reset_index()
    )
    margins = t.ppf((1 + CONFIDENCE_LEVEL) / 2, table["count"] - 1) * table["sem"]
    is_set_size = table["metric"] == "set_size"
    return table[[*CASE_COLUMNS, "mean"]].assign(
        low=np.maximum(table["mean"] - margins, np.where(is_set_size, 1, 0)),
        high=np.minimum(table["mean"] + margins, np.where(is_set_size, np.inf, 1)),
    )
