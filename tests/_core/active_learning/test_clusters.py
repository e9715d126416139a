import numpy as np

from sctopoprop._core.active_learning.clusters import rank_clusters


def test_rank_clusters_is_weighted_farthest_point_traversal():
    is_named = np.arange(4) == 0
    actual = rank_clusters(np.array([[0.0], [4], [9], [10]]), np.array([1, 1, 2, 1]), is_named, ~is_named, 9)
    assert actual.tolist() == [2, 1, 3]
