import numpy as np
import pytest

from sctopoprop._core.preprocessing.batch_mixing import compute_mixing_score


@pytest.mark.parametrize("sizes", [(300, 300), (5000, 60), (100,) * 12])
@pytest.mark.parametrize(("shift", "expected"), [(0, 1), (20, 0)])
def test_compute_mixing_score_is_one_if_mixed_and_zero_if_separate(rng, sizes, shift, expected):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    coordinates = rng.normal(size=(len(codes), 5)) + shift * codes[:, None]
    assert compute_mixing_score(coordinates, codes, 0) == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("sizes", [(0, 0), (100, 0), (100, 5)])
def test_compute_mixing_score_one_main_batch_is_nan(sizes):
    codes = np.repeat([0, 1], sizes)
    assert np.isnan(compute_mixing_score(np.zeros((len(codes), 2)), codes, 0))
