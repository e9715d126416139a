import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy.spatial.distance import cdist

import sctopoprop as stp

N_NEIGHBORS = 15
N_SAMPLED_CELLS = 400


def compute_recall(adata, metric):
    embedding = adata.obsm["X_pca"]
    indices = np.arange(0, adata.n_obs, adata.n_obs // N_SAMPLED_CELLS)
    expected = cdist(embedding[indices], embedding, metric).argsort(axis=1)[:, 1 : N_NEIGHBORS + 1]
    actual = adata.obsp["stp_distances"][indices].indices.reshape(len(indices), N_NEIGHBORS)
    return np.mean([np.isin(*rows).mean() for rows in zip(expected, actual, strict=True)])


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "cityblock"])
def test_neighbors_small_data_is_exact(make_blobs_adata, metric):
    adata = make_blobs_adata((300, 200))
    stp.tl.neighbors(adata, metric=metric)
    assert compute_recall(adata, metric) == 1
    actual = adata.obsp["stp_distances"].tocoo()
    expected = cdist(adata.obsm["X_pca"], adata.obsm["X_pca"], metric)
    np.testing.assert_allclose(actual.data, expected[actual.row, actual.col], rtol=1e-5)


@pytest.mark.parametrize(("metric", "n_dimensions"), [("cosine", 50), ("euclidean", 50), ("euclidean", 3)])
def test_neighbors_large_data_has_high_recall(make_blobs_adata, metric, n_dimensions):
    adata = make_blobs_adata((15_000, 4000, 1000), n_dimensions=n_dimensions)
    stp.tl.neighbors(adata, metric=metric)
    assert compute_recall(adata, metric) >= 0.9


def test_neighbors_graph_is_accepted_by_scanpy(make_blobs_adata):
    adata = make_blobs_adata()
    stp.tl.neighbors(adata)
    # scanpy counts a cell as its own neighbor.
    assert adata.uns["stp_neighbors"]["params"]["n_neighbors"] == N_NEIGHBORS + 1
    sc.tl.leiden(adata, use="obsp.stp_connectivities", flavor="igraph", n_iterations=2, resolution=0.1)
    sc.tl.umap(adata, use="obsp.stp_connectivities", maxiter=20)
    n_types_per_cluster = (pd.crosstab(adata.obs["leiden"], adata.obs["truth"]) > 0).sum(axis=1)
    assert list(n_types_per_cluster) == [1, 1, 1]
    assert np.isfinite(adata.obsm["X_umap"]).all()


def test_neighbors_connectivities_equal_scanpy(make_blobs_adata):
    adata = make_blobs_adata()
    stp.tl.neighbors(adata, metric="euclidean")
    sc.pp.neighbors(adata, n_neighbors=N_NEIGHBORS + 1, use="obsm.X_pca")
    assert abs(adata.obsp["stp_connectivities"] - adata.obsp["connectivities"]).max() < 0.01
