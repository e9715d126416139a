"""Models each cluster of a query as a mixture of reference profiles, times one platform factor per gene."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.metacells import ReferenceProfiles
from sctopoprop._utils.arrays import (
    EPSILON,
    compute_weighted_quantile,
    get_row_maxima,
    make_slices,
    normalize_scores,
    sum_rows,
)
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector

BLOCK_ROWS = 100


@dataclass(frozen=True)
class PlatformParams:
    n_rounds: Chosen[int] = 2  # each fits the factors and then the mixtures
    n_mixture_steps: Chosen[int] = 10
    min_class_probability: Chosen[float] = 0.2  # relative to a cluster's best, for a class to set the first factors
    other_class_weight: Chosen[float] = 0.1  # of all classes together, in the initial mixture
    factor_prior_count: Chosen[float] = 3.0  # molecules that favor the factor 1
    residual_variance: Chosen[float] = 0.3  # of a log ratio, beyond the sampling noise
    max_scale_weight: Chosen[float] = 5.0  # in expected molecules, of a gene in the scale of a cluster
    max_variance_weight: Chosen[float] = 3.0  # in expected molecules, of a gene in the variance of the factors
    half_weight_variance: Chosen[float] = 0.12  # the variance of the log factors at which the shift weight is 0.5


@dataclass(frozen=True, eq=False)
class PlatformFit:
    gene_factors: FloatVector
    expected: FloatMatrix  # (n_clusters, n_genes) molecules
    params: PlatformParams

    @cached_property
    def variance(self) -> float:
        """The variance of the log factors of the expressed genes."""
        weights = np.minimum(self.expected.mean(axis=0), self.params.max_variance_weight) + EPSILON
        return float(np.cov(np.log(self.gene_factors), aweights=weights, bias=True))

    @property
    def shift_weight(self) -> float:
        """Near 0 for a query from the reference's own study, and near 1 for another technology or species."""
        return self.variance / (self.variance + self.params.half_weight_variance)


def fit_platform(
    observed: FloatMatrix,
    profiles: ReferenceProfiles,
    class_probabilities: FloatMatrix,
    known_mask: BoolMask,
    context: ComputeContext,
    params: PlatformParams = PlatformParams(),
) -> PlatformFit:
    """Fit the molecules of each cluster, starting from its class probabilities.

    The factors come from the clusters in `known_mask`, and are robust to outliers among them, so the genes of a class
    that the reference lacks stay unexplained.
    """
    # A small probability of a rare class in every cluster would dominate the factors of its markers.
    is_main_class = class_probabilities >= params.min_class_probability * get_row_maxima(class_probabilities)[:, None]
    main_mixtures = normalize_scores(profiles.distribute_weights(class_probabilities * is_main_class))
    expected = _scale_expected(observed, main_mixtures @ profiles.fractions, params)
    mixtures = main_mixtures + params.other_class_weight * profiles.metacell_priors
    factors = np.ones(observed.shape[1], np.float32)
    for _ in range(params.n_rounds):
        factors *= _estimate_factors(observed[known_mask], expected[known_mask], params)
        components = normalize_scores(profiles.fractions * factors)
        mixtures = fit_mixtures(observed, components, mixtures, context, params)
        expected = _scale_expected(observed, mixtures @ components, params)
    return PlatformFit(factors, expected, params)


def _scale_expected(observed: FloatMatrix, fractions: FloatMatrix, params: PlatformParams) -> FloatMatrix:
    """Scale by the median ratio, because a few unexplained genes can hold most of a cluster's molecules."""
    expected = fractions * sum_rows(observed)[:, None]
    ratios = (observed + 1) / (expected + 1)
    return expected * compute_weighted_quantile(ratios, np.minimum(expected, params.max_scale_weight), 0.5)[:, None]


def _estimate_factors(observed: FloatMatrix, expected: FloatMatrix, params: PlatformParams) -> FloatVector:
    """Return each gene's ratio of observed to expected molecules, over the clusters near its median ratio."""
    log_ratios = np.log((observed + 1) / (expected + 1))
    deviations = log_ratios - compute_weighted_quantile(log_ratios.T, expected.T, 0.5)
    weights = np.exp(-(deviations**2) / (2 * (params.residual_variance + 1 / (expected + 1))))
    prior_count = params.factor_prior_count
    return ((weights * observed).sum(axis=0) + prior_count) / ((weights * expected).sum(axis=0) + prior_count)


def fit_mixtures(
    observed: FloatMatrix,
    components: FloatMatrix,
    mixtures: FloatMatrix,
    context: ComputeContext,
    params: PlatformParams = PlatformParams(),
) -> FloatMatrix:
    """Run EM for a multinomial mixture, with each gene weighted down by the square root of its abundance."""
    totals = observed.sum(axis=0)
    gene_weights = (totals / (totals.sum() + EPSILON) + 1 / len(totals)) ** -0.5
    masses = components @ gene_weights
    components = components * gene_weights / masses[:, None]
    observed = observed * gene_weights

    def fit_block(rows: slice) -> FloatMatrix:
        block = mixtures[rows]
        for _ in range(params.n_mixture_steps):
            block = normalize_scores(block * ((observed[rows] / (block @ components)) @ components.T) + EPSILON)
        return block

    return normalize_scores(np.vstack(context.map(fit_block, make_slices(len(observed), BLOCK_ROWS))) / masses)
