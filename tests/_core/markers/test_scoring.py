import numpy as np
import pytest

from sctopoprop._core.markers.scoring import Signatures, compute_marker_scores

LEVELS = np.array([[2.0, 2, 0, 0], [2, 0, 2, 0], [0, 0, 0, 0]])


def score_type(weights, levels=LEVELS, missing_weight=0):
    signatures = Signatures(np.array(weights, float)[:, None], np.array([missing_weight]), np.array([-1]))
    return compute_marker_scores(levels, np.full(len(levels), 10), signatures)[:, 0]


@pytest.mark.parametrize(
    ("weights", "missing_weight", "expected"),
    [
        ([1, 1, 0, 0], 0, [1, 0.5, 0]),
        ([3, 1, 0, 0], 0, [1, 0.75, 0]),
        ([1, 0, -1, 0], 0, [1, 0, 0]),
        ([1, 1, 0, 0], 2, [0.5, 0.25, 0]),
        ([1, 0, 0, 1], 0, [1 / 1.7, 1 / 1.7, 0]),
    ],
    ids=["fraction", "weighted", "negative", "missing", "unexpressed"],
)
def test_compute_marker_scores_equal_closed_form(weights, missing_weight, expected):
    np.testing.assert_allclose(score_type(weights, missing_weight=missing_weight), expected, atol=1e-6)


def test_compute_marker_scores_repeated_markers_give_no_advantage(rng):
    levels = rng.gamma(1, size=(30, 4))
    weights = [1, 2, -1, 1]
    np.testing.assert_allclose(score_type(weights * 5, np.tile(levels, 5)), score_type(weights, levels), atol=1e-6)


@pytest.mark.parametrize(("level", "expected"), [(3.5, 1), (0.5, 0)], ids=["sorted sample", "ambient RNA"])
def test_compute_marker_scores_uniform_gene_counts_only_if_high(level, expected):
    np.testing.assert_allclose(score_type([1], np.full((5, 1), level)), expected, atol=1e-6)
