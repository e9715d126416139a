"""The `groupby` option."""

import numpy as np
import pytest

import sctopoprop as stp

# Integer and string keys both match the cluster names.
CLUSTER_LABELS = {0: "A", "3": "B"}


@pytest.fixture
def adata(make_blobs_adata):
    """Clusters 0 and 1 are type A, 2 is half A and half B, 3 is B, and 4 is C. Six B cells are in cluster 0."""
    adata = make_blobs_adata((200, 200, 100), separation=10)
    adata.obs["leiden"] = np.repeat(["0", "1", "2", "3", "4"], [100, 50, 100, 150, 100])
    adata.obs.loc["cell300":"cell305", "leiden"] = "0"
    return adata


def test_propagate_cluster_labels_annotate_cells_and_report_mixed_clusters(adata, compute_accuracy):
    stp.tl.propagate(adata, CLUSTER_LABELS, groupby="leiden")
    assert compute_accuracy(adata[:400]) == 1
    assert adata.obs["stp"][400:].isna().all()
    assert list(adata.uns["stp"]["mixed_clusters"]) == ["2"]


def test_suggest_groupby_ranks_unknown_cluster_first(adata):
    table = stp.tl.suggest(adata, 9, labels=CLUSTER_LABELS, groupby="leiden")
    assert table.index[0] == "4"
    assert sorted(table.index) == ["1", "2", "4"]
