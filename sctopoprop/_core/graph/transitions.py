"""Normalizations of a weighted graph."""

import numpy as np

from sctopoprop._core.graph.weights import compute_degrees
from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.sparse import repeat_per_nonzero, replace_values
from sctopoprop._utils.typing import CSRMatrix, FloatVector


def compute_transition_matrix(graph: CSRMatrix) -> CSRMatrix:
    """Scale each row to sum 1. A cell with no edge gets a self-loop."""
    degrees = compute_degrees(graph)
    isolated = np.flatnonzero(degrees <= 0)
    if isolated.size:
        graph = graph + CSRMatrix((np.ones(len(isolated), graph.dtype), (isolated, isolated)), graph.shape)
        degrees[isolated] = 1
    divisors = repeat_per_nonzero(graph, degrees)
    return replace_values(graph, np.divide(graph.data, divisors, out=divisors))


def normalize_symmetrically(graph: CSRMatrix) -> CSRMatrix:
    """Return `D^-1/2 A D^-1/2`."""
    factors = np.maximum(compute_degrees(graph), EPSILON) ** -0.5
    return replace_values(graph, graph.data * repeat_per_nonzero(graph, factors) * factors[graph.indices])


def apply_time_bias(graph: CSRMatrix, time: FloatVector, beta: float, tau: float) -> CSRMatrix:
    """Multiply each edge (i, j) by `exp(beta * tanh((t_j - t_i) / tau))`, or by 1 if either time is NaN."""
    scaled_time = (time / tau).astype(graph.dtype)
    slopes = np.tanh(scaled_time[graph.indices] - repeat_per_nonzero(graph, scaled_time))
    slopes[np.isnan(slopes)] = 0
    return replace_values(graph, graph.data * np.exp(beta * slopes))
