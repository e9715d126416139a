"""The `time_key`, `root` and `transitions_key` options of `propagate` and `fit`."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import sctopoprop as stp


def test_propagate_cell_type_as_root_orders_types(select_labels):
    adata = stp.datasets.lineage(800)
    stp.tl.propagate(adata, select_labels(adata, 10, "cell_type"), root="trunk", method="stdd")
    median_times = adata.obs.groupby("cell_type", observed=True)["stp_time"].median()
    assert median_times["trunk"] < median_times["fate 2"] < median_times["rare"]


def test_propagate_random_time_selects_zero_beta(select_labels):
    adata = stp.datasets.lineage(200)
    adata.obs["noise"] = np.random.default_rng(0).random(adata.n_obs)
    labels = select_labels(adata, 8, "cell_type")
    stp.tl.propagate(adata, labels, key_added="undirected")
    stp.tl.propagate(adata, labels, time_key="noise")
    assert adata.uns["stp"]["chosen"]["beta"] == 0
    np.testing.assert_array_equal(adata.obsm["stp_probs"], adata.obsm["undirected_probs"])


def test_fit_reversed_time_negates_selected_beta():
    """Two fates diverge over time, so a cell's later neighbors are the most informative."""
    n_cells = 1500
    rng = np.random.default_rng(0)
    time = rng.random(n_cells)
    fate_signs = rng.choice([-1, 1], n_cells)
    embedding = rng.normal(0, 0.1, (n_cells, 100))
    embedding[:, 0] += 0.5 * fate_signs * time
    obs = pd.DataFrame({"forward": time, "backward": -time, "fate": fate_signs + 2}, np.arange(n_cells).astype(str))
    adata = AnnData(obs=obs, obsm={"X_pca": embedding})
    forward_beta = stp.tl.fit(adata, obs["fate"][:200], time_key="forward").chosen["beta"]
    backward_beta = stp.tl.fit(adata, obs["fate"][:200], time_key="backward").chosen["beta"]
    assert forward_beta > 0
    assert backward_beta == -forward_beta


@pytest.mark.parametrize("is_informative", [True, False])
def test_propagate_transitions_key_is_used_only_if_informative(make_blobs_adata, select_labels, is_informative):
    adata = make_blobs_adata(separation=2)
    codes = adata.obs["truth"].cat.codes.to_numpy()
    if not is_informative:
        codes = np.random.default_rng(0).permutation(codes)
    adata.obsp["velocity"] = sparse.csr_matrix(codes[:, None] == codes, dtype=float)
    stp.tl.propagate(adata, select_labels(adata, 10), transitions_key="velocity")
    assert (adata.uns["stp"]["chosen"]["transitions_share"] > 0) == is_informative
