import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import entropy, zscore

import sctopoprop as stp

from .dense_reference import (
    STDD_ALPHA,
    STDD_N_NEIGHBORS,
    compute_stdd_adjacency,
    encode_one_hot,
    normalize_symmetrically,
)


def test_suggest_30_of_100_000_cells_are_represented(make_blobs_adata):
    adata = make_blobs_adata((50_000, 30_000, 15_000, 4970, 30), n_dimensions=12)
    table = stp.tl.suggest(adata, 100)
    assert "E" in set(adata.obs["truth"][table.index])


def test_suggest_no_labels_covers_types_and_lists_markers(make_counts_adata):
    adata = make_counts_adata((200, 100, 30))
    table = stp.tl.suggest(adata, 6)
    class_indices = adata.obs["truth"].cat.codes[table.index]
    top_gene_indices = adata.var_names.get_indexer(table["genes"].str.split(", ").str[0])
    assert set(class_indices) == {0, 1, 2}
    assert table["stands_for"].sum() == adata.n_obs
    assert list(top_gene_indices // 20) == list(class_indices)
    assert not table.attrs["settled"]


def test_suggest_unlabeled_type_is_ranked_first(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    table = stp.tl.suggest(adata, 3, labels=select_labels(adata)[:10])
    assert adata.obs["truth"][table.index[0]] == "C"
    assert table["reason"].iloc[0] == "unknown population"


def test_suggest_all_types_labeled_reports_settled(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    assert stp.tl.suggest(adata, 3, labels=select_labels(adata)).attrs["settled"]


@pytest.mark.parametrize("sampler", ["auto", "stdd"])
def test_suggest_labeled_cells_are_excluded(make_blobs_adata, select_labels, sampler):
    adata = make_blobs_adata()
    labels = select_labels(adata, 90)
    table = stp.tl.suggest(adata, 1000, labels=labels, sampler=sampler)
    assert sorted(table.index) == sorted(adata.obs_names.difference(labels.index))
    assert stp.tl.suggest(adata, 5, labels="truth", sampler=sampler).empty


def test_suggest_stdd_sampler_equals_dense_formula(select_labels):
    adata = stp.datasets.lineage(400)
    labels = select_labels(adata, key="cell_type")
    operator = normalize_symmetrically(compute_stdd_adjacency(adata))
    one_hot = encode_one_hot(adata, labels)
    scores = one_hot
    for _ in range(30):
        scores = STDD_ALPHA * operator @ scores + (1 - STDD_ALPHA) * one_hot
    neighbor_distances = np.sort(cdist(adata.obsm["X_pca"], adata.obsm["X_pca"]))[:, STDD_N_NEIGHBORS]
    priorities = pd.Series(zscore(entropy(scores, axis=1)) + zscore(neighbor_distances), adata.obs_names)
    expected = priorities.drop(labels.index).nlargest(25)
    actual = stp.tl.suggest(adata, 25, labels=labels, sampler="stdd")
    assert list(actual.index) == list(expected.index)
