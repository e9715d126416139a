"""Graph smoothing of an embedding. It does not depend on the labels, so it is computed once."""

from dataclasses import dataclass, field, replace

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._backend.protocol import ArrayBackend, DeviceArray
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.graph.weights import compute_degrees
from sctopoprop._utils.arrays import EPSILON, compute_squared_norms, subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import replace_values
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class SmoothingParams:
    self_weight: Chosen[float] = 0.25  # of a cell's own coordinates; the rest is on its neighborhood mean
    n_steps: Chosen[int] = 3  # of the random walk that defines the neighborhood
    scaler_sample_size: Chosen[int] = 50_000


@dataclass(frozen=True, eq=False)
class RadialScaler:
    """Centers the coordinates and replaces each norm by its square root: between Euclidean and cosine geometry.

    Like the cosine, this reduces the effect of library size. It is invertible, so it also suits two dimensions.
    """

    center: FloatVector
    radius: float

    def transform(self, embedding: FloatMatrix) -> FloatMatrix:
        scaled = embedding - self.center
        scaled /= np.float32(self.radius)
        scaled /= np.sqrt(np.sqrt(np.maximum(compute_squared_norms(scaled), EPSILON)))[:, None]
        return scaled


@dataclass(frozen=True, eq=False)
class DeviceArrays:
    """The arrays of a `SmoothedEmbedding` on one device. On the CPU they share its memory."""

    scaled: DeviceArray
    smoothed: DeviceArray
    transitions: SparseOperator


@dataclass(frozen=True, eq=False)
class SmoothedEmbedding:
    scaler: RadialScaler
    scaled: FloatMatrix
    smoothed: FloatMatrix
    transition_matrix: CSRMatrix
    params: SmoothingParams
    _device_arrays: dict[ArrayBackend, DeviceArrays] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_cells(self) -> int:
        return len(self.scaled)

    def get_device_arrays(self, context: ComputeContext) -> DeviceArrays:
        """Return the arrays on the device of `context`. They are cached there for the lifetime of this object."""
        backend = context.backend
        if backend not in self._device_arrays:
            transitions = SparseOperator(self.transition_matrix, context)
            scaled, smoothed = map(backend.to_device, (self.scaled, self.smoothed))
            self._device_arrays[backend] = DeviceArrays(scaled, smoothed, transitions)
        arrays = self._device_arrays[backend]
        return replace(arrays, transitions=arrays.transitions.with_context(context))

    def get_neighborhood_means(self, rows: IndexArray | slice) -> FloatMatrix:
        """Return the smoothed coordinates without the term of the cell itself, and so without its own noise."""
        self_weight = self.params.self_weight
        return (self.smoothed[rows] - self_weight * self.scaled[rows]) / (1 - self_weight)

    def with_transition_matrix(self, transition_matrix: CSRMatrix, context: ComputeContext) -> SmoothedEmbedding:
        return _smooth_coordinates(self.scaler, self.scaled, transition_matrix, context, self.params)


def smooth_embedding(
    embedding: FloatMatrix,
    connectivities: CSRMatrix,
    context: ComputeContext,
    params: SmoothingParams = SmoothingParams(),
) -> SmoothedEmbedding:
    sample = subsample(embedding, params.scaler_sample_size, 0)
    center = sample.mean(axis=0, dtype=float).astype(np.float32)
    scaler = RadialScaler(center, float(np.sqrt(compute_squared_norms(sample - center)).mean()) or 1.0)
    scaled = context.map_row_blocks(lambda rows: scaler.transform(embedding[rows]), len(embedding))
    transition_matrix = compute_transition_matrix(_divide_by_target_degrees(connectivities, context))
    return _smooth_coordinates(scaler, scaled, transition_matrix, context, params)


def blend_with_neighborhood(scaled: FloatMatrix, neighborhood_means: FloatMatrix, self_weight: float) -> FloatMatrix:
    return self_weight * scaled + (1 - self_weight) * neighborhood_means


def _divide_by_target_degrees(graph: CSRMatrix, context: ComputeContext) -> CSRMatrix:
    """Divide each edge weight by the degree of its target, because hubs are adjacent to every cell type."""
    degrees = np.maximum(compute_degrees(graph), EPSILON)
    weights = context.map_row_blocks(
        lambda entries: graph.data[entries] / degrees.take(graph.indices[entries]), graph.nnz, NumpyBackend.block_values
    )
    return replace_values(graph, weights)


def _smooth_coordinates(
    scaler: RadialScaler,
    scaled: FloatMatrix,
    transition_matrix: CSRMatrix,
    context: ComputeContext,
    params: SmoothingParams,
) -> SmoothedEmbedding:
    operator = SparseOperator(transition_matrix.astype(np.float32, copy=False), context)
    device_scaled = operator.to_device(scaled)
    device_smoothed = operator.iterate_on_device(device_scaled, [1] * (params.n_steps - 1) + [1 - params.self_weight])
    embedding = SmoothedEmbedding(scaler, scaled, context.backend.to_host(device_smoothed), transition_matrix, params)
    embedding._device_arrays[context.backend] = DeviceArrays(device_scaled, device_smoothed, operator)
    return embedding
