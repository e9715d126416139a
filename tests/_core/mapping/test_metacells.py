import numpy as np
import pytest

from sctopoprop._core.mapping.metacells import MAX_LEVEL, MetacellParams, Metacells, fit_metacells

ALL_GENES = np.arange(300)


@pytest.fixture
def fit_counts(rng, context):
    def fit(counts, class_indices, params=MetacellParams()):
        coordinates = rng.normal(size=(len(class_indices), 3)).astype(np.float32)
        return fit_metacells(counts, coordinates, class_indices, 0, context, params)

    return fit


@pytest.fixture
def fit_sizes(fit_counts, sample_counts, true_fractions):
    def fit(class_sizes, params=MetacellParams()):
        class_indices = np.repeat(np.arange(len(class_sizes)), class_sizes)
        return fit_counts(sample_counts(true_fractions[class_indices % len(true_fractions)]), class_indices, params)

    return fit


def decode_levels(metacells):
    return np.exp((metacells.levels.astype(float) - MAX_LEVEL) * metacells.level_step) * (metacells.levels > 0)


def test_fit_metacells_regular_classes_are_partitioned(fit_sizes):
    metacells = fit_sizes([300, 100, 15])
    assert np.bincount(metacells.class_indices, metacells.sizes).tolist() == [300, 100, 15]
    assert (np.diff(np.bincount(metacells.class_indices)) < 0).all()
    assert metacells.sizes.min() >= MetacellParams().min_size
    assert metacells.shallow_depth == 1000


def test_fit_metacells_identical_cells_store_fractions_within_half_step(fit_counts, sample_counts, true_fractions):
    cell = sample_counts(true_fractions[:1])
    metacells = fit_counts(cell[[0] * 5], np.zeros(5, int))
    np.testing.assert_allclose(decode_levels(metacells), cell.toarray() / 1000, rtol=metacells.level_step * 0.52)


def test_fit_metacells_two_states_of_one_class_are_separated(sample_counts, true_fractions, context):
    states = np.repeat([0, 1], 20)
    coordinates = np.eye(2, dtype=np.float32)[states]
    counts = sample_counts(true_fractions[states])
    metacells = fit_metacells(counts, coordinates, np.zeros(40, int), 0, context)
    errors = np.abs(decode_levels(metacells)[:, None] - true_fractions[:2]).sum(axis=2)
    assert errors.min(axis=0).max() < 0.15


@pytest.mark.parametrize("small_size", [1, 2])
def test_fit_metacells_tiny_class_stores_no_single_cell(fit_counts, sample_counts, true_fractions, small_size):
    class_indices = np.repeat([0, 1, 2], [60, small_size, 3])
    counts = sample_counts(true_fractions[class_indices], depth=300)
    metacells = fit_counts(counts, class_indices)
    distances = np.abs(decode_levels(metacells)[:, None] - counts.toarray() / 300).sum(axis=2)
    assert metacells.sizes[metacells.class_indices == 1].tolist() == [MetacellParams().min_pooled_size]
    assert distances.min() > 0.3  # quantization alone gives less than 0.04


def test_fit_metacells_tiny_class_is_pooled_with_nearest_cells(sample_counts, context):
    counts = sample_counts(np.eye(6))  # each cell has its own gene
    coordinates = np.float32([[0], [9], [1], [8], [-1], [7]])
    metacells = fit_metacells(counts, coordinates, np.array([0, 1, 1, 1, 1, 1]), 0, context)
    assert np.flatnonzero(metacells.levels[0]).tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("class_sizes", "max_count"),
    [([200, 200], 7), ([200, 200, 200], 5), ([900] + [3] * 9, 12), ([300, 100, 50], 4), ([100] * 4, 4)],
)
def test_fit_metacells_size_stays_within_max_stored_values(fit_sizes, class_sizes, max_count):
    params = MetacellParams(max_stored_values=max_count * len(ALL_GENES))
    metacells = fit_sizes(class_sizes, params)
    assert metacells.levels.size <= params.max_stored_values
    assert np.bincount(metacells.class_indices, metacells.sizes).tolist() == class_sizes


