"""The embedding of marker intensities: of cytometry, of multiplexed imaging, or of sequenced antibodies."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.cell_transforms import ArcsinhTransform, CellTransform, LogNormalization
from sctopoprop._core.preprocessing.hvg import compute_gene_moments, select_variable_genes
from sctopoprop._core.preprocessing.normalization import DETECTION, NormalizationState, validate_chunk
from sctopoprop._core.preprocessing.pca import (
    FLOAT64_VARIANCE_TOLERANCE,
    NO_VARIATION_MESSAGE,
    PCAProjection,
)
from sctopoprop._core.preprocessing.principal_axes import compute_principal_axes
from sctopoprop._utils.arrays import to_dense
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, Matrix

INTENSITIES = NormalizationState("features")


@dataclass(frozen=True)
class IntensityParams:
    # A channel's dynamic range is the ratio of these quantiles of its nonzero magnitudes. A normal variable has 8.
    dynamic_range_quantiles: Chosen[tuple[float, float]] = (0.25, 0.99)
    min_raw_dynamic_range: Chosen[float] = 15
    min_raw_channel_fraction: Chosen[float] = 0.2  # the others can be negative or positive in all cells
    range_quantile: Chosen[float] = 0.001  # on each side


def are_raw_intensities(values: FloatMatrix, params: IntensityParams = IntensityParams()) -> bool:
    """Return whether the values are small counts, or on a linear scale. Transformed ones are small or narrow."""
    channels = [magnitudes for magnitudes in _list_nonzero_magnitudes(values) if magnitudes.size]
    if not channels:
        return False
    if _are_counts(values) and np.median(np.concatenate(channels)) < DETECTION.max_median_count:
        return True
    lower, upper = np.transpose([np.quantile(channel, params.dynamic_range_quantiles) for channel in channels])
    is_raw = (upper > DETECTION.max_log_value) & (upper > params.min_raw_dynamic_range * lower)
    return bool(is_raw.mean() >= params.min_raw_channel_fraction)


def is_on_fitted_scale(projection: PCAProjection, values: FloatMatrix) -> bool:
    """Return False only for a clear mismatch, because a query of one cell type has a narrow range on any scale."""
    values = np.where(np.isfinite(values), values, 0)
    is_small = np.abs(values).max() <= DETECTION.max_log_value
    if isinstance(projection.cell_transform, ArcsinhTransform):
        return not is_small or _are_counts(values)
    if np.abs(projection.means).max() <= DETECTION.max_log_value:
        return not are_raw_intensities(values)
    return not is_small or np.median(np.abs(projection.means)) <= DETECTION.max_log_value


def fit_intensity_projection(
    sample: Matrix,
    feature_mask: BoolMask,
    n_components: int,
    context: ComputeContext,
    params: IntensityParams = IntensityParams(),
) -> PCAProjection:
    """Transform raw values, and divide each channel by its range. More channels than `n_components` get a PCA.

    Unlike the standard deviation, the range gives a channel of noise less weight than one with a positive population.
    """
    weights = feature_mask.astype(np.float32)
    sample = validate_chunk(sample, INTENSITIES, weights)
    moments = compute_gene_moments([sample], context, use_float64=True)
    is_variable = feature_mask & moments.find_variable_columns(FLOAT64_VARIANCE_TOLERANCE)
    if not is_variable.any():
        raise InputError(NO_VARIATION_MESSAGE.format(feature="marker"))
    channels = select_variable_genes(moments.variances, None, is_variable)
    values = to_dense(sample[:, channels])
    transform: CellTransform = LogNormalization()  # it leaves intensities as they are
    if are_raw_intensities(values, params):
        transform = ArcsinhTransform(_estimate_cofactors(values))
        values, _ = transform.apply(sample, INTENSITIES, weights, channels)

    means = values.mean(axis=0, dtype=float).astype(np.float32)
    lower, upper = np.quantile(values, [params.range_quantile, 1 - params.range_quantile], axis=0)
    # The quantiles miss a very rare marker. No distribution has a range below twice its standard deviation.
    scales = (1 / np.maximum(upper - lower, 2 * values.std(axis=0, dtype=float))).astype(np.float32)
    loadings = np.diag(scales)
    if len(channels) > n_components:
        scaled = (values - means) * scales
        loadings = loadings @ compute_principal_axes(scaled.T @ scaled, n_components)
    return PCAProjection(INTENSITIES, weights, weights / weights.sum(), channels, means, loadings, transform)


def _estimate_cofactors(values: FloatMatrix) -> FloatVector:
    """Use each channel's geometric mean, as a centered log ratio does. It is between the negative and positive mode."""
    log_means = [np.log(magnitudes).mean(dtype=float) for magnitudes in _list_nonzero_magnitudes(values)]
    return np.exp(log_means).astype(np.float32)


def _list_nonzero_magnitudes(values: FloatMatrix) -> list[FloatVector]:
    return [np.abs(channel[channel != 0]) for channel in values.T]


def _are_counts(values: FloatMatrix) -> bool:
    return bool((values == np.round(np.abs(values))).all())
