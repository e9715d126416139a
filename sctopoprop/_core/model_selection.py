"""Train/test splits. A split is a list of masks of test cells."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._utils.arrays import rank_within_groups
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray


@dataclass(frozen=True)
class SplitParams:
    n_random_folds: Chosen[int] = 5
    latest_fraction: Published[float] = 0.3  # in the STDD paper


def split_randomly(class_codes: IndexArray, seed: int, params: SplitParams = SplitParams()) -> list[BoolMask]:
    """Return stratified folds. The code -1 is a stratum too."""
    folds = (rank_within_groups(class_codes + 1, seed) + class_codes) % params.n_random_folds
    return [folds == fold for fold in range(params.n_random_folds)]


def split_by_groups(group_codes: IndexArray, max_folds: int, seed: int) -> list[BoolMask]:
    """Return folds of whole groups. A cell with the code -1 is never held out."""
    groups = np.random.default_rng(seed).permutation(np.unique(group_codes[group_codes >= 0]))
    return [np.isin(group_codes, groups[fold::max_folds]) for fold in range(min(max_folds, len(groups)))]


def split_by_time(time: FloatVector, params: SplitParams = SplitParams()) -> BoolMask:
    """Return the latest cells, without dividing a time point. A cell with no time is never held out."""
    finite_time = time[np.isfinite(time)]
    return (time >= np.quantile(finite_time, 1 - params.latest_fraction)) & (time > finite_time.min())


def sample_labels(class_codes: IndexArray, labels_per_class: int | IndexArray | None, seed: int) -> IndexArray:
    """Keep the codes of `labels_per_class` random cells of each class, or all with None. An array is per cell."""
    if labels_per_class is None:
        return class_codes
    return np.where(rank_within_groups(class_codes + 1, seed) < labels_per_class, class_codes, -1)
