from dataclasses import replace

import numpy as np

from sctopoprop._core.active_learning.params import SelectionParams
from sctopoprop._core.active_learning.selection import count_region_sizes, select_cells
from sctopoprop._core.topology.tomato import estimate_log_density, find_density_clusters


def test_select_cells_covers_clusters_without_labels(make_blobs, context):
    blobs = make_blobs((150, 100, 50), separation=12, n_classes=1)
    labeled_indices = blobs.labels.cell_indices
    clusters = find_density_clusters(blobs.graph, estimate_log_density(blobs.embedding, context), 0.15)
    cells, _ = select_cells(blobs.embedding, clusters, None, labeled_indices, None, 2, 0, context)
    assert blobs.true_classes[cells].tolist() == [1, 2]
    np.testing.assert_array_equal(count_region_sizes(blobs.embedding, cells, labeled_indices, 0, context), [100, 50])


def test_select_cells_first_suggestions_are_central_among_more_cells_than_candidates(make_blobs, context):
    blobs = make_blobs((400, 400), separation=12)
    clusters = find_density_clusters(blobs.graph, estimate_log_density(blobs.embedding, context), 0.15)
    params = SelectionParams(n_candidates=20)
    cells, _ = select_cells(blobs.embedding, clusters, None, np.arange(0), None, 2, 0, context, params)
    means = blobs.embedding.get_neighborhood_means(slice(None)).reshape(2, 400, -1)
    expected = np.square(means - means.mean(axis=1, keepdims=True)).sum(axis=2).argmin(axis=1) + np.array([0, 400])
    np.testing.assert_array_equal(np.sort(cells), expected)


def test_select_cells_central_cell_with_neighbors_in_another_region_is_skipped(make_blobs, context):
    blobs = make_blobs((400, 400), separation=12)
    clusters = find_density_clusters(blobs.graph, estimate_log_density(blobs.embedding, context), 0.15)
    central_cells, _ = select_cells(blobs.embedding, clusters, None, np.arange(0), None, 2, 0, context)
    rows = np.arange(800)
    rows[central_cells] = central_cells[::-1]
    embedding = replace(blobs.embedding, transition_matrix=blobs.embedding.transition_matrix[rows])
    cells, _ = select_cells(embedding, clusters, None, np.arange(0), None, 2, 0, context)
    assert sorted(blobs.true_classes[cells]) == [0, 1]
    assert not np.isin(cells, central_cells).any()
