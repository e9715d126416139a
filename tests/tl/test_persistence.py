import numpy as np
import pytest
from anndata import AnnData
from scipy.cluster.hierarchy import linkage

import sctopoprop as stp


@pytest.mark.parametrize(("separation", "decimals"), [(1, 5), (50, 5), (1, 0)], ids=["connected", "separate", "ties"])
def test_persistence_h0_equals_single_linkage_and_ripser(make_blobs_adata, separation, decimals):
    ripser = pytest.importorskip("ripser", reason="ripser is not installed").ripser
    adata = make_blobs_adata(separation=separation, n_dimensions=4)
    embedding = adata.obsm["X_pca"].round(decimals)
    adata.obsm["X_pca"] = embedding
    stp.tl.persistence(adata)
    deaths = adata.uns["stp_persistence"]["h0"][:, 1]
    ripser_deaths = ripser(embedding.astype(float), maxdim=0)["dgms"][0][:, 1]
    assert adata.uns["stp_persistence"]["exact"]
    np.testing.assert_allclose(deaths[:-1], linkage(embedding, "single")[:, 2], atol=1e-5)
    np.testing.assert_allclose(deaths[deaths > 0], ripser_deaths, atol=1e-4)


def test_persistence_circle_has_one_persistent_loop():
    pytest.importorskip("ripser", reason="ripser is not installed")
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 1000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    adata = AnnData(obsm={"X_pca": circle + rng.normal(0, 0.05, circle.shape)})
    stp.tl.persistence(adata, loops=True)
    lifetimes = np.diff(adata.uns["stp_persistence"]["h1"])
    assert (lifetimes > 0.5).sum() == 1
    assert (lifetimes > adata.uns["stp_persistence"]["thresholds"]["h1"]).sum() == 1


def test_persistence_rare_type_is_small_prominent_basin(make_blobs_adata):
    adata = make_blobs_adata((1500, 1000, 25))
    stp.tl.persistence(adata)
    (basin,) = set(adata.obs["stp_basin"][-25:])
    basins = adata.uns["stp_persistence"]["basins"]
    assert basins.loc[basin, "n_cells"] == 25
    assert basins.loc[basin, "prominence"] > 0.5


def test_persistence_basins_have_their_types_and_marker_genes(make_counts_adata):
    adata = make_counts_adata()
    stp.tl.persistence(adata, key="truth")
    basins = adata.uns["stp_persistence"]["basins"].query("above_noise").sort_values("main_type")
    assert basins["types"].tolist() == ["A (100%)", "B (100%)", "C (100%)"]
    marker_types = [{int(gene[1:]) // 20 for gene in genes.split(", ")} for genes in basins["genes"]]
    assert marker_types == [{0}, {1}, {2}]


def test_persistence_gaussian_data_rarely_exceed_noise_thresholds(rng):
    pytest.importorskip("ripser", reason="ripser is not installed")
    n_exceeding = 0
    for _ in range(10):
        adata = AnnData(obsm={"X_pca": rng.normal(size=(100, 3)) @ rng.normal(size=(3, 3))})
        stp.tl.persistence(adata, loops=True, prominence=0)
        result = adata.uns["stp_persistence"]
        lengths = {
            "h0": result["h0"][:-1, 1],
            "h1": np.diff(result["h1"]),
            "basins": result["basins"]["prominence"][1:],
        }
        n_exceeding += sum((lengths[name] > threshold).any() for name, threshold in result["thresholds"].items())
    assert n_exceeding <= 4  # 1.5 are expected


def test_persistence_separate_clusters_exceed_h0_threshold_unless_not_simulated(make_blobs_adata):
    adata = make_blobs_adata(separation=30, n_dimensions=4)
    stp.tl.persistence(adata)
    result = adata.uns["stp_persistence"]
    assert (result["h0"][:, 1] > result["thresholds"]["h0"]).sum() == 3
    stp.tl.persistence(adata, n_simulations=0)
    assert "thresholds" not in adata.uns["stp_persistence"]