def test_fit_metacells_limit_below_class_count_keeps_every_class(fit_sizes):
    assert fit_sizes([50, 50, 50], MetacellParams(max_stored_values=1)).class_indices.tolist() == [0, 1, 2]


def test_fit_metacells_identical_coordinates_give_one_metacell(sample_counts, true_fractions, context):
    class_indices = np.zeros(100, int)
    counts = sample_counts(true_fractions[class_indices])
    assert fit_metacells(counts, np.ones((100, 2), np.float32), class_indices, 0, context).sizes.tolist() == [100]


def test_get_profiles_all_genes_recovers_class_fractions(fit_sizes, true_fractions):
    profiles = fit_sizes([100] * 4).get_profiles(ALL_GENES, 4)
    assert np.abs(profiles.class_fractions - true_fractions).sum(axis=1).max() < 0.08


def test_get_profiles_gene_subset_equals_fit_on_subset(sample_counts, true_fractions, context, rng):
    class_indices = np.repeat(np.arange(4), 100)
    counts = sample_counts(true_fractions[class_indices], depth=3000)
    coordinates = rng.normal(size=(400, 3)).astype(np.float32)
    genes = ALL_GENES[::3]
    actual = fit_metacells(counts, coordinates, class_indices, 0, context).get_profiles(genes, 4)
    expected = fit_metacells(counts[:, genes], coordinates, class_indices, 0, context).get_profiles(np.arange(100), 4)
    assert np.abs(actual.fractions - expected.fractions).sum(axis=1).max() < 0.05
    assert actual.shallow_depth == pytest.approx(expected.shallow_depth, rel=0.12)


@pytest.mark.parametrize("class_sizes", [[30], [30, 0, 30], [0, 1, 30]])
@pytest.mark.parametrize("n_genes", [1, 10, 300])
def test_get_profiles_degenerate_reference_gives_distributions(fit_sizes, class_sizes, n_genes):
    profiles = fit_sizes(class_sizes).get_profiles(ALL_GENES[:n_genes], len(class_sizes) + 1)
    for rows in (profiles.fractions, profiles.class_fractions, profiles.pooled_fractions, profiles.metacell_priors):
        assert (rows > 0).all()
        np.testing.assert_allclose(rows.sum(axis=-1), 1, rtol=1e-5)
    assert profiles.class_priors[-1] == 0


@pytest.mark.parametrize("genes", [[1, 2], [2]])
def test_get_profiles_metacell_without_shared_genes_is_positive(genes):
    levels = np.uint8([[MAX_LEVEL, 0, 0], [0, MAX_LEVEL, 0]])
    profiles = Metacells(levels, 0.08, np.array([0, 1]), np.array([10, 10]), 500).get_profiles(np.array(genes), 2)
    assert (profiles.fractions > 0).all()
    np.testing.assert_allclose(profiles.fractions.sum(axis=1), 1, rtol=1e-6)
    assert profiles.shallow_depth == 250 * (1 in genes)


def test_distribute_divides_class_weights_by_metacell_size():
    metacells = Metacells(np.full((3, 2), 200, np.uint8), 0.08, np.array([0, 0, 2]), np.array([4, 12, 64]), 500)
    profiles = metacells.get_profiles(np.arange(2), 3)
    np.testing.assert_allclose(profiles.distribute_weights(np.array([[8, 5, 1]])), [[2, 6, 1]])
    np.testing.assert_allclose(profiles.metacell_priors, np.array([1, 3, 8]) / 12, rtol=1e-6)


def test_select_genes_renormalizes_profiles_and_scales_depth(profiles, true_fractions):
    selected = profiles.select_genes(ALL_GENES[:50])
    retained = true_fractions[:, :50].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(selected.fractions, true_fractions[:, :50] / retained, rtol=1e-5)
    np.testing.assert_allclose(selected.class_fractions, selected.fractions)
    assert selected.shallow_depth == pytest.approx(1000 * retained.mean(), rel=1e-5)
