import numpy as np
import pytest

from sctopoprop._core.mapping.platform import fit_platform
from sctopoprop._core.mapping.residuals import ResidualParams, score_cluster_novelty

KNOWN_CLASSES = np.arange(12) % 3


@pytest.fixture
def score_halves(make_profiles, make_clusters, true_fractions, context):
    def score(halves, marker_scores=1):
        """Score the clusters against a reference that lacks the last class."""
        halves = halves.astype(np.float32)
        n_clusters = halves.shape[1]
        profiles = make_profiles(true_fractions[:3])
        probabilities = np.eye(3, dtype=np.float32)[np.arange(n_clusters) % 3]
        platform = fit_platform(halves.sum(axis=0), profiles, probabilities, np.ones(n_clusters, bool), context)
        clusters = make_clusters(np.arange(n_clusters))
        weights = np.full(n_clusters, 1 / n_clusters, np.float32)
        marker_scores = np.broadcast_to(marker_scores, n_clusters).astype(np.float32)
        return score_cluster_novelty(halves, probabilities, marker_scores, platform, profiles, clusters, weights)

    return score


@pytest.mark.parametrize("platform_std", [0, 0.7])
def test_score_cluster_novelty_only_missing_class_is_high(score_halves, true_fractions, rng, platform_std):
    rates = 15_000 * true_fractions[np.r_[KNOWN_CLASSES, 3]] * rng.lognormal(0, platform_std, 300)
    scores = score_halves(rng.poisson([rates, rates]))
    assert scores[:-1].max() < 0.4
    assert scores[-1] > 1.5


def test_score_cluster_novelty_deviation_in_one_half_cancels(score_halves, true_fractions):
    regular = np.stack([15_000 * true_fractions[KNOWN_CLASSES]] * 2)
    one_half = regular.copy()
    one_half[0, 0, -3:] *= 19
    both_halves = regular.copy()
    both_halves[:, 0, -3:] *= 10
    assert score_halves(one_half)[0] < 0.2
    assert score_halves(both_halves)[0] > 0.8


def test_score_cluster_novelty_missing_markers_add_marker_weight(score_halves, true_fractions):
    halves = np.stack([15_000 * true_fractions[KNOWN_CLASSES]] * 2)
    scores = score_halves(halves, np.r_[-3, np.full(11, 2)])  # both are clipped
    assert scores[0] - scores[3] == pytest.approx(ResidualParams().marker_weight, abs=1e-4)


@pytest.mark.parametrize("half_depths", [(0, 0), (1000, 0), (1000, 1000)])
def test_score_cluster_novelty_one_cluster_is_its_own_baseline(score_halves, true_fractions, half_depths):
    halves = np.outer(half_depths, true_fractions[0])[:, None]
    assert score_halves(halves) == pytest.approx([0], abs=0.02)
