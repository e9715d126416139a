"""The noise variance of each label in Gaussian process regression."""

import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.params import AutoParams
from sctopoprop._utils.typing import FloatVector


def compute_imbalance_factors(labels: TrainingLabels, params: AutoParams) -> FloatVector:
    """Return a factor per class that grows with its number of labels. The geometric mean is 1."""
    log_counts = np.log(np.maximum(labels.class_counts, 1), dtype=np.float32)
    return np.exp(params.imbalance_exponent * (log_counts - log_counts.mean()))


def compute_noise_variances(labels: TrainingLabels, params: AutoParams) -> FloatVector:
    """Return a variance per label. It is higher for a weak label, and for a class with many labels."""
    weak_factors = np.where(labels.is_manual, 1, params.weak_noise_factor)
    return params.noise_variance * compute_imbalance_factors(labels, params)[labels.class_indices] * weak_factors
