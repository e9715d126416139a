"""Persistent homology of the Vietoris-Rips filtration in degrees 0 and 1."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.kmeans import find_nearest_centroids, fit_kmeans
from sctopoprop._core.neighbors.search import SearchParams, find_neighbors
from sctopoprop._utils.arrays import compute_squared_norms, make_slices, rank_within_groups
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, FloatVector, IndexArray
from sctopoprop._utils.validation import import_optional

BLOCK_ROWS = 128


@dataclass(frozen=True)
class PersistenceParams:
    max_exact_points: Chosen[int] = 20_000
    n_neighbors: Chosen[int] = 15
    n_landmarks: Chosen[int] = 400
    search: SearchParams = SearchParams()


def compute_h0_deaths(
    points: FloatMatrix, seed: int, context: ComputeContext, params: PersistenceParams = PersistenceParams()
) -> FloatVector:
    """Return the sorted edge lengths of the Euclidean minimum spanning tree.

    Above `max_exact_points`, the tree is that of the kNN graph, whose components are joined through a sample of each.
    It is still a spanning tree, so no length is too small.
    """
    n_points = len(points)
    points = points - points.mean(axis=0, dtype=float)
    edges = np.empty((2, 0), int)
    components = np.arange(n_points)
    sample = np.arange(n_points)
    if n_points > params.max_exact_points:
        neighbors = find_neighbors(
            points.astype(np.float32), params.n_neighbors, "euclidean", seed, context, params.search
        )
        forest = minimum_spanning_tree(neighbors.to_sparse(neighbors.distances.astype(float) + 1))  # 0 is no edge
        edges = np.array(forest.nonzero())
        _, components = connected_components(forest, directed=False)
        ranks = rank_within_groups(components, seed)
        sample = np.flatnonzero(ranks <= np.sort(ranks)[params.max_exact_points // 2])
    sources, targets = np.hstack([edges, sample[_join_components(points[sample], components[sample], context)]])
    squared_lengths = context.map_row_blocks(
        lambda rows: compute_squared_norms(points[sources[rows]] - points[targets[rows]]), n_points - 1
    )
    return np.sort(np.sqrt(squared_lengths))


def compute_h1_diagram(
    points: FloatMatrix, seed: int, context: ComputeContext, params: PersistenceParams = PersistenceParams()
) -> FloatMatrix:
    """Return the birth and death of each loop among landmark points, by Ripser.

    The landmarks are nearest to k-means centroids. Farthest-point sampling would select outliers, which fill loops.
    """
    from scipy.spatial.distance import pdist, squareform

    ripser = import_optional("ripser", "loops").ripser
    if len(points) > params.n_landmarks:
        centroids = fit_kmeans(points, params.n_landmarks, seed, context)
        points = points[np.unique(find_nearest_centroids(centroids, points, context))]
    return ripser(squareform(pdist(points.astype(float))), distance_matrix=True)["dgms"][1]


def _join_components(points: FloatMatrix, components: IndexArray, context: ComputeContext) -> IndexArray:
    """Return the edges that Boruvka's algorithm adds to connect the components, with shape (2, n_edges)."""
    norms = compute_squared_norms(points)
    edges = [np.empty((2, 0), int)]

    def find_nearest_outside(rows: slice) -> IndexArray:
        partial_distances = (-2 * points[rows]) @ points.T
        partial_distances += norms
        partial_distances[components[rows, None] == components] = np.inf
        return partial_distances.argmin(axis=1)

    while (n_components := components.max() + 1) > 1:
        targets = np.concatenate(context.map(find_nearest_outside, make_slices(len(points), BLOCK_ROWS)))
        order = np.argsort(compute_squared_norms(points - points[targets]), kind="stable")
        _, first_occurrences = np.unique(components[order], return_index=True)
        sources = order[np.sort(first_occurrences)]
        # With ranks as weights, the forest drops one edge of any cycle that equal lengths have caused.
        ranks = np.arange(1, n_components + 1)
        shape = (n_components, n_components)
        forest = minimum_spanning_tree(CSRMatrix((ranks, (components[sources], components[targets[sources]])), shape))
        sources = sources[forest.data.astype(int) - 1]
        edges.append(np.array([sources, targets[sources]]))
        components = connected_components(forest, directed=False)[1][components]
    return np.hstack(edges)
