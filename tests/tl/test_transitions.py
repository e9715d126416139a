import logging

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from scipy.stats import spearmanr

import sctopoprop as stp

from .dense_reference import compute_stdd_transitions


@pytest.fixture
def adata():
    return stp.datasets.lineage(200)


def compute_transitions(adata, time):
    adata.obs["age"] = time
    stp.tl.transitions(adata, "age")
    return adata.obsp["stp_transitions"].toarray()


@pytest.mark.parametrize("beta", [-1.0, 0.0, 1.0, 3.0])
def test_transitions_equal_dense_formula(beta):
    adata = stp.datasets.lineage(400)
    stp.tl.transitions(adata, "time", beta=beta)
    actual = adata.obsp["stp_transitions"]
    assert isinstance(actual, sparse.csr_matrix)
    np.testing.assert_allclose(actual.toarray(), compute_stdd_transitions(adata, beta), atol=1e-12)


def test_transitions_time_unit_has_no_effect(adata, caplog):
    caplog.set_level(logging.INFO, "sctopoprop")
    stage = (adata.obs["time"] * 3).astype(int)
    expected = compute_transitions(adata, stage)
    ordered_stage = pd.Categorical.from_codes(stage, ["young", "adult", "old"], ordered=True)
    for time in (7 * stage + 100, pd.to_datetime(stage, unit="D"), ordered_stage):
        np.testing.assert_allclose(compute_transitions(adata, time), expected)
    assert "young < adult < old" in caplog.text


@pytest.mark.parametrize("missing_value", [np.nan, np.inf])
def test_transitions_missing_time_gives_uniform_rows(adata, missing_value):
    time = adata.obs["time"].where(np.arange(adata.n_obs) >= 10, missing_value)
    weight_ranges = [np.ptp(row[row > 0]) for row in compute_transitions(adata, time)]
    assert max(weight_ranges[:10]) < 1e-12
    assert weight_ranges[10] > 0.01


@pytest.mark.parametrize(
    ("time", "expected_message"),
    [(3.0, "'age'"), (["early", "late"] * 100, "(?=.*'age')(?=.*'early')")],
    ids=["constant", "unordered"],
)
def test_transitions_time_without_order_raises(adata, time, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        compute_transitions(adata, time)


def test_transitions_time_confounded_with_batch_logs_warning(adata, caplog):
    caplog.set_level(logging.WARNING, "sctopoprop")
    compute_transitions(adata, adata.obs["batch"].astype(int))
    assert "'batch'" in caplog.text
    assert "'age'" in caplog.text


def test_transitions_are_accepted_by_cellrank(adata):
    kernels = pytest.importorskip("cellrank.kernels", reason="CellRank is not installed")
    stp.tl.transitions(adata, "time", mask_obs=np.arange(adata.n_obs) > 3)
    kernel = kernels.PrecomputedKernel(adata, obsp_key="stp_transitions")
    assert abs(kernel.transition_matrix - adata.obsp["stp_transitions"]).max() < 1e-12


def test_transitions_root_pseudotime_agrees_with_scanpy_dpt():
    adata = stp.datasets.lineage(800)
    root_index = int(adata.obsm["X_pca"][:, 0].argmin())
    adata.uns["iroot"] = root_index
    sc.pp.neighbors(adata, n_neighbors=21, use="obsm.X_pca")
    sc.tl.diffmap(adata)
    sc.tl.dpt(adata)
    stp.tl.transitions(adata, root=adata.obs_names[root_index])
    assert spearmanr(adata.obs["stp_time"], adata.obs["dpt_pseudotime"]).statistic > 0.95
