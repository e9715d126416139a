"""What changes above the sizes at which the exact algorithms run."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import sctopoprop as stp
from sctopoprop._core.methods.cross_validation import CrossValidationParams


def make_separated_types(n_cells, n_types, n_dimensions=50):
    rng = np.random.default_rng(0)
    codes = np.arange(n_cells) % n_types
    embedding = rng.normal(size=(n_types, n_dimensions))[codes] * 1.5 + rng.normal(size=(n_cells, n_dimensions))
    obs = pd.DataFrame({"truth": [f"type {code}" for code in codes]}, np.arange(n_cells).astype(str))
    adata = ad.AnnData(obs=obs, obsm={"X_pca": embedding.astype(np.float32)})
    return adata, adata.obs["truth"][: 5 * n_types]


def measure_recall(adata):
    embedding = adata.obsm["X_pca"]
    metric = adata.uns["stp_neighbors"]["params"]["metric"]
    expected = cdist(embedding[:300], embedding, metric).argsort(axis=1)[:, 1:16]
    actual = adata.obsp["stp_distances"][:300].indices.reshape(300, 15)
    return (actual[:, :, None] == expected[:, None]).any(axis=2).mean()


def test_neighbors_has_full_recall_and_later_calls_use_its_graph():
    adata, labels = make_separated_types(14_000, 2)
    stp.tl.propagate(adata, labels)
    bounded_recall = measure_recall(adata)
    stp.tl.neighbors(adata)
    assert bounded_recall < 0.9 < measure_recall(adata)
    with pytest.raises(stp.InputError, match="graph"):
        stp.tl.explain(adata, 100)

    fresh, _ = make_separated_types(14_000, 2)
    stp.tl.neighbors(fresh)
    for data in (adata, fresh):
        stp.tl.propagate(data, labels)
    assert measure_recall(adata) > 0.9
    np.testing.assert_array_equal(adata.obs["stp_novelty"], fresh.obs["stp_novelty"])


def test_propagate_more_types_than_support_points_allow_labels_and_explains_all():
    adata, labels = make_separated_types(3000, 210)
    stp.tl.propagate(adata, labels)
    assert (adata.obs["stp_best"] == adata.obs["truth"]).mean() > 0.99
    for cell in range(2990, 3000):
        assert stp.tl.explain(adata, cell).label == adata.obs["truth"].iloc[cell]


@pytest.mark.parametrize(("n_labels", "expected"), [(100, 5), (1333, 5), (1334, 4), (1500, 3), (2000, 2), (10**6, 2)])
def test_get_fold_count_is_least_that_keeps_sufficient_labels(n_labels, expected):
    assert CrossValidationParams(sufficient_label_count=1000).get_fold_count(n_labels) == expected
