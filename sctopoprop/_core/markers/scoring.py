"""Marker scores of groups of cells: about the fraction of each type's markers that a group expresses."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._utils.arrays import EPSILON, compute_weighted_quantile
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class MarkerScoreParams:
    """Levels are means of log1p(counts per 10,000), or of standardized values."""

    min_range: Chosen[float] = 1.2  # a gene with a smaller range is down-weighted, as it may be noise
    baseline_quantile: Chosen[float] = 0.05
    # A gene that all groups express, as in a sorted sample, gets a lower baseline, so that it spans `full_range`.
    full_range: Chosen[float] = 2.4
    min_lowered_baseline: Chosen[float] = 1.0  # ambient RNA can reach this level
    exponent: Chosen[float] = 0.6  # below 1, several moderate markers outweigh one high one
    unexpressed_weight: Chosen[float] = 0.7  # of a marker that no group expresses
    min_negative_normalizer: Chosen[float] = 0.5  # as a fraction of the total positive weight


@dataclass(frozen=True, eq=False)
class Signatures:
    """The markers of some types."""

    weights: FloatMatrix  # (n_genes, n_types), over the genes that the data have
    missing_weights: FloatVector  # per type: how much its other positive markers count as unexpressed
    parent_indices: IndexArray  # -1 for a coarse type

    def select_types(self, type_indices: IndexArray) -> Signatures:
        """Return these types as coarse ones."""
        return replace(
            self,
            weights=self.weights[:, type_indices],
            missing_weights=self.missing_weights[type_indices],
            parent_indices=np.full(len(type_indices), -1),
        )


def compute_marker_scores(
    levels: FloatMatrix,
    group_sizes: IndexArray,
    signatures: Signatures,
    params: MarkerScoreParams = MarkerScoreParams(),
) -> FloatMatrix:
    """Return, per group and type, the weighted mean of the positive markers minus that of the negative ones.

    Each gene is scaled to [0, 1] between its baseline and its highest level. Means are used so that a long list has no
    advantage.
    """
    lows = compute_weighted_quantile(levels.T, np.broadcast_to(group_sizes, levels.T.shape), params.baseline_quantile)
    highs = levels.max(axis=0)

    def scale_levels(baselines: FloatVector) -> FloatMatrix:
        return np.clip((levels - baselines) / np.maximum(highs - baselines, params.min_range), 0, 1)

    gene_weights = np.clip(highs / params.min_range, params.unexpressed_weight, 1)
    positive = np.maximum(signatures.weights, 0)
    negative = np.maximum(-signatures.weights, 0)
    baselines = np.minimum(lows, np.maximum(highs - params.full_range, params.min_lowered_baseline))
    positive_levels = np.minimum(scale_levels(baselines) / gene_weights, 1) ** params.exponent
    positive_totals = gene_weights @ positive + signatures.missing_weights + EPSILON
    negative_totals = np.maximum(negative.sum(axis=0), params.min_negative_normalizer * positive.sum(axis=0) + EPSILON)
    return positive_levels * gene_weights @ positive / positive_totals - scale_levels(lows) @ negative / negative_totals
