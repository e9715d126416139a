"""Latent semantic indexing (LSI) of chromatin accessibility.

With the square root of the inverse document frequency, and cells weighted by their depth, LSI is correspondence
analysis: each entry of the decomposed matrix is a Pearson residual, so the noise is the same for all peaks and cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator

from sctopoprop._core.preprocessing.cell_transforms import TermFrequency, binarize
from sctopoprop._core.preprocessing.normalization import NormalizationState, validate_chunk
from sctopoprop._core.preprocessing.pca import NO_VARIATION_MESSAGE, PCAProjection
from sctopoprop._core.preprocessing.principal_axes import compute_principal_axes
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray, Matrix


@dataclass(frozen=True)
class LSIParams:
    max_training_cells: Chosen[int] = 50_000  # peaks are sparse, so their axes need more cells than those of genes
    max_training_values: Chosen[int] = 30_000_000  # nonzero ones; it bounds the time and the memory
    max_peaks: Chosen[int] = 100_000  # the most often open ones
    peak_pseudocount: Chosen[float] = 5  # keeps a peak of a few cells from being a component
    noise_rank: Chosen[int] = 50  # the next eigenvalue estimates the noise, unless more components are requested
    min_weight: Chosen[float] = 0.05  # of a component that is no larger than the noise
    lanczos_tolerance: Chosen[float] = 0.05  # only the axes of noise converge slowly, and they have little weight
    max_depth_correlation: Published[float] = 0.75  # in ArchR


def compute_max_training_cells(nonzero_counts: IndexArray, params: LSIParams = LSIParams()) -> int:
    """Return the size of the training sample, for cells with these numbers of nonzero values."""
    return int(min(params.max_training_cells, params.max_training_values / max(nonzero_counts.mean(), 1)))


def fit_lsi(
    sample: Matrix,
    normalization: NormalizationState,
    feature_mask: BoolMask,
    n_components: int,
    params: LSIParams = LSIParams(),
) -> tuple[PCAProjection, FloatMatrix]:
    """Return the projection, and a factor for each coordinate of each cell of `sample`.

    These cells are part of the axes, so their own noise inflates their coordinates. The factors remove that term, which
    makes them comparable to other cells.
    """
    is_open = binarize(validate_chunk(sample, normalization, feature_mask.astype(np.float32)))
    peak_counts = np.ones(is_open.shape[0], np.float32) @ is_open * feature_mask
    peaks = np.sort(np.argsort(-peak_counts, kind="stable")[: min(params.max_peaks, np.count_nonzero(peak_counts))])
    is_open = is_open[:, peaks]
    depths = is_open @ np.ones(len(peaks), np.float32)
    has_data = depths > 0
    if (peak_counts[peaks] == has_data.sum()).all():
        raise InputError(NO_VARIATION_MESSAGE.format(feature="peak"))

    means = peak_counts[peaks] / depths.sum()
    peak_weights = (peak_counts[peaks] + np.float32(params.peak_pseudocount)) ** -0.5
    residuals = _PearsonResiduals(is_open, np.maximum(depths, 1) ** -0.5, np.sqrt(depths), means, peak_weights)
    rank = min(has_data.sum(), len(peaks)) - 1
    n_axes = min(max(n_components, params.noise_rank) + 1, rank)
    axes = compute_principal_axes(residuals.create_scatter_operator(), n_axes, params.lanczos_tolerance)
    scores = residuals.multiply(axes)
    eigenvalues = np.maximum((scores**2).sum(axis=0), EPSILON)

    noise_variance = eigenvalues[-1] if n_axes < rank else 0
    weights = np.sqrt(np.maximum(1 - noise_variance / eigenvalues, params.min_weight**2))
    correlations = _correlate_columns((scores * residuals.cell_weights[:, None])[has_data], np.log(depths[has_data]))
    is_kept = np.abs(correlations) <= max(params.max_depth_correlation, np.abs(correlations).min())
    components = np.flatnonzero(is_kept)[:n_components]
    # The last factor keeps the coordinates far from zero at any depth, so that no tolerance absorbs them.
    loadings = (axes * weights)[:, components] * peak_weights[:, None] * np.sqrt(depths.sum())

    library_size_weights = np.zeros(len(feature_mask), np.float32)
    library_size_weights[peaks] = 1
    fractions = library_size_weights * peak_counts / depths.sum()
    projection = PCAProjection(
        normalization, library_size_weights, fractions, peaks, means, np.ascontiguousarray(loadings), TermFrequency()
    )
    return projection, np.maximum(1 - residuals.compute_squared_norms()[:, None] / eigenvalues[components], 0)


@dataclass(frozen=True, eq=False)
class _PearsonResiduals:
    """The dense matrix `(cell_weights * is_open - root_depths * means) * peak_weights`, which is never formed."""

    is_open: CSRMatrix
    cell_weights: FloatVector
    root_depths: FloatVector
    means: FloatVector
    peak_weights: FloatVector

    def multiply(self, vectors: FloatMatrix) -> FloatMatrix:
        weighted = vectors * self.peak_weights[:, None]
        return self.cell_weights[:, None] * (self.is_open @ weighted) - np.outer(
            self.root_depths, self.means @ weighted
        )

    def compute_squared_norms(self) -> FloatVector:
        squared_weights = self.peak_weights**2
        return (
            self.cell_weights**2 * (self.is_open @ squared_weights)
            - 2 * (self.is_open @ (squared_weights * self.means))
            + self.root_depths**2 * (squared_weights @ self.means**2)
        )

    def create_scatter_operator(self) -> LinearOperator:
        def multiply_scatter(vector: FloatVector) -> FloatVector:
            scores = self.multiply(vector.reshape(-1, 1).astype(np.float32))[:, 0]
            sums = (scores * self.cell_weights) @ self.is_open - self.means * (scores @ self.root_depths)
            return sums * self.peak_weights

        return LinearOperator((len(self.means), len(self.means)), multiply_scatter, dtype=np.float32)


def _correlate_columns(matrix: FloatMatrix, vector: FloatVector) -> FloatVector:
    centered_matrix = matrix - matrix.mean(axis=0, dtype=float)
    centered_vector = vector - vector.mean(dtype=float)
    norms = np.linalg.norm(centered_matrix, axis=0) * np.linalg.norm(centered_vector)
    return centered_vector @ centered_matrix / np.maximum(norms, EPSILON)
