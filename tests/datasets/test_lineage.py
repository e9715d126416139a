import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp


@pytest.fixture(scope="module")
def adata():
    return stp.datasets.lineage()


def test_lineage_defaults_have_documented_slots(adata):
    assert adata.shape == (3000, 0)
    assert adata.obsm["X_pca"].shape == (3000, 16)
    assert adata.obs.drop(columns="time").nunique().to_dict() == {
        "cell_type": 4,
        "donor": 8,
        "batch": 4,
        "condition": 5,
    }


def test_lineage_seed_or_generator_determines_data():
    expected = stp.datasets.lineage(100, rng=1)
    actual = stp.datasets.lineage(100, rng=np.random.default_rng(1))
    np.testing.assert_array_equal(actual.obsm["X_pca"], expected.obsm["X_pca"])
    pd.testing.assert_frame_equal(actual.obs, expected.obs)
    assert not np.array_equal(stp.datasets.lineage(100, rng=2).obsm["X_pca"], expected.obsm["X_pca"])


def test_lineage_fates_diverge_after_branch_time(adata):
    cells = adata.obs.assign(y=adata.obsm["X_pca"][:, 1]).groupby("cell_type")
    min_times = cells["time"].min()
    assert min_times["trunk"] < 0.01
    assert min_times[["fate 1", "fate 2", "rare"]].tolist() == pytest.approx([0.45, 0.45, 0.8], abs=0.01)
    mean_y = cells["y"].mean()
    assert mean_y["fate 1"] - mean_y["trunk"] == pytest.approx(2, abs=0.2)
    assert mean_y["fate 2"] < mean_y["trunk"] - 1


def test_lineage_only_conditions_shift_cells(adata):
    shifts = pd.Series(adata.obsm["X_pca"][:, 2:].mean(axis=1), index=adata.obs_names)
    np.testing.assert_allclose(shifts.groupby(adata.obs["condition"]).mean(), 0.3 * np.arange(5), atol=0.1)
    for group_key in ("donor", "batch"):
        np.testing.assert_allclose(shifts.groupby(adata.obs[group_key]).mean(), shifts.mean(), atol=0.1)


@pytest.mark.parametrize(("rare_share", "expected"), [(0, 0), (0.02, 0.02), (1, pytest.approx(0.11, abs=0.015))])
def test_lineage_rare_share_is_applied_up_to_maximum(rare_share, expected):
    cell_types = stp.datasets.lineage(rare_share=rare_share).obs["cell_type"]
    assert (cell_types == "rare").mean() == expected


@pytest.mark.parametrize(("name", "value"), [("n_cells", 0), ("rare_share", 1.5), ("rare_share", "0.1")])
def test_lineage_invalid_argument_raises(name, value):
    with pytest.raises(stp.InputError, match=name):
        stp.datasets.lineage(**{name: value})
