"""The result of fitting a linear classifier."""

from dataclasses import dataclass

from sctopoprop._backend.device_arrays import apply_softmax_to_columns
from sctopoprop._backend.protocol import DeviceArray
from sctopoprop._utils.typing import FloatMatrix, FloatVector


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The weights and the bias of a linear classifier. It predicts on the device of its arrays."""

    weights: FloatMatrix  # (n_features, n_classes)
    bias: FloatVector

    def decision_function(self, samples: DeviceArray) -> DeviceArray:
        return samples @ self.weights + self.bias

    def predict_proba(self, samples: DeviceArray) -> DeviceArray:
        """Return a column-major array, in which the reductions over the classes are vector operations."""
        logits = self.weights.T @ samples.T
        logits += self.bias[:, None]
        return apply_softmax_to_columns(logits).T
