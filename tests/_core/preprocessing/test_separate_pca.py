import numpy as np
import pytest

from sctopoprop._core.preprocessing.separate_pca import has_separate_pca

CODES = np.repeat([0, 1, 2], [500, 400, 300])


def compute_pca(values, n_components=30):
    left, singular_values, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return (left * singular_values)[:, :n_components].astype(np.float32)


def compute_separate_pca(values, n_components=30):
    return np.vstack([compute_pca(values[code == CODES], n_components) for code in range(3)])


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def values(rng):
    """Return ten cell types, whose proportions are exactly equal in all samples."""
    return rng.normal(size=(len(CODES), 60)) + 12 * np.eye(10, 60)[np.arange(len(CODES)) % 10]


@pytest.mark.parametrize("n_components", [5, 30])
def test_has_separate_pca_concatenated_samples_need_no_codes(values, n_components):
    assert has_separate_pca(compute_separate_pca(values, n_components), [])


def test_has_separate_pca_filtered_and_shuffled_samples_are_detected(values, rng):
    rows = rng.permutation(len(CODES))[:1000]
    assert has_separate_pca(compute_separate_pca(values)[rows], [CODES[rows]])


@pytest.mark.parametrize("n_components", [1, 9, 30])
def test_has_separate_pca_joint_pca_is_accepted(values, n_components):
    assert not has_separate_pca(compute_pca(values, n_components), [CODES])


def test_has_separate_pca_joint_pca_centered_per_sample_is_accepted(values):
    coordinates = compute_pca(values)
    centered = np.vstack([rows - rows.mean(axis=0) for rows in np.split(coordinates, [500, 900])])
    assert not has_separate_pca(centered, [CODES])


@pytest.mark.parametrize("shift", [0, 3])
def test_has_separate_pca_copies_of_one_sample_are_accepted(values, shift):
    coordinates = compute_pca(values)
    assert not has_separate_pca(np.vstack([coordinates, coordinates + shift]), [np.repeat([0, 1], len(values))])


def test_has_separate_pca_non_finite_rows_do_not_raise(values):
    coordinates = compute_pca(values)
    coordinates[[0, -1]] = [[np.nan], [np.inf]]
    assert not has_separate_pca(coordinates, [CODES])
