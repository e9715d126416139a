"""Measures whether the batches of one class overlap in an embedding."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._utils.arrays import compute_squared_distances, rank_within_groups
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, IndexArray


@dataclass(frozen=True)
class MixingParams:
    n_neighbors: Chosen[int] = 10
    max_cells: Chosen[int] = 500
    min_cells: Chosen[int] = 20  # outside the largest batch


def compute_mixing_score(
    coordinates: FloatMatrix, batch_codes: IndexArray, seed: int, params: MixingParams = MixingParams()
) -> float:
    """Return the fraction of nearest neighbors from another batch, divided by its expectation under random mixing.

    It is about 1 for mixed batches and 0 for separate ones. It is NaN if almost all cells are from one batch.
    """
    if len(batch_codes) - np.bincount(batch_codes).max(initial=0) < params.min_cells:
        return np.nan
    shuffled = np.random.default_rng(seed).permutation(len(batch_codes))
    ranks = rank_within_groups(batch_codes[shuffled], seed)
    sample = shuffled[np.argsort(ranks, kind="stable")[: params.max_cells]]  # equally many cells of each batch
    points = coordinates[sample] - coordinates[sample].mean(axis=0)
    distances = compute_squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    neighbors = np.argpartition(distances, params.n_neighbors, axis=1)[:, : params.n_neighbors]
    is_other_batch = batch_codes[sample, None] != batch_codes[sample]
    expected_fraction = is_other_batch.sum() / (len(sample) * (len(sample) - 1))
    return float(np.take_along_axis(is_other_batch, neighbors, axis=1).mean() / expected_fraction)
