"""The sweeps reuse one graph per split. They must agree with the forecasts, which use `tl.fit` and `tl.predict`."""

import pytest

TOLERANCE = 2e-3


@pytest.fixture
def forecast_accuracies(summary):
    return {(record["split"], record["method"]): record["accuracy"] for record in summary["results"]["forecasts"]}


@pytest.mark.parametrize(("beta", "method"), [(0, "stdd, beta = 0"), (1, "stdd")])
def test_measure_sweeps_accuracy_matches_forecasts(summary, forecast_accuracies, beta, method):
    accuracies = {record["beta"]: record["accuracy"] for record in summary["results"]["betas"]}
    assert accuracies[beta] == pytest.approx(forecast_accuracies["mean", method], abs=TOLERANCE)


@pytest.mark.parametrize(("slider_index", "method"), [(0, "knn"), (-1, "stdd")])
def test_build_illustration_data_slider_ends_match_forecasts(summary, forecast_accuracies, slider_index, method):
    for split, split_data in summary["illustration"]["splits"].items():
        actual = split_data["stops"][slider_index]["accuracy"]
        assert actual == pytest.approx(forecast_accuracies[split, method], abs=TOLERANCE)
