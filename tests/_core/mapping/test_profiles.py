import numpy as np
import pytest
from scipy import sparse, stats

from sctopoprop._core.mapping.profiles import estimate_profiles
from sctopoprop._core.preprocessing.normalization import TARGET_SUM

CODES = np.repeat(np.arange(4), 100)


@pytest.mark.parametrize("depth", [200, 5000])
def test_estimate_profiles_multinomial_counts_recovers_fractions(true_fractions, sample_counts, depth):
    fractions, _ = estimate_profiles(sample_counts(true_fractions[CODES], depth), CODES, 4)
    np.testing.assert_allclose(fractions.sum(axis=1), 1, rtol=1e-5)
    assert np.abs(fractions - true_fractions).sum(axis=1).max() < 0.12


def test_estimate_profiles_burst_in_one_cell_has_little_effect(true_fractions, sample_counts):
    counts = sample_counts(true_fractions[CODES]).toarray()
    counts[0, -1] = 50_000
    fractions, _ = estimate_profiles(sparse.csr_matrix(counts), CODES, 4)
    assert counts[CODES == 0, -1].sum() / counts[CODES == 0].sum() > 50 * true_fractions[0, -1]
    assert fractions[0, -1] == pytest.approx(true_fractions[0, -1], rel=0.3)


def test_estimate_profiles_dense_input_equals_sparse(true_fractions, sample_counts):
    counts = sample_counts(true_fractions[CODES])
    expected, _ = estimate_profiles(counts, CODES, 4)
    np.testing.assert_allclose(estimate_profiles(counts.toarray(), CODES, 4)[0], expected, rtol=1e-4)


def test_estimate_profiles_noncanonical_input_equals_canonical(true_fractions, sample_counts, make_noncanonical):
    counts = sample_counts(true_fractions[CODES])
    expected, _ = estimate_profiles(counts, CODES, 4)
    np.testing.assert_allclose(estimate_profiles(make_noncanonical(counts), CODES, 4)[0], expected, rtol=1e-4)


def test_estimate_profiles_empty_rows_and_groups_are_uniform():
    counts = sparse.csr_matrix(np.float32([[0, 3, 3, 0], [0, 0, 0, 0]]))
    fractions, _ = estimate_profiles(counts, np.array([0, 1]), 3)
    np.testing.assert_allclose(fractions, [[0, 0.5, 0.5, 0], [0.25] * 4, [0.25] * 4])


def test_estimate_profiles_all_zero_counts_are_uniform():
    fractions, _ = estimate_profiles(sparse.csr_matrix((2, 4), dtype=np.float32), np.array([0, 0]), 1)
    np.testing.assert_allclose(fractions, [[0.25] * 4])


def test_to_mean_logs_multinomial_counts_equals_binomial_expectation(true_fractions, sample_counts):
    depth = 1000
    _, link = estimate_profiles(sample_counts(true_fractions[CODES], depth), CODES, 4)
    fractions = np.array([1e-4, 2e-3, 5e-3, 2e-2])
    outcomes = np.arange(depth + 1)
    expected = stats.binom.pmf(outcomes, depth, fractions[:, None]) @ np.log1p(outcomes * TARGET_SUM / depth)
    np.testing.assert_allclose(link.to_mean_logs(fractions), expected, atol=0.06)


def test_to_fractions_whole_range_inverts_to_mean_logs(true_fractions, sample_counts):
    _, link = estimate_profiles(sample_counts(true_fractions[CODES]), CODES, 4)
    fractions = np.r_[0, np.geomspace(1e-6, 1, 30)]
    np.testing.assert_allclose(link.to_fractions(link.to_mean_logs(fractions)), fractions, rtol=1e-4)
