import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from sctopoprop._core.graph.weights import compute_adjacency, compute_cosine_similarities, compute_fuzzy_connectivities
from sctopoprop._core.neighbors.protocol import KNNResult
from sctopoprop._core.neighbors.search import find_neighbors


def compute_umap_memberships(distances):
    excess = distances - distances[0]
    bandwidth = brentq(lambda value: np.exp(-excess / value).sum() - np.log2(len(distances) + 1), 1e-6, 100)
    return np.exp(-excess / bandwidth)


def test_compute_fuzzy_connectivities_equals_umap_definition(rng, context):
    neighbors = find_neighbors(rng.normal(size=(200, 8)), 15, "euclidean", 0, context)
    directed = np.zeros((200, 200))
    np.put_along_axis(directed, neighbors.indices, [compute_umap_memberships(row) for row in neighbors.distances], 1)
    expected = directed + directed.T - directed * directed.T
    np.testing.assert_allclose(compute_fuzzy_connectivities(neighbors, context).toarray(), expected, atol=1e-3)


def test_compute_cosine_similarities_clips_negative_values():
    neighbors = KNNResult(np.array([[1], [0]]), np.array([[0.25], [1.5]]))
    assert compute_cosine_similarities(neighbors).toarray().tolist() == [[0, 0.75], [0, 0]]


def test_compute_adjacency_is_symmetric_and_binary():
    graph = sparse.csr_matrix([[0, 0.3, 0], [0.2, 0, 4], [0, 0, 0]])
    assert compute_adjacency(graph).toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
