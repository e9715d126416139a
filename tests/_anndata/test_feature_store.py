import numpy as np
import pytest

import sctopoprop as stp


@pytest.fixture
def counts_adata(make_counts_adata, select_labels):
    adata = make_counts_adata()
    adata.obs["given"] = select_labels(adata)
    adata.obs["is_selected"] = adata.obs["truth"] != "C"
    adata.obs["coarse"] = np.where(adata.obs["is_selected"], "AB", "C")
    stp.tl.propagate(adata, "given")
    return adata


def assert_same_features(actual, expected):
    np.testing.assert_array_equal(actual.obsm["X_stp_pca"], expected.obsm["X_stp_pca"])
    for key in ("stp_connectivities", "stp_distances"):
        assert (actual.obsp[key] != expected.obsp[key]).nnz == 0


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(None, -10)])
@pytest.mark.parametrize("options", [{"mask_obs": "is_selected"}, {"within": "coarse"}])
def test_stage_features_call_on_subset_keeps_features_of_all_cells(counts_adata, rows, options):
    adata = counts_adata[rows].copy()
    labels = adata.obs["given"][adata.obs["is_selected"]]
    stp.tl.propagate(adata, labels, key_added="fine", **options)
    stp.tl.suggest(adata, 3, labels=labels, **options)
    assert_same_features(adata, counts_adata[rows])
    assert stp.tl.explain(adata, "cell30", key="fine").label == "A"


def test_report_writes_nothing_to_adata(counts_adata, tmp_path):
    del counts_adata.obsm["X_stp_pca"]
    counts_adata.obsp.clear()
    expected = repr(counts_adata)
    stp.pl.report(counts_adata, tmp_path / "report.html")
    assert repr(counts_adata) == expected


def test_report_after_gene_subsetting_lists_marker_genes(counts_adata, tmp_path):
    stp.tl.propagate(counts_adata, "given", mask_var=np.arange(counts_adata.n_vars) < 250)
    stp.pl.report(counts_adata[:, :200].copy(), tmp_path / "report.html")
    assert ", G4" in (tmp_path / "report.html").read_text(encoding="utf-8")
