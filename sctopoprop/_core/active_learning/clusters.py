"""Which clusters to name next."""

import numpy as np

from sctopoprop._utils.arrays import compute_squared_distances
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


def rank_clusters(
    centroids: FloatMatrix, weights: FloatVector, is_named: BoolMask, is_candidate: BoolMask, count: int
) -> IndexArray:
    """Select up to `count` candidates by weighted farthest-point traversal, starting from the named clusters."""
    if is_named.any():
        distances = np.sqrt(compute_squared_distances(centroids, centroids[is_named]).min(axis=1))
    else:
        diameter_bound = np.sqrt(compute_squared_distances(centroids, centroids[:1]).max()) * 2 + 1
        distances = np.full(len(centroids), diameter_bound)
    is_candidate = is_candidate.copy()
    selected = []
    for _ in range(min(count, int(is_candidate.sum()))):
        cluster = int(np.where(is_candidate, weights * distances, -1).argmax())
        selected.append(cluster)
        is_candidate[cluster] = False
        distances = np.minimum(distances, np.linalg.norm(centroids - centroids[cluster], axis=1))
    return np.array(selected, dtype=int)
