import numpy as np
import pytest

from sctopoprop._core.preprocessing.batch_correction import correct_batches

SHIFT = np.eye(20, dtype=np.float32)[-1] * 6


@pytest.fixture
def sample_batch(make_blobs_adata):
    return lambda sizes, seed: make_blobs_adata(sizes, separation=12, seed=seed).obsm["X_pca"]


@pytest.fixture
def correct(context):
    def correct_concatenation(*batches, reference=None):
        sizes = list(map(len, batches))
        codes = np.repeat(np.arange(len(batches)), sizes)
        return np.split(correct_batches(np.vstack(batches), [codes], 0, context, reference), np.cumsum(sizes)[:-1])

    return correct_concatenation


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected, axis=1).mean() / np.linalg.norm(SHIFT)


@pytest.mark.parametrize("seed", range(3))
def test_correct_batches_removes_known_shift_and_keeps_largest_batch(sample_batch, correct, seed):
    largest = sample_batch((200, 200, 200), 10 + seed)
    batch = sample_batch((150, 150, 150), seed)
    corrected = correct(batch + SHIFT, largest)
    assert compute_relative_error(corrected[0], batch) < 0.2
    np.testing.assert_array_equal(corrected[1], largest)


def test_correct_batches_with_reference_moves_every_batch(sample_batch, correct):
    batch = sample_batch((150, 150, 150), 1)
    for corrected in correct(batch + SHIFT, batch - SHIFT, reference=sample_batch((50, 50, 50), 0)):
        assert compute_relative_error(corrected, batch) < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_correct_batches_type_of_one_batch_gets_shared_shift(sample_batch, correct, seed):
    batch = sample_batch((100, 100, 100, 0, 100), seed)
    _, corrected = correct(sample_batch((150, 150, 150, 150), 10 + seed), batch + SHIFT)
    assert compute_relative_error(corrected[-100:], batch[-100:]) < 0.25


def test_correct_batches_type_specific_effects_are_removed(sample_batch, correct):
    batch = sample_batch((150, 150, 150), 1)
    local_shifts = np.repeat(np.eye(20, dtype=np.float32)[10:13] * 5, 150, axis=0)
    _, corrected = correct(sample_batch((200, 200, 200), 0), batch + SHIFT + local_shifts)
    assert compute_relative_error(corrected, batch) < 0.5  # the shared shift alone would leave 0.68


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "sizes_per_batch",
    [
        [(200, 200, 200), (300,)],
        [(200, 200, 200), (20, 20, 300)],
        [(200, 200, 200), (0, 0, 0, 150, 150, 150)],
        [(400,), (0, 300), (0, 0, 200)],
        [(200, 200), (0, 150, 150), (0, 0, 100, 100)],
    ],
    ids=["one sorted", "enriched", "disjoint", "all sorted", "overlapping"],
)
def test_correct_batches_only_composition_differs_moves_no_cell(sample_batch, correct, sizes_per_batch, seed):
    batches = [sample_batch(sizes, 10 * seed + index) for index, sizes in enumerate(sizes_per_batch)]
    np.testing.assert_array_equal(np.vstack(correct(*batches)), np.vstack(batches))


def test_correct_batches_too_few_cells_are_not_moved(sample_batch, correct):
    batch = sample_batch((5, 5, 5), 1) + SHIFT
    np.testing.assert_array_equal(correct(sample_batch((200, 200, 200), 0), batch)[1], batch)


@pytest.mark.parametrize("n_dimensions", [1, 3])
def test_correct_batches_constant_embedding_is_unchanged(correct, n_dimensions):
    batch = np.ones((40, n_dimensions), np.float32)
    np.testing.assert_array_equal(correct(batch, batch), [batch, batch])


def test_correct_batches_order_of_nested_covariates_has_no_effect(sample_batch, context):
    embedding = np.vstack([sample_batch((200, 200, 200), 0), sample_batch((150, 150, 150), 1) + SHIFT])
    studies = np.repeat([0, 1], [600, 450])
    donors = 2 * studies + np.arange(len(studies)) % 2
    corrected = correct_batches(embedding, [donors, studies], 0, context)
    np.testing.assert_array_equal(corrected, correct_batches(embedding, [studies, donors], 0, context))
    assert corrected[:, -1].std() < 1.2
