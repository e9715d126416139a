"""Expression profiles of groups of cells: the fraction of a group's molecules that each gene has."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.preprocessing.normalization import TARGET_SUM, NormalizationState, log_normalize
from sctopoprop._utils.arrays import compute_group_means, normalize_scores
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray

EXTRAPOLATION_LENGTH = 10  # on the log scale, which reaches every fraction up to 1


@dataclass(frozen=True)
class LinkParams:
    knots_per_unit: Chosen[int] = 10  # of the square root of the mean log value
    min_knot_size: Chosen[int] = 3


@dataclass(frozen=True, eq=False)
class ExpressionLink:
    """The monotone curve from a gene's fraction in a group to its mean log-normalized value there.

    It describes the depth and the noise of one data set, without assuming a distribution of the counts.
    """

    log_means: FloatVector
    mean_logs: FloatVector
    target_sum: float = TARGET_SUM

    def to_mean_logs(self, fractions: FloatMatrix) -> FloatMatrix:
        return np.interp(np.log1p(self.target_sum * fractions), self.log_means, self.mean_logs).astype(np.float32)

    def to_fractions(self, mean_logs: FloatMatrix) -> FloatMatrix:
        return np.expm1(np.interp(mean_logs, self.mean_logs, self.log_means), dtype=np.float32) / self.target_sum


def estimate_profiles(
    counts: CSRMatrix,
    group_codes: IndexArray,
    n_groups: int,
    target_sum: float = TARGET_SUM,
    params: LinkParams = LinkParams(),
) -> tuple[FloatMatrix, ExpressionLink]:
    """Return each group's profile, and the link that gave it from the group's mean log-normalized values.

    Unlike a sum of counts, such a profile is robust to a single cell with a burst of one gene.
    """
    state = NormalizationState("counts")
    log_values, _ = log_normalize(counts, state, np.ones(counts.shape[1], np.float32), target_sum=target_sum)
    mean_logs = compute_group_means(log_values, group_codes, n_groups)
    expressed = np.flatnonzero(mean_logs > 0)
    means = compute_group_means(NormalizationState("counts", np.e).undo_log(log_values), group_codes, n_groups)
    link = _fit_link(np.log(1 + means.take(expressed)), mean_logs.take(expressed), target_sum, params)
    fractions = np.zeros_like(mean_logs)
    fractions.put(expressed, link.to_fractions(mean_logs.take(expressed)))
    return normalize_scores(fractions), link


def select_deviant_genes(
    fractions: FloatMatrix, weights: FloatVector, pooled_fractions: FloatVector, n_genes: int
) -> IndexArray:
    """Return the sorted indices of the genes in which weighted profiles deviate most from the pooled one."""
    terms = fractions / pooled_fractions.astype(fractions.dtype)
    np.log(terms, out=terms)
    terms *= fractions
    deviances = weights.astype(terms.dtype) @ terms
    return np.sort(np.argsort(-deviances, kind="stable")[:n_genes])


def _fit_link(log_means: FloatVector, mean_logs: FloatVector, target_sum: float, params: LinkParams) -> ExpressionLink:
    """Average both quantities in bins, and continue with the slope 1 after the last."""
    bins = (np.sqrt(mean_logs) * params.knots_per_unit).astype(int)
    sizes = np.bincount(bins)
    is_knot = sizes >= params.min_knot_size

    def compute_knots(values: FloatVector) -> FloatVector:
        knots = np.maximum.accumulate(np.r_[0, np.bincount(bins, values)[is_knot] / sizes[is_knot]])
        return np.r_[knots, knots[-1] + EXTRAPOLATION_LENGTH]

    return ExpressionLink(compute_knots(log_means), compute_knots(mean_logs), target_sum)
