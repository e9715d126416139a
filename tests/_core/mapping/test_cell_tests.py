from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy import sparse, special, stats

from sctopoprop._core.mapping.cell_tests import CellTester, CellTestParams


def run_tester(profiles, counts):
    return CellTester.from_profiles(profiles).test_cells(counts)


def assert_results_close(actual, expected):
    for name, values in asdict(expected).items():
        np.testing.assert_allclose(getattr(actual, name), values, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("depth", [5, 100, 400])
def test_cell_tester_probabilities_equal_tempered_multinomial_posterior(make_profiles, sample_counts, rng, depth):
    fractions = rng.dirichlet(np.full(20, 30), 3)
    profiles = replace(
        make_profiles(fractions[1:]),
        fractions=fractions.astype(np.float32),
        class_indices=np.array([0, 0, 1]),
        sizes=np.array([4, 12, 64]),
    )
    counts = sample_counts(fractions[np.arange(30) % 3], depth)
    log_likelihoods = stats.multinomial.logpmf(counts.toarray()[:, None], depth, fractions)
    exponent = min(1, CellTestParams().max_effective_depth / depth)
    posteriors = special.softmax(exponent * log_likelihoods + np.log([1, 3, 8]), axis=1)
    expected = np.column_stack([posteriors[:, :2].sum(axis=1), posteriors[:, 2]])
    np.testing.assert_allclose(run_tester(profiles, counts).probabilities, expected, atol=1e-4)


def test_from_profiles_gene_limit_keeps_markers(profiles, marker_mask):
    tester = CellTester.from_profiles(profiles, params=CellTestParams(n_genes=marker_mask.sum()))
    np.testing.assert_array_equal(tester.gene_indices, np.flatnonzero(marker_mask.any(axis=0)))


@pytest.mark.parametrize(
    ("is_ambient", "depth", "expected"), [(True, 80, True), (False, 80, False), (True, 1000, False)]
)
def test_cell_tester_only_shallow_ambient_droplets_are_low_quality(
    profiles, true_fractions, sample_counts, is_ambient, depth, expected
):
    fractions = true_fractions.mean(axis=0) if is_ambient else true_fractions[0]
    results = run_tester(profiles, sample_counts(np.tile(fractions, (50, 1)), depth))
    assert (results.is_low_quality == expected).all()


def test_cell_tester_shallow_reference_lowers_depth_limit(profiles, true_fractions, sample_counts):
    counts = sample_counts(np.tile(true_fractions.mean(axis=0), (20, 1)), 80)
    assert not run_tester(replace(profiles, shallow_depth=100), counts).is_low_quality.any()


def test_cell_tester_each_cell_is_independent_of_chunk(profiles, sample_counts, true_fractions, rng):
    counts = sample_counts(rng.dirichlet(np.full(4, 0.3), 12) @ true_fractions, rng.integers(10, 3000, 12))
    tester = CellTester.from_profiles(profiles)
    together = asdict(tester.test_cells(counts))
    for row in range(12):
        for name, values in asdict(tester.test_cells(counts[row])).items():
            np.testing.assert_array_equal(values[0], together[name][row], err_msg=name)


def test_cell_tester_noncanonical_input_equals_canonical(profiles, sample_counts, true_fractions, make_noncanonical):
    counts = sample_counts(np.vstack([true_fractions, true_fractions[:2].mean(axis=0)]))
    assert_results_close(run_tester(profiles, make_noncanonical(counts)), run_tester(profiles, counts))


def test_cell_tester_duplicate_indices_keep_probabilities(profiles, sample_counts, true_fractions):
    counts = sample_counts(true_fractions, 10)
    split = sparse.csr_matrix((counts.data.repeat(2) / 2, counts.indices.repeat(2), 2 * counts.indptr), counts.shape)
    results = run_tester(profiles, split)
    np.testing.assert_allclose(results.probabilities, run_tester(profiles, counts).probabilities, atol=1e-5)
    assert np.isfinite(results.marker_counts).all()


@pytest.mark.parametrize("n_cells", [0, 3])
def test_cell_tester_empty_rows_get_priors_and_are_low_quality(profiles, n_cells):
    results = run_tester(profiles, sparse.csr_matrix((n_cells, 300), dtype=np.float32))
    np.testing.assert_allclose(results.probabilities, np.full((n_cells, 4), 0.25), rtol=1e-6)
    assert results.is_low_quality.tolist() == [True] * n_cells
    assert results.is_doublet.tolist() == [False] * n_cells
    assert np.isfinite(results.marker_counts).all()


@pytest.mark.parametrize("n_empty_classes", [0, 1])
def test_cell_tester_one_class_with_metacells_has_all_probability(
    make_profiles, true_fractions, sample_counts, n_empty_classes
):
    results = run_tester(make_profiles(true_fractions[:1], n_empty_classes), sample_counts(true_fractions))
    np.testing.assert_array_equal(results.probabilities, [[1] + [0] * n_empty_classes] * 4)
    np.testing.assert_array_equal(results.marker_counts, np.zeros((4, 2)))
    assert not results.is_doublet.any()
