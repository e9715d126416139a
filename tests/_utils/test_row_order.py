import numpy as np
import pytest
from scipy import sparse

from sctopoprop._utils.row_order import argsort_rows, hash_nodes, hash_rows


@pytest.mark.parametrize("n_levels", [1, 3, 100, 10**6])
def test_argsort_rows_permuted_input_gives_same_rows(n_levels):
    rng = np.random.default_rng(n_levels)
    rows = np.column_stack([rng.integers(n_levels, size=300) / 7 - 0.2, rng.integers(5, size=(300, 2))])
    permuted = rng.permutation(rows)
    order = argsort_rows(rows)
    assert sorted(order) == list(range(300))
    assert (np.diff(rows[order, 0]) >= 0).all()
    np.testing.assert_array_equal(permuted[argsort_rows(permuted)], rows[order])


def test_argsort_rows_identical_rows_keep_order():
    assert argsort_rows(np.tile([[1.0, 2.0], [0.0, 2.0]], (50, 1))).tolist() == [*range(1, 100, 2), *range(0, 100, 2)]


@pytest.mark.parametrize("rate", [0.3, 30])
def test_hash_rows_distinct_counts_differ_in_either_format(rate):
    counts = np.unique(np.random.default_rng(0).poisson(rate, (2000, 20)), axis=0).astype(np.float32)
    hashes = hash_rows(counts)
    assert len(np.unique(hashes)) == len(counts)
    np.testing.assert_array_equal(hash_rows(sparse.csr_matrix(counts)), hashes)


def test_hash_rows_normalized_counts_keep_order():
    counts = np.random.default_rng(0).poisson(0.5, (500, 100)).astype(np.float32)
    normalized = np.log1p(100 * counts / counts.sum(axis=1, keepdims=True))
    np.testing.assert_array_equal(hash_rows(normalized).argsort(), hash_rows(counts).argsort())


@pytest.mark.parametrize("is_weighted", [True, False])
def test_hash_nodes_permuted_graph_gives_permuted_distinct_hashes(is_weighted):
    graph = sparse.random(300, 300, density=0.05, format="csr", rng=0)
    graph = graph if is_weighted else graph.sign()
    permutation = np.random.default_rng(0).permutation(300)
    hashes = hash_nodes(graph)
    assert len(np.unique(hashes)) == 300
    np.testing.assert_array_equal(hash_nodes(graph[permutation][:, permutation]), hashes[permutation])
