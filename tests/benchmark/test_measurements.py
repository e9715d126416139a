import numpy as np

from sctopoprop.benchmark._measurements import Measurement, aggregate_measurements


def test_aggregate_measurements_ignores_nan_in_means_and_margins():
    measurements = [
        Measurement("experiment", {"method": "a"}, {"score": value, "undefined": np.nan})
        for value in (0.2, 0.4, np.nan)
    ]
    expected = {"experiment": [{"method": "a", "score": 0.3, "score_margin": 0.196}]}
    assert aggregate_measurements(measurements) == expected
