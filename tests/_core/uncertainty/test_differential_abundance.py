import numpy as np
import pytest

from sctopoprop._core.uncertainty.differential_abundance import moderate_variances


def test_moderate_variances_equals_posterior_of_known_prior(rng):
    true_variances = 2 * 6 / rng.chisquare(6, 20_000)
    variances = true_variances * rng.chisquare(4, 20_000) / 4
    actual, df = moderate_variances(variances, 4, np.ones(20_000, bool), 1e6)
    assert df == pytest.approx(10, abs=0.5)
    np.testing.assert_allclose(actual, (6 * 2 + 4 * variances) / 10, rtol=0.06)


def test_moderate_variances_equal_variances_have_at_most_pooled_degrees_of_freedom():
    _, df = moderate_variances(np.ones(3), 4, np.ones(3, bool), 1e6)
    assert df == 8
