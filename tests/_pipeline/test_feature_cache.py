import pytest

import sctopoprop as stp
from sctopoprop._pipeline import feature_cache


@pytest.mark.parametrize(
    ("method", "expected_searches"),
    [("auto", [(15, "cosine")]), ("pagerank", [(15, "cosine")]), ("stdd", [(20, "euclidean"), (15, "cosine")])],
)
def test_propagate_equal_graph_settings_share_one_search(
    make_counts_adata, select_labels, monkeypatch, method, expected_searches
):
    searches = []
    find_neighbors = feature_cache.find_neighbors

    def record_search(embedding, n_neighbors, metric, *arguments):
        searches.append((n_neighbors, metric))
        return find_neighbors(embedding, n_neighbors, metric, *arguments)

    monkeypatch.setattr(feature_cache, "find_neighbors", record_search)
    adata = make_counts_adata()
    stp.tl.propagate(adata, select_labels(adata), method=method)
    assert searches == expected_searches
