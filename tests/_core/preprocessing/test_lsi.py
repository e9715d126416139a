import numpy as np
import pytest
from scipy import sparse

from sctopoprop._core.preprocessing.lsi import LSIParams, compute_max_training_cells, fit_lsi
from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop._utils.exceptions import InputError

COUNTS = NormalizationState("counts")


def make_peak_counts(n_cells, n_peaks, seed=0):
    rng = np.random.default_rng(seed)
    is_specific = np.arange(n_peaks) % 8 == np.arange(n_cells)[:, None] % 3
    return rng.poisson(np.where(is_specific, 0.4, 0.1) * rng.uniform(0.5, 2, (n_cells, 1))).astype(np.float32)


@pytest.mark.parametrize("n_peaks", [100, 400])  # for the dense and the Lanczos solver
def test_fit_lsi_coordinates_equal_dense_correspondence_analysis(n_peaks):
    counts = make_peak_counts(150, n_peaks)
    is_open = (counts > 0).astype(float)
    depths = is_open.sum(axis=1, keepdims=True)
    expected_counts = depths * is_open.sum(axis=0) / is_open.sum()
    residuals = (is_open - expected_counts) / np.sqrt(depths * (is_open.sum(axis=0) + 5))
    left, singular_values, _ = np.linalg.svd(residuals, full_matrices=False)
    weights = np.sqrt(1 - singular_values[10] ** 2 / singular_values[:2] ** 2)
    scale = weights * np.sqrt(is_open.sum() / depths)
    gram = residuals @ residuals.T
    without_own_term = (gram - np.diag(np.diag(gram))) @ left[:, :2] / singular_values[:2]

    projection, factors = fit_lsi(
        sparse.csr_matrix(counts), COUNTS, np.ones(n_peaks, bool), 2, LSIParams(noise_rank=10, lanczos_tolerance=1e-6)
    )
    actual, _ = projection.transform_chunk(counts, len(counts))
    np.testing.assert_allclose(np.abs(actual), np.abs((left * singular_values)[:, :2] * scale), atol=2e-3)
    np.testing.assert_allclose(np.abs(actual * factors), np.abs(without_own_term * scale), atol=2e-3)


def test_fit_lsi_component_of_depth_is_dropped():
    rng = np.random.default_rng(0)
    depths = rng.uniform(0.2, 3, (200, 1))
    counts = np.hstack([np.ones((200, 100)), rng.poisson(np.full(300, 0.3) * depths)]).astype(np.float32)

    def compute_max_correlation(params):
        projection, _ = fit_lsi(counts, COUNTS, np.ones(400, bool), 5, params)
        return np.abs(np.corrcoef(projection.transform_chunk(counts, 200)[0].T, np.log(depths.T))[-1, :-1]).max()

    assert compute_max_correlation(LSIParams(max_depth_correlation=1)) > 0.9
    assert compute_max_correlation(LSIParams()) < 0.3


@pytest.mark.parametrize("n_cells", [2, 3, 20])
def test_fit_lsi_few_cells_and_an_empty_one_have_finite_coordinates(n_cells):
    counts = np.vstack([make_peak_counts(n_cells, 600), np.zeros(600, np.float32)])
    projection, factors = fit_lsi(counts, COUNTS, np.ones(600, bool), 50)
    coordinates, has_data = projection.transform_chunk(counts, len(counts))
    assert np.isfinite(coordinates * factors).all()
    assert list(has_data) == [True] * n_cells + [False]


def test_fit_lsi_identical_cells_raise():
    with pytest.raises(InputError, match="No peak varies"):
        fit_lsi(np.ones((5, 200), np.float32), COUNTS, np.ones(200, bool), 2)


def test_compute_max_training_cells_deep_cells_bound_the_values():
    assert compute_max_training_cells(np.array([100, 300])) == 50_000
    assert compute_max_training_cells(np.array([5000, 15_000])) == 3000
