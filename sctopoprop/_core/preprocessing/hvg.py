"""Selection of highly variable genes (HVGs)."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.sparse import map_values
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray, Matrix


@dataclass(frozen=True)
class HVGParams:
    n_genes: Published[int] = 2000  # in the PageRank paper
    n_mean_bins: Chosen[int] = 20  # as in Seurat


@dataclass(frozen=True, eq=False)
class GeneMoments:
    means: FloatVector
    variances: FloatVector

    def find_variable_columns(self, tolerance: float) -> BoolMask:
        """Mark the columns whose variance exceeds `tolerance` times their squared mean."""
        return self.variances > tolerance * self.means**2 + EPSILON


def compute_gene_moments(blocks: list[Matrix], context: ComputeContext, *, use_float64: bool = False) -> GeneMoments:
    """Return the mean and variance of each column over all row blocks."""

    def sum_powers(block: Matrix) -> FloatMatrix:
        block = block.astype(np.float64) if use_float64 else block
        ones = np.ones(block.shape[0], block.dtype)
        return np.array([ones @ block, ones @ map_values(block, np.square)], dtype=np.float64)

    n_rows = sum(block.shape[0] for block in blocks)
    means, mean_squares = np.sum(context.map(sum_powers, blocks), axis=0) / max(n_rows, 1)
    return GeneMoments(means.astype(np.float32), np.maximum(mean_squares - means**2, 0).astype(np.float32))


def select_variable_genes(
    log_variances: FloatVector,
    count_moments: GeneMoments | None,
    candidate_mask: BoolMask,
    params: HVGParams = HVGParams(),
) -> IndexArray:
    """Return the sorted indices of the top candidates by variance, or by the rank sum of variance and dispersion.

    Variance suits shallow data. Dispersion needs `count_moments`, and is standardized among genes of similar mean.
    """
    candidates = np.flatnonzero(candidate_mask)
    scores = log_variances
    if count_moments is not None:
        dispersions = np.log((count_moments.variances + EPSILON) / (count_moments.means + EPSILON))
        by_mean = candidates[np.argsort(count_moments.means[candidates])]
        for genes in np.array_split(by_mean, min(params.n_mean_bins, len(candidates))):
            dispersions[genes] = (dispersions[genes] - np.median(dispersions[genes])) / (
                dispersions[genes].std() + EPSILON
            )
        scores = np.where(candidate_mask, [log_variances, dispersions], -np.inf).argsort().argsort().sum(axis=0)
    return np.sort(candidates[np.argsort(-scores[candidates], kind="stable")[: params.n_genes]])
