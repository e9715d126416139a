"""Doublets and low-quality cells in `propagate`."""

from functools import partial

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sctopoprop as stp
from sctopoprop._core.novelty.cluster_tree import ClusterTreeParams, build_cluster_tree

N_GENES = 300
N_MARKERS = 30
DEPTH = 1500
N_SINGLETS = 600


@pytest.fixture
def make_adata():
    def append_cells(mixture, depth, n_cells):
        """Return 200 cells each of A, B and C, and then cells that mix those three with the weights `mixture`."""
        rng = np.random.default_rng(0)
        blocks = np.arange(N_GENES) // N_MARKERS
        profiles = np.where(blocks == np.arange(3)[:, None], 3, np.where(blocks < 3, 0.02, 1))
        weights = np.vstack([np.repeat(np.eye(3), 200, axis=0), np.tile(mixture, (n_cells, 1))])
        fractions = weights @ profiles
        depths = np.r_[np.full(N_SINGLETS, DEPTH), np.full(n_cells, depth)]
        counts = rng.multinomial(depths, fractions / fractions.sum(axis=1, keepdims=True))
        truth = pd.Categorical(np.repeat(list("ABCD"), [200, 200, 200, n_cells]))
        obs = pd.DataFrame({"truth": truth}, index=[f"cell{index}" for index in range(len(truth))])
        return ad.AnnData(sparse.csr_matrix(counts.astype(np.float32)), obs)

    return append_cells


@pytest.fixture
def doublet_adata(make_adata):
    return make_adata([1, 1, 0], 2 * DEPTH, 40)


@pytest.mark.parametrize("n_doublets", [3, 60])
def test_propagate_doublets_have_their_status_and_a_label(make_adata, select_labels, n_doublets):
    adata = make_adata([1, 1, 0], 2 * DEPTH, n_doublets)
    stp.tl.propagate(adata, select_labels(adata)[:15])
    assert list(adata.obs["stp_status"] == "doublet") == list(adata.obs["truth"] == "D")
    assert adata.obs["stp"].notna().all()


def test_propagate_intermediate_cells_of_singlet_depth_are_not_doublets(make_adata, select_labels):
    adata = make_adata([1, 1, 0], DEPTH, 60)
    stp.tl.propagate(adata, select_labels(adata)[:15])
    assert "doublet" not in set(adata.obs["stp_status"])


@pytest.mark.parametrize("depth", [5, 40])
def test_propagate_empty_droplets_are_unassigned_as_low_quality(make_adata, select_labels, depth):
    adata = make_adata([1, 1, 1], depth, 60)
    stp.tl.propagate(adata, select_labels(adata)[:15])
    assert (adata.obs["stp_status"][N_SINGLETS:] == "low quality").mean() > 0.9
    assert list(adata.obs["stp"][:N_SINGLETS]) == list(adata.obs["truth"][:N_SINGLETS])
    assert adata.obs["stp"][adata.obs["stp_status"] == "low quality"].isna().all()


@pytest.mark.parametrize(("mixture", "depth"), [([1, 1, 0], 2 * DEPTH), ([1, 1, 1], 40)])
def test_propagate_labeled_type_that_resembles_artifacts_is_not_flagged(make_adata, select_labels, mixture, depth):
    adata = make_adata(mixture, depth, 60)
    stp.tl.propagate(adata, select_labels(adata))
    assert not adata.obs["stp_status"][adata.obs["stp_best"] == "D"].isin(["doublet", "low quality"]).any()
    assert (adata.obs["stp"] == "D").sum() > 30


def test_propagate_labeled_doublet_is_given(doublet_adata, select_labels):
    stp.tl.propagate(doublet_adata, {**select_labels(doublet_adata)[:15], "cell639": "A"})
    assert list(doublet_adata.obs["stp_status"][-2:]) == ["doublet", "given"]


def test_propagate_find_unknown_false_flags_no_artifact(doublet_adata, select_labels):
    stp.tl.propagate(doublet_adata, select_labels(doublet_adata)[:15], find_unknown=False)
    assert "doublet" not in set(doublet_adata.obs["stp_status"])


def test_propagate_precomputed_embedding_tests_the_current_matrix(doublet_adata, select_labels):
    adata = doublet_adata
    labels = select_labels(adata)[:15]
    adata.obsm["X_pca"] = np.log1p(adata.X.toarray()[:, : 3 * N_MARKERS : 3])
    stp.tl.propagate(adata, labels)
    assert (adata.obs["stp_status"] == "doublet").sum() == 40
    adata.X = adata.X[np.r_[:N_SINGLETS, :40]]
    stp.tl.propagate(adata, labels)
    assert "doublet" not in set(adata.obs["stp_status"])


def test_propagate_precomputed_embedding_skips_matrix_on_disk(doublet_adata, select_labels, tmp_path):
    doublet_adata.obsm["X_pca"] = np.log1p(doublet_adata.X.toarray()[:, : 3 * N_MARKERS : 3])
    doublet_adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    stp.tl.propagate(backed, select_labels(doublet_adata)[:15])
    backed.file.close()
    assert "doublet" not in set(backed.obs["stp_status"])


def test_propagate_precomputed_embedding_tolerates_invalid_matrix(doublet_adata, select_labels, caplog):
    adata = doublet_adata[:N_SINGLETS].copy()
    adata.obsm["X_pca"] = np.log1p(adata.X.toarray()[:, : 3 * N_MARKERS : 3])
    adata.X.data[-1] = np.nan
    stp.tl.propagate(adata, select_labels(adata))
    assert list(adata.obs["stp"]) == list(adata.obs["truth"])
    assert "Skipping the tests in gene space" in caplog.text


def test_propagate_more_cells_than_the_sample_flags_all_doublets(doublet_adata, select_labels, monkeypatch):
    small_sample = partial(build_cluster_tree, params=ClusterTreeParams(sample_size=400))
    monkeypatch.setattr("sctopoprop._pipeline.open_set.build_cluster_tree", small_sample)
    stp.tl.propagate(doublet_adata, select_labels(doublet_adata)[:15])
    assert list(doublet_adata.obs["stp_status"] == "doublet") == list(doublet_adata.obs["truth"] == "D")
