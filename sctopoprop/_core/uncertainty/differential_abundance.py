"""The propeller test (Phipson et al. 2022): a linear model of logit fractions, with moderated variances."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, log_expit, polygamma, stdtr, stdtrit

from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector


@dataclass(frozen=True)
class AbundanceParams:
    pseudocount: Published[float] = 0.5
    interval_level: Chosen[float] = 0.95
    n_confusion_draws: Chosen[int] = 200
    # Below this count per sample, the pseudocount turns a difference in sample size into an effect.
    min_expected_count: Chosen[float] = 1.0
    max_prior_df: Chosen[float] = 1e6


@dataclass(frozen=True, eq=False)
class AbundanceEffects:
    """Each field has a row per condition other than the baseline, and a column per class. NaN means untested."""

    log2_fold_change: FloatMatrix
    ci_lower: FloatMatrix
    ci_upper: FloatMatrix
    p_value: FloatMatrix
    p_adjusted: FloatMatrix


def estimate_abundance_effects(
    counts: FloatMatrix,
    condition_mask: BoolMask,
    block_mask: BoolMask,
    count_draws: Iterable[FloatMatrix],
    params: AbundanceParams = AbundanceParams(),
) -> AbundanceEffects:
    """Compare each condition with the first. All arguments have a row per sample.

    Parameters
    ----------
    condition_mask, block_mask
        One-hot indicators. Each block, such as a donor, has its own intercept. The design must have full rank.
    count_draws
        Plausible true counts. The variance of an effect between them is added to its squared standard error.
    """
    from statsmodels.regression.linear_model import OLS
    from statsmodels.stats.multitest import fdrcorrection

    n_contrasts = condition_mask.shape[1] - 1
    logits = compute_logits(counts, params.pseudocount)
    model = OLS(logits, build_design(condition_mask, block_mask))
    fit = model.fit()
    effects = fit.params.reshape(-1, counts.shape[1])[:n_contrasts]
    is_tested = _find_testable_classes(counts, condition_mask, params)
    variances, df = moderate_variances(
        np.square(fit.resid).sum(axis=0) / fit.df_resid, fit.df_resid, is_tested.any(axis=0), params.max_prior_df
    )
    drawn_effects = [model.pinv_wexog[:n_contrasts] @ compute_logits(draw, params.pseudocount) for draw in count_draws]
    sampling_variances = np.outer(fit.normalized_cov_params.diagonal()[:n_contrasts], variances)
    standard_errors = np.sqrt(sampling_variances + np.var(drawn_effects, axis=0))

    effects = np.where(is_tested, effects, np.nan)
    p_values = 2 * stdtr(df, -np.abs(effects) / standard_errors)
    adjusted = p_values.copy()
    for row, columns in zip(adjusted, is_tested, strict=True):
        row[columns] = fdrcorrection(row[columns])[1]
    margins = stdtrit(df, (1 + params.interval_level) / 2) * standard_errors
    condition_means = condition_mask.T @ logits / condition_mask.sum(axis=0)[:, None]
    midpoints = (condition_means[0] + condition_means[1:]) / 2
    estimate, lower, upper = _convert_to_fold_changes(
        np.array([effects, effects - margins, effects + margins]), midpoints
    )
    return AbundanceEffects(estimate, lower, upper, p_values, adjusted)


def build_design(condition_mask: BoolMask, block_mask: BoolMask) -> FloatMatrix:
    return np.hstack([condition_mask[:, 1:], block_mask], dtype=float)


def compute_logits(counts: FloatMatrix, pseudocount: float) -> FloatMatrix:
    """Return the empirical logit of each class against all others."""
    return np.log((counts + pseudocount) / (counts.sum(axis=1, keepdims=True) - counts + pseudocount))


def moderate_variances(
    variances: FloatVector, df: float, prior_mask: BoolMask, max_prior_df: float
) -> tuple[FloatVector, float]:
    """Shrink towards a prior that is fitted to those in `prior_mask`, and add its degrees of freedom (Smyth 2004)."""
    from scipy.optimize import brentq

    prior_variances = variances[prior_mask & (variances > EPSILON)]
    if len(prior_variances) < 2:
        return np.maximum(variances, EPSILON), df
    log_variances = np.log(prior_variances) - digamma(df / 2) + np.log(df / 2)
    excess = max(log_variances.var(ddof=1) - polygamma(1, df / 2), polygamma(1, max_prior_df / 2))
    prior_df = brentq(lambda value: polygamma(1, value / 2) - excess, EPSILON, max_prior_df)
    prior_variance = np.exp(log_variances.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    # The fractions sum to 1, so one class adds no information.
    max_df = df * (len(prior_variances) - 1)
    prior_df = min(prior_df, max_df - df)
    return (prior_df * prior_variance + df * variances) / (prior_df + df), prior_df + df


def _find_testable_classes(counts: FloatMatrix, condition_mask: BoolMask, params: AbundanceParams) -> BoolMask:
    """Use the pooled fraction of the two conditions, which does not select for a difference between them."""
    condition_counts = condition_mask.T @ counts
    mean_sizes = condition_counts.sum(axis=1) / condition_mask.sum(axis=0)
    pooled_counts = condition_counts[0] + condition_counts[1:]
    pooled_fractions = pooled_counts / pooled_counts.sum(axis=1, keepdims=True)
    smaller_sizes = np.minimum(mean_sizes[0], mean_sizes[1:])[:, None]
    return np.minimum(pooled_fractions, 1 - pooled_fractions) * smaller_sizes >= params.min_expected_count


def _convert_to_fold_changes(log_odds_ratios: FloatMatrix, midpoints: FloatMatrix) -> FloatMatrix:
    """Return the log2 ratio of the two fractions whose logits have this difference and this mean."""
    return (log_expit(midpoints + log_odds_ratios / 2) - log_expit(midpoints - log_odds_ratios / 2)) / np.log(2)
