"""Projects cells onto an existing UMAP, from their neighbors among its cells."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.weights import compute_memberships
from sctopoprop._core.neighbors.protocol import KNNResult
from sctopoprop._utils.arrays import EPSILON, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix


@dataclass(frozen=True)
class ProjectionParams:
    n_neighbors: Chosen[int] = 8
    relative_radius: Chosen[float] = 0.2  # of the kernel, per root mean square distance from the center of the map


def project_cells(
    neighbors: KNNResult,
    coordinates: FloatMatrix,
    context: ComputeContext,
    params: ProjectionParams = ProjectionParams(),
) -> FloatMatrix:
    """Return the weighted mean of each cell's neighbors on the map, restricted to those near their mode.

    The mean of all of them would lie in the gap if they are in different clusters.
    """
    points = np.ascontiguousarray(coordinates, np.float32).view(np.complex64).ravel()
    radius = max(params.relative_radius * float(points.std()), EPSILON)

    def project_block(rows: slice) -> FloatMatrix:
        weights = compute_memberships(neighbors.distances[rows, : params.n_neighbors])
        candidates = points[neighbors.indices[rows, : params.n_neighbors]]
        is_near = np.abs(candidates[:, :, None] - candidates[:, None, :]) <= radius
        modes = np.einsum("ijk,ik->ij", is_near.astype(np.float32), weights).argmax(axis=1)
        weights *= is_near[np.arange(len(modes)), modes]
        return (sum_rows(weights * candidates) / sum_rows(weights)).view(np.float32).reshape(-1, 2)

    return context.map_row_blocks(project_block, len(neighbors.indices))
