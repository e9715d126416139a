"""Diffusion pseudotime (DPT; Haghverdi et al. 2016)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.spectral import compute_eigenpairs
from sctopoprop._core.graph.weights import compute_degrees
from sctopoprop._utils.arrays import compute_squared_norms
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class PseudotimeParams:
    n_modes: Chosen[int] = 10  # as in scanpy
    min_spectral_gap: Chosen[float] = 1e-9


def compute_pseudotime(
    graph: CSRMatrix,
    root_candidates: IndexArray,
    other_cells: IndexArray,
    context: ComputeContext,
    params: PseudotimeParams = PseudotimeParams(),
) -> FloatVector:
    """Return the pseudotime in [0, 1], and NaN outside the root's connected component.

    The root is the candidate that is farthest from the mean of `other_cells`.
    """
    _, components = connected_components(graph, directed=False)
    reachable = np.flatnonzero(components == np.bincount(components[root_candidates]).argmax())
    subgraph = graph[reachable][:, reachable]
    eigenpairs = compute_eigenpairs(subgraph, params.n_modes, context)
    eigenvalues = eigenpairs.values[1:]
    weights = eigenvalues / np.maximum(1 - eigenvalues, params.min_spectral_gap)
    coordinates = eigenpairs.vectors[:, 1:] * weights / np.sqrt(compute_degrees(subgraph).clip(1))[:, None]

    candidates = coordinates[np.isin(reachable, root_candidates)]
    others = coordinates[np.isin(reachable, other_cells)]
    center = others.mean(axis=0) if len(others) else 0
    root = candidates[compute_squared_norms(candidates - center).argmax()]
    distances = np.sqrt(compute_squared_norms(coordinates - root))
    time = np.full(graph.shape[0], np.nan)
    time[reachable] = distances / (distances.max() or 1)
    return time
