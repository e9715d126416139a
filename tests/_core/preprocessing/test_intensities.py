import numpy as np
import pytest

from sctopoprop._core.preprocessing.intensities import are_raw_intensities, fit_intensity_projection


def make_raw_values(background, n_channels=8):
    rng = np.random.default_rng(0)
    signal = (rng.random((500, n_channels)) < 0.3) * rng.lognormal(0, 0.6, (500, n_channels)) * 50 * background
    return (signal + rng.normal(0, background, signal.shape)).astype(np.float32)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param(make_raw_values(100), True, id="flow"),
        pytest.param(np.maximum(make_raw_values(2), 0), True, id="mass cytometry"),
        pytest.param(np.abs(make_raw_values(0.2)).round(), True, id="antibody counts"),
        pytest.param(np.arcsinh(make_raw_values(100) / 150), False, id="arcsinh"),
        pytest.param((500 * np.arcsinh(make_raw_values(100) / 150) + 1000).round(), False, id="logicle channels"),
        pytest.param(make_raw_values(0.05), False, id="scaled"),
    ],
)
def test_are_raw_intensities_scale_is_recognized(values, expected):
    assert are_raw_intensities(values) == expected


@pytest.mark.parametrize("n_components", [3, 50])
def test_fit_intensity_projection_raw_values_equal_dense_recipe(n_components, context):
    values = make_raw_values(100)
    transformed = np.arcsinh(values / np.exp(np.log(np.abs(values)).mean(axis=0)))
    expected = (transformed - transformed.mean(axis=0)) / np.ptp(
        np.quantile(transformed, [0.001, 0.999], axis=0), axis=0
    )
    if n_components < values.shape[1]:
        left, singular_values, _ = np.linalg.svd(expected, full_matrices=False)
        expected = (left * singular_values)[:, :n_components]
    projection = fit_intensity_projection(values, np.ones(8, bool), n_components, context)
    np.testing.assert_allclose(np.abs(projection.transform_chunk(values, 500)[0]), np.abs(expected), atol=1e-3)
