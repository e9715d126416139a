"""Most probable paths of a random walk."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from sctopoprop._utils.arrays import EPSILON
from sctopoprop._utils.sparse import replace_values
from sctopoprop._utils.typing import CSRMatrix, IndexArray


def find_most_probable_paths(transition_matrix: CSRMatrix, start: int, targets: IndexArray) -> list[IndexArray]:
    """Return the most probable walk from `start` to each target, listed from the target. It is empty if none exists."""
    costs = replace_values(transition_matrix, EPSILON - np.log(transition_matrix.data.astype(float).clip(EPSILON, 1)))
    total_costs, predecessors = dijkstra(costs, indices=start, return_predecessors=True)
    paths = []
    for target in targets:
        path = [target] if np.isfinite(total_costs[target]) else []
        while path and path[-1] != start:
            path.append(predecessors[path[-1]])
        paths.append(np.array(path, dtype=int))
    return paths
