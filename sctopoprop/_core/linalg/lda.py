"""Linear discriminant analysis (LDA) with a shrunk covariance and equal class priors."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.linalg.linear_model import LinearModel
from sctopoprop._utils.arrays import EPSILON, compute_group_means, split_by_group
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, IndexArray


@dataclass(frozen=True)
class LDAParams:
    shrinkage: Chosen[float] = 0.1  # of the covariance towards its mean eigenvalue
    min_variance: Chosen[float] = 1e-6
    pooled_covariance_weight: Chosen[int] = 200  # in samples, as the prior of the covariance of siblings


@dataclass(frozen=True, eq=False)
class LDAModel:
    classifier: LinearModel
    whitening: FloatMatrix  # the linear map after which the within-class covariance is the identity
    class_means: FloatMatrix

    def scale_discriminant_axes(self, max_gain: float) -> FloatMatrix:
        """Return the whitening map, with each discriminant axis lengthened in proportion to its between-class spread.

        The first axis is multiplied by `1 + max_gain`.
        """
        means = self.class_means @ self.whitening
        _, singular_values, axes = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
        gains = max_gain * singular_values / (singular_values[0] + EPSILON)
        return self.whitening + self.whitening @ (axes.T * gains) @ axes


def fit_lda(
    samples: FloatMatrix, class_indices: IndexArray, n_classes: int, params: LDAParams = LDAParams()
) -> LDAModel:
    means = compute_group_means(samples, class_indices, n_classes)
    residuals = samples - means[class_indices]
    return _build_model(means, residuals.T @ residuals / len(samples), params)


def fit_sibling_lda(
    samples: FloatMatrix, class_indices: IndexArray, sibling_codes: IndexArray, params: LDAParams = LDAParams()
) -> LinearModel:
    """Give the classes of each code their own covariance. Logits are comparable only among those classes."""
    means = compute_group_means(samples, class_indices, len(sibling_codes))
    residuals = samples - means[class_indices]
    prior_scatter = params.pooled_covariance_weight / len(samples) * residuals.T @ residuals
    weights = np.empty_like(means.T)
    bias = np.empty_like(means[:, 0])
    for code, rows in enumerate(split_by_group(sibling_codes[class_indices], sibling_codes.max() + 1)):
        siblings = sibling_codes == code
        scatter = residuals[rows].T @ residuals[rows] + prior_scatter
        model = _build_model(means[siblings], scatter / (len(rows) + params.pooled_covariance_weight), params)
        weights[:, siblings] = model.classifier.weights
        bias[siblings] = model.classifier.bias
    return LinearModel(weights, bias)


def _build_model(means: FloatMatrix, covariance: FloatMatrix, params: LDAParams) -> LDAModel:
    variances, axes = np.linalg.eigh(covariance.astype(float))
    shrunk_variances = (1 - params.shrinkage) * np.maximum(variances, 0) + params.shrinkage * variances.mean()
    whitening = (axes / np.sqrt(shrunk_variances + params.min_variance)).astype(np.float32)
    weights = whitening @ (means @ whitening).T
    return LDAModel(LinearModel(weights, -(means * weights.T).sum(axis=1) / 2), whitening, means)
