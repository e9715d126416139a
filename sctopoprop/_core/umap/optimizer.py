"""UMAP's stochastic gradient descent (McInnes et al. 2018), with all nodes updated at once so that NumPy can run it.

A point is a complex number, so one array operation handles both coordinates.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray

type ComplexArray = NDArray[np.complex64]

MIN_SQUARED_DISTANCE = 1e-3  # keeps the gradients of coincident points finite


@dataclass(frozen=True)
class OptimizerParams:
    # The similarity of two points is 1 / (1 + a * distance ** (2 * b)). These values are scanpy's min_dist=0.5.
    a: Published[float] = 0.583
    b: Published[float] = 1.334
    max_gradient_norm: Chosen[float] = 4  # as in umap-learn
    repulsion: Chosen[float] = 2.5  # UMAP draws 5 negative samples per edge, and an edge attracts both of its ends
    n_negative_samples: Chosen[int] = 2
    n_steps: Chosen[int] = 1500
    n_edge_samples: Chosen[int] = 128  # per node; the steps cycle through them
    learning_rate: Chosen[float] = 0.5
    warmup_fraction: Chosen[float] = 0.25  # of the steps, in which the repulsion rises from 0 so that clusters can pass


def optimize_layout(
    graph: CSRMatrix, initial: FloatMatrix, seed: int, params: OptimizerParams = OptimizerParams()
) -> FloatMatrix:
    """Return 2-D coordinates of the nodes. In each step, one neighbor attracts a node and random nodes repel it."""
    rng = np.random.default_rng(seed)
    points = np.array(initial, np.float32, order="C").view(np.complex64).ravel()
    neighbor_samples = sample_neighbors(graph, params.n_edge_samples, rng)
    negative_samples = rng.integers(len(points), size=len(points) * params.n_edge_samples)
    n_negatives = params.n_negative_samples * len(points)
    for step in range(params.n_steps):
        progress = step / params.n_steps
        start = rng.integers(len(negative_samples) - n_negatives)
        negatives = negative_samples[start : start + n_negatives].reshape(-1, len(points))
        update = compute_repulsion(points - points.take(negatives), params).sum(axis=0)
        update *= params.repulsion / params.n_negative_samples * min(progress / params.warmup_fraction, 1)
        update += compute_attraction(points - points.take(neighbor_samples[step % len(neighbor_samples)]), params)
        update *= params.learning_rate * (1 - progress)
        points += update
    return points.view(np.float32).reshape(-1, 2)


def sample_neighbors(graph: CSRMatrix, n_samples: int, rng: np.random.Generator) -> IndexArray:
    """Return `n_samples` x nodes neighbors, by systematic sampling in proportion to the edge weights."""
    transitions = compute_transition_matrix(graph.astype(float))
    n_nodes = graph.shape[0]
    quantiles = np.arange(n_nodes)[:, None] + (np.arange(n_samples) + 0.5) / n_samples  # each row sums to 1
    neighbors = transitions.indices[np.searchsorted(transitions.data.cumsum(), quantiles)]
    return np.ascontiguousarray(rng.permuted(neighbors, axis=1).T, dtype=np.intp)


def compute_attraction(offsets: ComplexArray, params: OptimizerParams) -> ComplexArray:
    """Return the gradient of log(similarity) at the given offsets from the other points."""
    squared_distances, odds = _compute_odds(offsets, params)
    return offsets * (-2 * params.b * odds / (squared_distances * (1 + odds)))


def compute_repulsion(offsets: ComplexArray, params: OptimizerParams) -> ComplexArray:
    """Return the gradient of log(1 - similarity), clipped at `max_gradient_norm`."""
    squared_distances, odds = _compute_odds(offsets, params)
    max_factors = params.max_gradient_norm / np.sqrt(squared_distances)
    return offsets * np.minimum(2 * params.b / (squared_distances * (1 + odds)), max_factors)


def _compute_odds(offsets: ComplexArray, params: OptimizerParams) -> tuple[FloatMatrix, FloatMatrix]:
    """Return the squared distances and (1 - similarity) / similarity."""
    squared_distances = offsets.real**2 + offsets.imag**2 + MIN_SQUARED_DISTANCE
    return squared_distances, params.a * np.exp(params.b * np.log(squared_distances))  # faster than a power
