"""Appends the coordinates of antibodies to an embedding of the same cells."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.linear_model import LinearModel
from sctopoprop._core.preprocessing.intensities import INTENSITIES, are_raw_intensities, fit_intensity_projection
from sctopoprop._core.preprocessing.pca import PCAProjection
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix


@dataclass(frozen=True)
class FusionParams:
    max_components: Chosen[int] = 30
    max_training_cells: Chosen[int] = 10_000
    min_unmeasured_zeros: Chosen[int] = 5  # a cell can be negative for fewer antibodies, with no background count
    relative_ridge_penalty: Chosen[float] = 1.0  # of the imputation, in units of the mean variance of a coordinate
    # The RNA must explain this adjusted fraction of an antibody's variance, at this significance in an F-test.
    min_explained_fraction: Chosen[float] = 0.02
    max_p_value: Chosen[float] = 0.001


@dataclass(frozen=True, eq=False)
class AntibodyProjection:
    projection: PCAProjection
    imputer: LinearModel  # from the RNA coordinates to the transformed values

    @property
    def n_rna_dimensions(self) -> int:
        return len(self.imputer.weights)

    def transform(self, values: FloatMatrix, rna_coordinates: FloatMatrix) -> FloatMatrix:
        """Return the antibody coordinates. A NaN in `values` is replaced by its prediction from the RNA."""
        projection = self.projection
        transformed = _transform_values(projection, values)
        transformed = np.where(np.isnan(transformed), self.imputer.decision_function(rna_coordinates), transformed)
        return (transformed - projection.means) @ projection.loadings

    def predict_coordinates(self, rna_coordinates: FloatMatrix) -> FloatMatrix:
        """Return the antibody coordinates of cells with no antibody value."""
        loadings = self.projection.loadings
        return (
            rna_coordinates @ (self.imputer.weights @ loadings) + (self.imputer.bias - self.projection.means) @ loadings
        )

    def impute_joint_coordinates(self, joint: FloatMatrix, is_missing: BoolMask) -> FloatMatrix:
        """Return the coordinates that the cells of a joint embedding would have without the antibodies `is_missing`."""
        rna, antibody_coordinates = np.hsplit(joint, [self.n_rna_dimensions])
        loadings = self.projection.loadings
        predicted = self.predict_coordinates(rna)
        residuals = (antibody_coordinates - predicted) @ np.linalg.pinv(loadings)
        return np.hstack([rna, predicted + (residuals * ~is_missing) @ loadings])


def find_related_antibodies(
    values: FloatMatrix, rna_coordinates: FloatMatrix, params: FusionParams = FusionParams()
) -> BoolMask:
    """Mark the columns that vary with the RNA. A cell type's markers do, but hashtags and failed antibodies don't."""
    n_cells = len(values)
    rna = rna_coordinates[:, : n_cells // 2]  # the test needs residual degrees of freedom
    n_predictors = rna.shape[1]
    n_residuals = n_cells - n_predictors - 1
    if min(n_predictors, n_residuals) < 1:
        return np.zeros(values.shape[1], bool)
    responses = np.arcsinh(values, dtype=float) if are_raw_intensities(values) else values.astype(float)
    responses -= responses.mean(axis=0)
    basis, _ = np.linalg.qr(rna - rna.mean(axis=0, dtype=float))
    explained = ((basis.T @ responses) ** 2).sum(axis=0) / np.maximum((responses**2).sum(axis=0), EPSILON)
    residual_variances = np.maximum(1 - explained, EPSILON) / n_residuals
    p_values = fdtrc(n_predictors, n_residuals, explained / n_predictors / residual_variances)
    return (p_values <= params.max_p_value) & (1 - residual_variances * (n_cells - 1) >= params.min_explained_fraction)


def fit_antibody_projection(
    values: FloatMatrix, rna_coordinates: FloatMatrix, context: ComputeContext, params: FusionParams = FusionParams()
) -> AntibodyProjection:
    """Fit on cells with no missing value.

    An antibody's range becomes the RMS radius of the RNA, unless the antibodies then have more variance than the RNA.
    """
    projection = fit_intensity_projection(values, np.ones(values.shape[1], bool), params.max_components, context)
    centered = _transform_values(projection, values) - projection.means
    rna_mean = rna_coordinates.mean(axis=0, dtype=float)
    rna = rna_coordinates - rna_mean
    rna_variance = rna.var(axis=0).sum() or 1.0
    weight = np.sqrt(rna_variance / max((centered @ projection.loadings).var(axis=0).sum(), 1))

    penalty = params.relative_ridge_penalty * rna_variance / rna.shape[1]
    coefficients = np.linalg.solve(rna.T @ rna + penalty * np.eye(rna.shape[1]), rna.T @ centered)
    imputer = LinearModel(
        coefficients.astype(np.float32), (projection.means - rna_mean @ coefficients).astype(np.float32)
    )
    return AntibodyProjection(replace(projection, loadings=projection.loadings * np.float32(weight)), imputer)


def _transform_values(projection: PCAProjection, values: FloatMatrix) -> FloatMatrix:
    weights = projection.library_size_weights
    return projection.cell_transform.apply(values, INTENSITIES, weights, projection.gene_indices)[0]
