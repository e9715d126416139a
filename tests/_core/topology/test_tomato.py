import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sctopoprop._core.topology.tomato import find_density_clusters


def compute_prominences_naively(graph, density):
    """Lower the density threshold until each cell is connected to a denser one."""
    prominences = np.full(len(density), np.inf)
    for threshold in np.sort(density)[::-1]:
        cells = np.flatnonzero(density >= threshold)
        _, components = connected_components(graph[cells][:, cells])
        is_dominated = ((components[:, None] == components) & (density[cells, None] < density[cells])).any(axis=1)
        dominated = cells[is_dominated]
        prominences[dominated] = np.where(
            np.isinf(prominences[dominated]), density[dominated] - threshold, prominences[dominated]
        )
    return prominences


@pytest.mark.parametrize("min_prominence", [1e-9, 0.3, 1])
def test_find_density_clusters_equals_superlevel_set_filtration(rng, min_prominence):
    edges = np.eye(100, k=1) + (rng.random((100, 100)) < 0.004)
    graph = sparse.csr_matrix(edges + edges.T)
    density = rng.normal(size=100)
    prominences = compute_prominences_naively(graph, density)
    expected_peaks = np.argsort(-prominences)[: np.count_nonzero(prominences >= min_prominence)]
    clusters = find_density_clusters(graph, density, min_prominence)
    assert len(expected_peaks) > 1
    np.testing.assert_array_equal(clusters.peak_cells, expected_peaks)
    np.testing.assert_allclose(clusters.prominences, prominences[expected_peaks])


def test_find_density_clusters_low_peak_merges_with_adjacent_cluster():
    graph = sparse.csr_matrix(np.eye(7, k=1) + np.eye(7, k=-1))
    clusters = find_density_clusters(graph, np.array([9, 8, 4, 6, 3, 2.9, 3.1]), 0.5)
    assert clusters.cluster_indices.tolist() == [0, 0, 0, 1, 1, 1, 1]
