import numpy as np
import pytest
from scipy import sparse

from sctopoprop._core.mapping.clusters import ClusterParams, find_microclusters


def test_find_microclusters_sampled_blobs_give_pure_clusters(make_blobs, context):
    blobs = make_blobs(separation=20)
    sample = np.arange(0, 300, 2)
    clusters = find_microclusters(blobs.points, blobs.embedding.transition_matrix, sample, 0, context)
    assert len(clusters.sizes) == clusters.codes.max() + 1 > 3
    assert clusters.sizes.min() > 0
    assert len(set(zip(clusters.codes, blobs.true_classes, strict=True))) == len(clusters.sizes)


def test_find_microclusters_pooling_equals_dense_flows(make_blobs, context):
    blobs = make_blobs()
    transitions = blobs.embedding.transition_matrix
    sample = np.arange(0, 300, 2)
    clusters = find_microclusters(blobs.points, transitions, sample, 0, context)
    indicators = np.eye(len(clusters.sizes))[clusters.codes]
    flows = indicators[sample].T @ transitions.toarray()[sample] @ indicators
    expected = np.minimum(ClusterParams().pooling_factor * flows / np.maximum(np.diag(flows), 1e-12)[:, None], 1)
    np.fill_diagonal(expected, 1)
    np.testing.assert_allclose(clusters.pooling, expected, atol=1e-5)


@pytest.mark.parametrize("n_cells", [1, 100])
def test_find_microclusters_identical_cells_without_edges_give_one_cluster(context, n_cells):
    transitions = sparse.csr_matrix((n_cells, n_cells), dtype=np.float32)
    clusters = find_microclusters(np.ones((n_cells, 2), np.float32), transitions, np.arange(n_cells), 0, context)
    assert clusters.sizes.tolist() == [n_cells]
    assert clusters.pooling.tolist() == [[1]]


def test_average_equals_cluster_means(make_clusters):
    assert make_clusters([1, 0, 1]).compute_means(np.float32([[1], [5], [3]])).tolist() == [[5], [2]]


def test_compute_balanced_weights_class_weight_is_root_of_size(make_clusters):
    weights = make_clusters(np.repeat([0, 1, 2], [4, 12, 4])).compute_balanced_weights(np.array([3, 3, 0]))
    np.testing.assert_allclose(weights, np.array([1, 3, 2]) / 6, rtol=1e-6)


@pytest.mark.parametrize(
    ("cell_mask", "expected"),
    [
        ([1, 1, 1, 1, 1, 0], [1, 0, 0, 0, 0, -1]),
        ([0, 1, 0, 1, 1, 0], [-1, 1, -1, 0, 0, -1]),  # the cluster that connects the two is not selected
        ([0] * 6, [-1] * 6),
    ],
)
def test_group_cells_numbers_components_by_descending_size(make_clusters, cell_mask, expected):
    pooling = [[1, 0.01, 0, 0], [0, 1, 0.5, 0], [0, 0, 1, 0], [0, 0, 0.5, 1]]
    assert make_clusters([0, 1, 2, 3, 3, 3], pooling).group_cells(np.array(cell_mask, bool)).tolist() == expected


def test_count_molecules_halves_hold_all_molecules(make_clusters, sample_counts, true_fractions, rng):
    codes = rng.permutation(np.repeat([0, 1, 2], [60, 41, 1]))
    counts = sample_counts(true_fractions[codes])
    halves, _ = make_clusters(codes).count_molecules(counts)
    np.testing.assert_allclose(np.sort(halves.sum(axis=2), axis=0) / 1000, [[30, 20, 0], [30, 21, 1]], rtol=1e-5)
    sums = np.eye(3)[codes].T @ counts
    assert (np.abs(halves.sum(axis=0) - sums).sum(axis=1) < 0.1 * sums.sum(axis=1)).all()
