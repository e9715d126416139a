import numpy as np
import pytest

from sctopoprop._core.mapping.markers import ClassMarkerParams, MarkerCounter, find_class_markers, score_markers


def test_find_class_markers_recovers_planted_markers_in_order(profiles, marker_mask, true_fractions):
    markers, baseline = find_class_markers(profiles)
    np.testing.assert_allclose(baseline, true_fractions.min(axis=0), rtol=1e-6)
    for class_index, genes in enumerate(markers):
        np.testing.assert_array_equal(np.sort(genes), np.flatnonzero(marker_mask[class_index]))
        assert (np.diff(true_fractions[class_index, genes]) < 0).all()


def test_find_class_markers_small_panel_limits_marker_count(profiles):
    markers, _ = find_class_markers(profiles.select_genes(np.r_[:10, 20:30, 280:300]))
    assert len(markers[0]) == 40 * ClassMarkerParams().max_marker_fraction


def test_find_class_markers_classes_without_metacells_keep_baseline(make_profiles, true_fractions):
    _, baseline = find_class_markers(make_profiles(true_fractions[:2], n_empty_classes=6))
    np.testing.assert_allclose(baseline, true_fractions[:2].min(axis=0), rtol=1e-6)


@pytest.mark.parametrize("depth", [100, 500, 20_000])
@pytest.mark.parametrize(("class_offset", "expected_range"), [(0, (0.9, 1.1)), (1, (-1, 0.1))])
def test_count_only_true_class_has_expected_markers(
    profiles, true_fractions, sample_counts, depth, class_offset, expected_range
):
    classes = np.arange(200) % 4
    counts = sample_counts(true_fractions[classes], depth)
    observed, expected = (
        MarkerCounter.from_profiles(profiles).count_markers(counts, (classes + class_offset) % 4).mean(axis=0)
    )
    assert expected_range[0] <= observed / expected < expected_range[1]


def test_from_profiles_tables_equal_poisson_detection_sums(profiles, true_fractions, marker_mask):
    counter = MarkerCounter.from_profiles(profiles)
    detections = 1 - np.exp(-ClassMarkerParams().max_depth * true_fractions)
    np.testing.assert_allclose(counter.gene_table[:, -1], detections.sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(counter.marker_table[:, -1], (detections * marker_mask).sum(axis=1), rtol=1e-5)


def test_score_markers_without_markers_equals_prior():
    assert score_markers(np.zeros(2)) == ClassMarkerParams().prior_score


def test_score_markers_more_cells_reduce_prior_weight():
    marker_counts = np.array([[8.0, 8], [0, 8]])
    np.testing.assert_allclose(score_markers(marker_counts), [0.9, 0.1])
    np.testing.assert_allclose(score_markers(marker_counts, np.array([3, 3])), [8.5 / 9, 0.5 / 9])
