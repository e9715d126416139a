import numpy as np
import pytest
from matplotlib.quiver import Quiver

import sctopoprop as stp


@pytest.mark.parametrize("beta", [1, 0, -1])
def test_flow_arrow_direction_has_sign_of_beta(beta):
    adata = stp.datasets.lineage(400)
    stp.tl.transitions(adata, "time", beta=beta)
    ax = stp.pl.flow(adata, basis="pca", show=False)
    x_components = [collection.U for collection in ax.collections if isinstance(collection, Quiver)]
    assert np.sign(np.sum(x_components)) == beta


def test_flow_without_transitions_raises(adata, expect_input_error):
    with expect_input_error("tl.transitions"):
        stp.pl.flow(adata)


def test_modes_without_spectral_modes_raises(adata, expect_input_error):
    with expect_input_error("tl.spectral_modes"):
        stp.pl.modes(adata)
