import numpy as np
import pytest

from sctopoprop._core.mapping.platform import PlatformFit, PlatformParams, fit_platform

CLASSES = np.arange(24) % 4
ONE_HOT = np.eye(4, dtype=np.float32)[CLASSES]
ALL_KNOWN = np.ones(24, bool)
DEPTH = 50_000


@pytest.fixture
def sample_molecules(rng):
    def sample(rates):
        return rng.multinomial(DEPTH, rates / rates.sum(axis=1, keepdims=True)).astype(np.float32)

    return sample


def test_fit_platform_recovers_planted_factors(profiles, true_fractions, sample_molecules, rng, context):
    log_factors = rng.normal(0, 0.7, 300)
    observed = sample_molecules(true_fractions[CLASSES] * np.exp(log_factors))
    fit = fit_platform(observed, profiles, ONE_HOT, ALL_KNOWN, context)
    assert np.std(np.log(fit.gene_factors) - log_factors) < 0.08
    assert fit.variance == pytest.approx(log_factors.var(), rel=0.1)
    assert np.abs(fit.expected - observed).sum() < 0.08 * observed.sum()
    assert fit.shift_weight > 0.7


def test_fit_platform_same_platform_has_no_shift(profiles, true_fractions, sample_molecules, context):
    assert (
        fit_platform(sample_molecules(true_fractions[CLASSES]), profiles, ONE_HOT, ALL_KNOWN, context).shift_weight
        < 0.03
    )


def test_fit_platform_recovers_planted_mixture(profiles, true_fractions, context):
    mixtures = ONE_HOT.copy()
    mixtures[0] = [0.6, 0.4, 0, 0]
    observed = (DEPTH * mixtures @ true_fractions).astype(np.float32)
    fit = fit_platform(observed, profiles, ONE_HOT, ALL_KNOWN, context)
    assert np.abs(fit.expected - observed).sum(axis=1).max() < 0.02 * DEPTH


def test_fit_platform_missing_class_stays_unexplained(
    make_profiles, true_fractions, marker_mask, sample_molecules, context
):
    observed = sample_molecules(true_fractions[CLASSES])
    probabilities = np.eye(3, dtype=np.float32)[CLASSES % 3]
    fit = fit_platform(observed, make_profiles(true_fractions[:3]), probabilities, ALL_KNOWN, context)
    entries = np.ix_(CLASSES == 3, marker_mask[3])
    assert (observed[entries] > 20 * fit.expected[entries]).all()


def test_fit_platform_factors_ignore_clusters_outside_known_mask(
    profiles, true_fractions, sample_molecules, rng, context
):
    known_mask = np.arange(24) < 8
    observed = sample_molecules(true_fractions[CLASSES] * np.where(known_mask[:, None], 1, rng.lognormal(size=300)))
    assert fit_platform(observed, profiles, ONE_HOT, known_mask, context).variance < 0.01


@pytest.mark.parametrize("n_empty_classes", [0, 1])
@pytest.mark.parametrize("depths", [[0], [DEPTH], [DEPTH, 0]])
def test_fit_platform_one_class_and_empty_clusters_fit_exactly(
    make_profiles, true_fractions, depths, n_empty_classes, context
):
    observed = np.outer(depths, true_fractions[0]).astype(np.float32)
    probabilities = np.zeros((len(depths), 1 + n_empty_classes), np.float32)
    probabilities[:, -1] = 1
    profiles = make_profiles(true_fractions[:1], n_empty_classes)
    fit = fit_platform(observed, profiles, probabilities, np.ones(len(depths), bool), context)
    np.testing.assert_allclose(fit.expected, observed, rtol=1e-4)
    assert fit.shift_weight == pytest.approx(0, abs=1e-6)


def test_shift_weight_unexpressed_gene_is_ignored():
    params = PlatformParams()
    log_factors = np.sqrt(params.half_weight_variance) * np.array([-1, 1, 30])
    assert PlatformFit(np.exp(log_factors), np.array([[10, 500, 0]]), params).shift_weight == pytest.approx(0.5)


def test_fit_platform_markers_of_rare_class_keep_factor_one(make_profiles, true_fractions, context):
    classes = np.r_[np.zeros(199, int), 1]
    observed = (np.where(classes == 0, 100_000, 20_000)[:, None] * true_fractions[classes]).astype(np.float32)
    fractions = true_fractions[:2].copy()
    is_marker = fractions[1] > 3 * fractions[0]
    fractions[0, is_marker] = 1e-7
    observed[:-1, is_marker] = 0
    probabilities = np.float32([[0.99, 0.01], [0, 1]])[classes]
    fit = fit_platform(
        observed, make_profiles(fractions / fractions.sum(axis=1, keepdims=True)), probabilities, classes >= 0, context
    )
    np.testing.assert_allclose(fit.expected[-1, is_marker], observed[-1, is_marker], rtol=0.25)
