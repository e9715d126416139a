"""Detects principal components that were computed for each sample separately, and then concatenated.

A PCA leaves its own cells uncorrelated. In a part of the cells of a joint PCA, the correlations have at least the
sampling variance. The trailing components are tested, because filtering cells after the PCA changes them least.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr

from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray

MIN_DISPERSION = 1e-3  # below it, the samples are copies up to rounding


@dataclass(frozen=True)
class SeparatePCAParams:
    n_components: Chosen[int] = 20
    n_boundary_components: Chosen[int] = 6
    min_sample_size: Chosen[int] = 50
    max_p_value: Chosen[float] = 1e-9


def has_separate_pca(
    coordinates: FloatMatrix, sample_codes: list[IndexArray], params: SeparatePCAParams = SeparatePCAParams()
) -> bool:
    """Test the smallest sample of each array of codes, and the rows on one side of a likely concatenation boundary."""
    components = coordinates[:, -params.n_components :]
    if components.shape[1] < 2 or len(components) < 2 * params.min_sample_size:
        return False
    masks = [
        _find_centered_block(components, params),
        *(_find_smallest_sample(codes, params) for codes in sample_codes),
    ]
    with np.errstate(invalid="ignore", over="ignore"):  # non-finite rows are an error later, unless they are masked
        return any(_is_decorrelated(components, mask, params) for mask in masks)


def _find_smallest_sample(codes: IndexArray, params: SeparatePCAParams) -> BoolMask:
    sizes = np.bincount(codes.astype(int) + 1)
    return codes == np.where(sizes < params.min_sample_size, np.inf, sizes).argmin() - 1


def _find_centered_block(components: FloatMatrix, params: SeparatePCAParams) -> BoolMask:
    """Each sample is centered, so the cumulative sum of the rows returns to zero where one ends."""
    n_rows = len(components)
    ends = np.arange(params.min_sample_size, n_rows - params.min_sample_size + 1)
    squared_norms = np.zeros(n_rows)
    for column in np.ascontiguousarray(components[:, -params.n_boundary_components :]).T:
        sums = np.where(np.isfinite(column), column, 0).cumsum(dtype=float)
        squared_norms += np.square(sums, out=sums)
    end = ends[(squared_norms[ends - 1] / ends / (n_rows - ends)).argmin()]
    return (np.arange(n_rows) < end) == (end <= n_rows / 2)


def _is_decorrelated(components: FloatMatrix, sample_mask: BoolMask, params: SeparatePCAParams) -> bool:
    """Run a chi-squared test for correlations that are smaller than those of a random sample."""
    if not params.min_sample_size <= sample_mask.sum() <= len(sample_mask) / 2:
        return False
    sample = _center_rows(components[sample_mask])
    pairs = np.triu_indices(sample.shape[1], 1)
    variances = (np.square(sample).T @ np.square(sample))[pairs] * (1 - sample_mask.mean())
    statistics = (sample.T @ sample)[pairs][variances > 0] ** 2 / variances[variances > 0]
    if not (len(statistics) and chdtr(len(statistics), statistics.sum()) < params.max_p_value):
        return False
    # Copies and exactly balanced samples of a joint PCA pass too, but their third moments also vary too little.
    dispersion = min(_compare_third_moments(sample, _center_rows(components[~sample_mask])), 1)
    return dispersion > MIN_DISPERSION and bool(
        chdtr(len(statistics), statistics.sum() / dispersion) < params.max_p_value
    )


def _compare_third_moments(left: FloatMatrix, right: FloatMatrix) -> float:
    """Return the mean squared z-score of the differences in E[x_i^2 x_j], which is 1 for random samples."""
    means = [np.square(rows).T @ rows / len(rows) for rows in (left, right)]
    variances = sum((rows**4).T @ np.square(rows) / len(rows) ** 2 for rows in (left, right))
    return float(np.mean((means[0] - means[1]) ** 2 / np.maximum(variances, np.finfo(float).tiny)))


def _center_rows(rows: FloatMatrix) -> FloatMatrix:
    return rows - rows.mean(axis=0, dtype=float)
