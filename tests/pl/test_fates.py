import numpy as np
import pytest

import sctopoprop as stp


def test_fate_probabilities_points_are_time_and_probability_of_selected_state(lineage_adata, expect_input_error):
    adata = lineage_adata.copy()
    stp.tl.compute_fate_probabilities(adata, terminal_states=["_x", "γδ T"], time_key="time")
    with expect_input_error("`states` must be among '_x'"):
        stp.pl.fate_probabilities(adata, states="other")
    points = stp.pl.fate_probabilities(adata, states="γδ T", show=False).collections[0].get_offsets()
    expected = np.c_[adata.obs["time"], adata.obsm["stp_fate_probs"][:, 1]]
    np.testing.assert_allclose(points[points[:, 0].argsort()], expected[expected[:, 0].argsort()])


@pytest.mark.parametrize(
    ("direction", "expected_label"),
    [({"root": 0}, "Diffusion pseudotime"), ({"transitions_key": "stp_transitions"}, "Order along the transitions")],
)
def test_fate_probabilities_without_time_key_uses_order_of_direction(lineage_adata, direction, expected_label):
    adata = lineage_adata.copy()
    stp.tl.compute_fate_probabilities(adata, terminal_states="_x", **direction)
    assert stp.pl.fate_probabilities(adata, show=False).get_xlabel() == expected_label


def test_fate_probabilities_without_result_raises(adata, expect_input_error):
    with expect_input_error("tl.compute_fate_probabilities"):
        stp.pl.fate_probabilities(adata)
