import numpy as np
import pytest

from sctopoprop._core.preprocessing.batch_effect import (
    BatchEffectParams,
    ClusterMatches,
    PrincipalAxes,
    compute_support,
    estimate_batch_effect,
)

N_CLUSTERS = 8
N_DIMENSIONS = 12
MEANS = 20 * np.eye(N_CLUSTERS, N_DIMENSIONS)  # so far apart that they are uncorrelated
UNIT_AXES = PrincipalAxes(np.ones(N_DIMENSIONS), np.eye(N_DIMENSIONS))
SHIFT = 3 * np.eye(N_DIMENSIONS)[-1]
PARAMS = BatchEffectParams()


def make_matches(displacements, sampling_variance=0.01, means=MEANS):
    return ClusterMatches(np.arange(N_CLUSTERS), means, displacements, np.full(N_CLUSTERS, sampling_variance))


@pytest.mark.parametrize("sampling_variance", [1, 10])
def test_estimate_batch_effect_equal_displacements_give_conjugate_normal_mean(sampling_variance):
    matches = make_matches(np.tile(SHIFT, (N_CLUSTERS, 1)), sampling_variance)
    prior_variance = SHIFT @ SHIFT / N_DIMENSIONS
    noise_variance = sampling_variance + PARAMS.matching_error_variance * prior_variance
    expected = SHIFT * prior_variance / (prior_variance + noise_variance / N_CLUSTERS)
    effect = estimate_batch_effect(matches, UNIT_AXES, PARAMS)
    np.testing.assert_allclose(effect.shifts, np.tile(expected, (N_CLUSTERS, 1)), atol=1e-9)


def test_estimate_batch_effect_mismatched_cluster_gets_shared_shift():
    displacements = np.tile(SHIFT, (N_CLUSTERS, 1))
    displacements[0] += MEANS[1] - MEANS[0]
    effect = estimate_batch_effect(make_matches(displacements), UNIT_AXES, PARAMS)
    np.testing.assert_allclose(effect.shifts, np.tile(SHIFT, (N_CLUSTERS, 1)), atol=0.1)


def test_estimate_batch_effect_orthogonal_displacements_give_no_shift():
    effect = estimate_batch_effect(make_matches(MEANS / 5), UNIT_AXES, PARAMS)
    np.testing.assert_allclose(effect.shifts, 0, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_estimate_batch_effect_is_equivariant_under_rotation_and_scaling(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(200, N_DIMENSIONS)) * np.linspace(1, 3, N_DIMENSIONS)
    displacements = 2 * SHIFT + rng.normal(size=MEANS.shape)
    transform = 7 * np.linalg.qr(rng.normal(size=(N_DIMENSIONS, N_DIMENSIONS))).Q
    expected = estimate_batch_effect(make_matches(displacements), PrincipalAxes.from_points(points), PARAMS)
    matches = make_matches(displacements @ transform, 0.01 * 7**2, MEANS @ transform)
    actual = estimate_batch_effect(matches, PrincipalAxes.from_points(points @ transform), PARAMS)
    np.testing.assert_allclose(actual.shifts, expected.shifts @ transform, atol=1e-6)


@pytest.mark.parametrize(
    ("shift_factor", "total_variance", "expected"),
    [(1, 400, 1), (0.1, 400, 0), (20, 400, 0), (1, 10_000, 0), (1, 350 / 0.15, 0.5)],
    ids=["supported", "small shift", "shift beyond the structure", "little of the variance", "halfway"],
)
def test_compute_support_depends_on_shift_and_structure(shift_factor, total_variance, expected):
    matches = make_matches(np.tile(shift_factor * SHIFT, (N_CLUSTERS, 1)))  # the variance of MEANS is 350
    effect = estimate_batch_effect(matches, UNIT_AXES, PARAMS)
    assert compute_support(effect, matches, UNIT_AXES, total_variance, PARAMS) == pytest.approx(expected)
