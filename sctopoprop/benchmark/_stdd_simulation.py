"""The STDD paper's simulated data, with its splits, its labelling protocol and its validity checks."""

from functools import cached_property

import numpy as np
import pandas as pd

from sctopoprop._core import metrics
from sctopoprop._core.methods import stdd
from sctopoprop._core.metrics import Predictions
from sctopoprop._core.model_selection import sample_labels
from sctopoprop._evaluation.runner import EvaluationRunner
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import BoolMask, IndexArray
from sctopoprop.benchmark._runners import create_runner
from sctopoprop.datasets import lineage
from sctopoprop.tl import diagnostics

GROUP_KEYS = ("donor", "batch", "condition")
MIN_HOLDOUT_TIME = 0.7
LABELED_FRACTION = 0.03
MIN_LABELS_PER_TYPE = 2


class GateError(InputError):
    """A validity check of the benchmark failed, so its results would be misleading."""


class STDDSimulation:
    """The simulated lineage of one seed."""

    def __init__(self, n_cells: int, seed: int) -> None:
        self.n_cells = n_cells
        self.seed = seed
        self.adata = lineage(n_cells, rng=seed)
        self.type_names = self.adata.obs["cell_type"].cat.categories
        self.true_codes = self.adata.obs["cell_type"].cat.codes.to_numpy(dtype=int)
        self.times = self.adata.obs["time"].to_numpy()
        self.embedding = self.adata.obsm["X_pca"]
        self.is_rare_type = np.asarray(self.type_names == "rare")

    def get_holdout_masks(self) -> dict[str, BoolMask]:
        """Return the held-out cells of each split: the last donor, batch or condition, or the latest cells."""
        masks = {}
        for group_key in GROUP_KEYS:
            group_codes = self.adata.obs[group_key].cat.codes.to_numpy()
            masks[group_key] = group_codes == group_codes.max()
        masks["time"] = self.times >= MIN_HOLDOUT_TIME
        return masks

    def draw_label_codes(self, holdout_mask: BoolMask) -> IndexArray:
        """Label `LABELED_FRACTION` of the training cells, at least `MIN_LABELS_PER_TYPE` per type. Others are -1."""
        train_codes = np.where(holdout_mask, -1, self.true_codes)
        label_codes = sample_labels(train_codes, MIN_LABELS_PER_TYPE, self.seed)
        n_requested = round(LABELED_FRACTION * np.sum(~holdout_mask))
        n_missing = max(0, n_requested - np.sum(label_codes >= 0))
        unlabeled_indices = np.flatnonzero(label_codes != train_codes)
        added_indices = np.random.default_rng(self.seed).permutation(unlabeled_indices)[:n_missing]
        label_codes[added_indices] = train_codes[added_indices]
        return label_codes

    def create_runner(self, train_mask: BoolMask | None = None, time_key: str | None = "time") -> EvaluationRunner:
        """Return a runner that fits on the cells in `train_mask`, by default on all cells."""
        if train_mask is None:
            train_mask = np.ones(self.n_cells, bool)
        return create_runner(self.adata, self.type_names, train_mask, self.seed, time_key)

    def compute_scores(self, test_mask: BoolMask, predictions: Predictions) -> dict[str, float]:
        """Score the predictions for the cells in `test_mask`."""
        return metrics.compute_summary_metrics(self.true_codes[test_mask], predictions, self.is_rare_type)

    @cached_property
    def undirected_diagnostics(self) -> pd.Series:
        return diagnostics(self.adata, "time", beta=0)

    @cached_property
    def directed_diagnostics(self) -> pd.Series:
        return diagnostics(self.adata, "time", beta=stdd.STDDParams.beta)

    def check_validity(self) -> None:
        """Raise `GateError` if a split leaks, the rare state is missing, or the time bias has no effect."""
        for split, holdout_mask in self.get_holdout_masks().items():
            groups = self.adata.obs[split].to_numpy()
            if np.isin(groups[holdout_mask], groups[~holdout_mask]).any():
                raise GateError(f"Validity check failed: a {split} occurs in both the training and the held-out cells.")
        if not self.is_rare_type[self.true_codes].any():
            raise GateError("Validity check failed: no cell is in the rare state.")
        undirected = self.undirected_diagnostics["non_normality"]
        directed = self.directed_diagnostics["non_normality"]
        if not directed > undirected:
            raise GateError(
                f"Validity check failed: the non-normality of the directed operator ({directed:.4f}) "
                f"must exceed that of the undirected operator ({undirected:.4f})."
            )
