import numpy as np
import pytest

from sctopoprop._core.methods.protocol import TemperaturePrior
from sctopoprop._core.uncertainty.temperature import apply_temperature, fit_temperature


def test_fit_temperature_recovers_known_exponent(rng):
    probabilities = rng.dirichlet(np.full(3, 5), 5000)
    class_indices = (rng.random((5000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    assert fit_temperature(probabilities**2, class_indices) == pytest.approx(2, rel=0.1)


def test_fit_temperature_uninformative_scores_returns_prior():
    assert fit_temperature(np.ones((6, 2)), np.arange(6) % 2, prior=TemperaturePrior(1.7)) == pytest.approx(
        1.7, rel=0.01
    )


def test_apply_temperature_takes_root_of_probabilities():
    np.testing.assert_allclose(apply_temperature(np.array([[9.0, 1]]), 2), [[0.75, 0.25]], atol=1e-3)


def test_fit_temperature_outlier_likelihood_limits_effect_of_wrong_label():
    scores = np.tile(np.array([0.9999, 0.0001], np.float32), (100, 1))
    class_indices = (np.arange(100) == 0).astype(int)
    assert fit_temperature(scores, class_indices) > 1.5
    assert fit_temperature(scores, class_indices, prior=TemperaturePrior(outlier_likelihood=0.05)) <= 1
