import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import sctopoprop as stp

FATES = ["fate 2", "fate 1"]


@pytest.fixture
def adata():
    adata = stp.datasets.lineage(600)
    stp.tl.propagate(adata, adata.obs["cell_type"][:90])
    return adata


def solve_dense(transitions, state_mask):
    is_transient = ~state_mask.any(axis=1)
    rows = transitions[is_transient] / transitions[is_transient].sum(axis=1, keepdims=True)
    expected = state_mask.astype(float)
    expected[is_transient] = np.linalg.solve(np.eye(len(rows)) - rows[:, is_transient], rows @ state_mask)
    return expected


def make_branches(n_branches, n_dimensions, seed):
    """A trunk from time 0 to 0.3, and straight branches from there."""
    rng = np.random.default_rng(seed)
    time = rng.random(1500)
    branches = rng.integers(n_branches, size=1500)
    embedding = rng.normal(size=(1500, n_dimensions))
    embedding[:, 0] += 15 * np.minimum(time, 0.3)
    embedding[np.arange(1500), 1 + branches] += 12 * np.maximum(time - 0.3, 0)
    obs = pd.DataFrame({"time": time, "branch": [f"branch {branch}" for branch in branches]})
    return AnnData(obs=obs.rename(index=str), obsm={"X_pca": embedding})


@pytest.mark.parametrize("direction", [{"time_key": "time"}, {"root": "trunk"}, {"root": 3, "beta": 3}])
def test_compute_fate_probabilities_equals_dense_solve(adata, direction):
    stp.tl.compute_fate_probabilities(adata, terminal_states=FATES, **direction)
    state_mask = adata.obs["stp"].to_numpy()[:, None] == np.array(FATES)
    expected = solve_dense(adata.obsp["stp_transitions"].toarray(), state_mask)
    actual = stp.get.fate_probabilities(adata)
    assert list(actual.columns) == FATES
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert adata.obs["stp_terminal_state"].notna().tolist() == state_mask.any(axis=1).tolist()


def test_compute_fate_probabilities_equals_cellrank(adata):
    cellrank = pytest.importorskip("cellrank", reason="CellRank is not installed")
    stp.tl.compute_fate_probabilities(adata, time_key="time")
    adata.X = np.zeros(adata.shape)
    estimator = cellrank.estimators.GPCCA(cellrank.kernels.PrecomputedKernel(adata, obsp_key="stp_transitions"))
    estimator.set_terminal_states(adata.obs["stp_terminal_state"])
    estimator.compute_fate_probabilities(use_petsc=False, show_progress_bar=False)
    expected = estimator.fate_probabilities
    np.testing.assert_allclose(stp.get.fate_probabilities(adata)[expected.names], expected.X, atol=1e-4)


def test_compute_fate_probabilities_precomputed_weights_named_cells_and_mask_need_no_embedding(rng, tmp_path):
    weights = rng.random((40, 40))
    adata = AnnData(shape=(40, 0), obsp={"velocity": weights})
    mask = np.arange(40) < 30
    states = {"x/y": ["0", "1"], "z": "2"}
    stp.tl.compute_fate_probabilities(adata, terminal_states=states, transitions_key="velocity", mask_obs=mask)
    adata.write_h5ad(tmp_path / "data.h5ad")
    actual = stp.get.fate_probabilities(anndata.read_h5ad(tmp_path / "data.h5ad"))
    state_mask = np.r_[0, 0, 1, np.full(27, -1)][:, None] == np.arange(2)
    np.testing.assert_allclose(actual[mask], solve_dense(weights[:30, :30], state_mask), atol=1e-5)
    assert actual[~mask].isna().all(axis=None)
    assert list(adata.obsp) == ["velocity"]


@pytest.mark.parametrize(
    ("n_branches", "n_dimensions", "seed"), [(1, 2, 0), (1, 16, 1), (2, 3, 2), (3, 10, 3), (4, 16, 4)]
)
@pytest.mark.parametrize("direction", [{"time_key": "time"}, {"transitions_key": "stp_transitions"}])
def test_compute_fate_probabilities_finds_end_of_each_branch(n_branches, n_dimensions, seed, direction):
    adata = make_branches(n_branches, n_dimensions, seed)
    stp.tl.transitions(adata, "time")
    stp.tl.compute_fate_probabilities(adata, key="branch", **direction)
    fates = stp.get.fate_probabilities(adata)
    assert sorted(fates.columns) == sorted(adata.obs["branch"].unique())
    assert adata.obs["time"][adata.obs["stp_terminal_state"].notna()].min() > 0.5
    assert (fates.idxmax(axis=1) == adata.obs["branch"])[adata.obs["time"] > 0.6].mean() > 0.98


def test_compute_fate_probabilities_negative_beta_finds_origin():
    adata = make_branches(2, 5, 0)
    stp.tl.compute_fate_probabilities(adata, time_key="time", beta=-1)
    assert list(adata.uns["stp_fates"]["states"]) == ["state (1)"]
    assert adata.obs["time"][adata.obs["stp_terminal_state"].notna()].median() < 0.15


def test_compute_fate_probabilities_root_type_ignores_mislabelled_cell():
    adata = make_branches(2, 5, 0)
    adata.obs["type"] = adata.obs["branch"].where(adata.obs["time"] > 0.3, "stem")
    adata.obs.loc[adata.obs["time"].idxmax(), "type"] = "stem"
    stp.tl.compute_fate_probabilities(adata, root="stem", key="type")
    assert adata.obs.loc[adata.obs["stp_time"].idxmin(), "time"] < 0.3


def test_compute_fate_probabilities_disconnected_cells_are_nan_with_warning(make_blobs_adata):
    adata = make_blobs_adata(separation=50)
    adata.obs["time"] = np.arange(adata.n_obs)
    with pytest.warns(stp.DataWarning, match="150 cells have no path"):
        stp.tl.compute_fate_probabilities(adata, terminal_states="A", time_key="time", key="truth")
    np.testing.assert_array_equal(adata.obsm["stp_fate_probs"][:, 0], np.where(adata.obs["truth"] == "A", 1, np.nan))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"time_key": None}, "require a direction"),
        ({"terminal_states": ["fate 3"]}, "labels lack: 'fate 3'"),
        ({"terminal_states": []}, "is empty"),
        ({"terminal_states": {"a": ["cell0"], "b": ["cell0"]}}, "several states: 'cell0'"),
        ({"terminal_states": {"a": ["other"]}}, "no cells: 'other'"),
        ({"terminal_states": {"a": ["cell0"]}, "mask_obs": np.arange(600) > 0}, "no selected cell: 'a'"),
        ({"time_key": None, "transitions_key": "uniform"}, "no direction"),
    ],
)
def test_compute_fate_probabilities_invalid_input_raises_and_writes_nothing(adata, options, expected_message):
    adata.obsp["uniform"] = adata.obsp["stp_connectivities"].sign()
    expected = repr(adata)
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.compute_fate_probabilities(adata, **{"time_key": "time"} | options)
    assert repr(adata) == expected
