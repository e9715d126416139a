from dataclasses import replace

import numpy as np
import pytest

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.novelty.populations import detect_unknown_populations
from sctopoprop._pipeline.query_graph import smooth_coordinates


@pytest.mark.parametrize("n_classes", [1, 2, 3, 4])
def test_detect_unknown_populations_returns_unlabeled_clusters(make_blobs, make_labeled_tree, context, n_classes):
    blobs = make_blobs((150, 120, 100, 50), separation=12, n_classes=n_classes)
    actual = detect_unknown_populations(make_labeled_tree(blobs.embedding, blobs.labels), context)
    np.testing.assert_array_equal(actual, np.maximum(blobs.true_classes - n_classes, -1))


@pytest.mark.parametrize("seed", range(4))
def test_detect_unknown_populations_continuum_has_none(make_labeled_tree, context, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(1000, 10)).astype(np.float32)
    points[:, 0] += np.linspace(0, 20, 1000)
    codes = np.full(1000, -1)
    cells = rng.choice(1000, 15, replace=False)
    codes[cells] = cells >= 500
    labeled = make_labeled_tree(smooth_coordinates(points, 0, context), TrainingLabels.from_codes(codes, 2))
    assert detect_unknown_populations(labeled, context).max() == -1


@pytest.mark.parametrize(("shifted_classes", "expected_count"), [([0], 1), ([0, 1, 2, 3], 0)])
def test_detect_unknown_populations_shift_of_all_classes_is_no_population(
    make_labeled_tree, context, rng, shifted_classes, expected_count
):
    classes = np.arange(800) % 4
    points = (rng.normal(size=(800, 20)) + 12 * np.eye(20)[classes]).astype(np.float32)
    points[400:, -1] += 12 * np.isin(classes[400:], shifted_classes)
    labels = TrainingLabels.from_codes(np.where(np.arange(800) < 20, classes, -1), 4)
    labeled = make_labeled_tree(smooth_coordinates(points, 0, context), labels)
    assert detect_unknown_populations(labeled, context).max() + 1 == expected_count


def test_detect_unknown_populations_cluster_of_artifacts_is_none(make_blobs, make_labeled_tree, context):
    blobs = make_blobs(separation=12, n_classes=2)
    labeled = make_labeled_tree(blobs.embedding, blobs.labels)
    assert detect_unknown_populations(labeled, context, is_artifact=blobs.true_classes == 2).max() == -1


@pytest.mark.parametrize(("factor", "expected_count"), [(0.1, 0), (10, 1)])
def test_detect_unknown_populations_gene_test_decides_borderline_node(
    make_blobs, make_labeled_tree, context, factor, expected_count
):
    blobs = make_blobs(separation=12, n_classes=2)
    labeled = make_labeled_tree(blobs.embedding, blobs.labels)
    statistics, _ = labeled.compute_statistics(labeled.find_candidates())
    labeled = replace(labeled, params=replace(labeled.params, min_statistic=statistics.max()))
    actual = detect_unknown_populations(labeled, context, lambda nodes: np.full(len(nodes), factor))
    assert actual.max() + 1 == expected_count
