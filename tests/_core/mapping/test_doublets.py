import numpy as np
import pytest
from sklearn.linear_model import Ridge

from sctopoprop._core.mapping.doublets import DoubletParams, find_doublets, fit_deconvolution


def detect_doublets(counts, profiles):
    return find_doublets(counts, counts @ fit_deconvolution(profiles), profiles)


def test_fit_deconvolution_equals_weighted_ridge_regression(profiles, true_fractions, sample_counts):
    counts = sample_counts(true_fractions).toarray()
    ridge = Ridge(DoubletParams().deconvolution_ridge, fit_intercept=False)
    ridge.fit(true_fractions.T, counts.T, sample_weight=1 / true_fractions.mean(axis=0))
    np.testing.assert_allclose(counts @ fit_deconvolution(profiles), ridge.coef_, atol=0.01)


@pytest.mark.parametrize(("minor_fraction", "expected"), [(0, False), (0.08, False), (0.4, True), (0.5, True)])
def test_find_doublets_planted_mixture_is_detected_above_contamination(
    profiles, true_fractions, sample_counts, rng, minor_fraction, expected
):
    pairs = rng.permuted(np.tile(np.arange(4), (60, 1)), axis=1)[:, :2]
    fractions = np.array([1 - minor_fraction, minor_fraction]) @ true_fractions[pairs]
    assert (detect_doublets(sample_counts(fractions), profiles) == expected).all()


def test_find_doublets_class_without_metacells_hides_no_doublet(make_profiles, true_fractions, sample_counts):
    counts = sample_counts(np.tile(true_fractions[:2].mean(axis=0), (30, 1)))
    assert detect_doublets(counts, make_profiles(true_fractions[:2], n_empty_classes=1)).all()


def test_find_doublets_few_induced_genes_are_no_doublet(profiles, true_fractions, marker_mask, sample_counts):
    fractions = 0.7 * true_fractions[0]
    fractions[np.flatnonzero(marker_mask[1])[:2]] += 0.15
    assert not detect_doublets(sample_counts(np.tile(fractions, (30, 1))), profiles).any()


def test_find_doublets_noncanonical_input_equals_canonical(profiles, true_fractions, sample_counts, make_noncanonical):
    depths = np.repeat([8, 1000], 20)  # too few specific genes, and enough
    counts = make_noncanonical(sample_counts(np.tile(true_fractions[:2].mean(axis=0), (40, 1)), depths))
    np.testing.assert_array_equal(detect_doublets(counts, profiles), depths == 1000)


def test_find_doublets_identical_classes_give_no_doublet(make_profiles, true_fractions, sample_counts):
    assert not detect_doublets(sample_counts(true_fractions), make_profiles(true_fractions[[0, 0]])).any()
