import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree

from sctopoprop._core.graph.weights import compute_fuzzy_connectivities
from sctopoprop._core.neighbors.search import find_neighbors
from sctopoprop._core.umap.layout import LayoutParams, compute_layout, contract_graph

FEW_LANDMARKS = LayoutParams(max_landmarks=300, n_clusters=8)


def test_contract_graph_equals_dense_product(rng, context, monkeypatch):
    monkeypatch.setattr("sctopoprop._core.umap.layout.BLOCK_ROWS", 16)
    weights = rng.random((40, 40)) * (rng.random((40, 40)) < 0.3)
    codes = rng.integers(6, size=40)
    membership = np.eye(7)[codes]
    actual = contract_graph(sparse.csr_matrix(weights), codes, 7, context)
    np.testing.assert_allclose(actual.toarray(), membership.T @ weights @ membership)


@pytest.mark.parametrize("params", [LayoutParams(), FEW_LANDMARKS], ids=["all cells", "landmarks"])
def test_compute_layout_curved_sheet_keeps_neighborhoods(rng, context, params):
    sheet = rng.random((2000, 2)) * [3, 1]
    points = np.c_[np.cos(1.5 * sheet[:, 0]) / 1.5, np.sin(1.5 * sheet[:, 0]) / 1.5, sheet[:, 1]].astype(np.float32)
    graph = compute_fuzzy_connectivities(find_neighbors(points, 15, "euclidean", 0, context), context)
    layout = compute_layout(graph, points, 0, context, params)
    _, nearest = KDTree(layout).query(layout, 10)
    assert np.quantile(np.linalg.norm(sheet[nearest] - sheet[:, None], axis=2), 0.95) < 0.2
    assert len(np.unique(layout, axis=0)) > 0.99 * len(layout)  # cells don't collapse onto their landmarks


@pytest.mark.parametrize("seed", range(4))
def test_compute_layout_cluster_smaller_than_landmark_spacing_stays_apart(make_blobs, context, seed):
    blobs = make_blobs((2500, 2000, 20), separation=12)
    params = LayoutParams(max_landmarks=150, n_clusters=4)  # a uniform sample has 0.7 cells of the small cluster
    layout = compute_layout(blobs.graph, blobs.embedding.smoothed, seed, context, params)
    _, nearest = KDTree(layout).query(layout[-20:], 10)
    assert (blobs.true_classes[nearest] == 2).mean() > 0.9


@pytest.mark.parametrize("n_distinct", [1, 3])
def test_compute_layout_duplicate_landmarks_gives_finite_coordinates(context, n_distinct):
    points = np.eye(4, dtype=np.float32)[np.arange(900) % n_distinct]
    graph = compute_fuzzy_connectivities(find_neighbors(points, 15, "euclidean", 0, context), context)
    layout = compute_layout(graph, points, 0, context, FEW_LANDMARKS)
    assert np.isfinite(layout).all()
    _, nearest = KDTree(layout).query(layout, 10)
    assert (nearest % n_distinct == np.arange(900)[:, None] % n_distinct).all()
