from functools import partial

import numpy as np
import pytest

import sctopoprop as stp
from sctopoprop import benchmark
from sctopoprop._core.methods import stdd
from sctopoprop.benchmark import _stdd_simulation
from sctopoprop.benchmark._stdd_simulation import STDDSimulation


def test_draw_label_codes_follows_paper_protocol():
    simulation = STDDSimulation(3000, seed=0)
    for holdout_mask in simulation.get_holdout_masks().values():
        label_codes = simulation.draw_label_codes(holdout_mask)
        assert (label_codes[holdout_mask] == -1).all()
        assert (label_codes >= 0).sum() == round(0.03 * (~holdout_mask).sum())
        label_counts = np.bincount(label_codes[label_codes >= 0])
        training_codes = np.unique(simulation.true_codes[~holdout_mask])
        assert label_counts[training_codes].min() >= 2


@pytest.mark.parametrize(
    ("target", "attribute", "replacement", "expected_message"),
    [
        (STDDSimulation, "get_holdout_masks", lambda self: {"donor": self.times > 0.5}, "a donor occurs in both"),
        (stdd.STDDParams, "beta", 0.0, "non-normality"),
        (_stdd_simulation, "lineage", partial(stp.datasets.lineage, rare_share=0), "rare state"),
    ],
)
def test_check_validity_failure_raises_and_writes_nothing(
    monkeypatch, tmp_path, target, attribute, replacement, expected_message
):
    monkeypatch.setattr(target, attribute, replacement)
    with pytest.raises(benchmark.GateError, match=expected_message):
        benchmark.run(tmp_path / "out", size="tiny")
    assert not any(tmp_path.iterdir())
