import numpy as np
import pytest
from scipy import sparse

from sctopoprop._core.markers.ranking import GeneRanker, Moments


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_rank_markers_orders_upregulated_unmasked_genes(rng, convert):
    expression = rng.normal(5, size=(200, 4))
    expression[:50] += [1, -2, 3, 5]
    ranker = GeneRanker(Moments.from_values(convert(expression[50:])), [], np.arange(4) < 3)
    assert ranker.rank_markers(Moments.from_values(convert(expression[:50]))).tolist() == [2, 0]


def compare_first_cells(expression, n_populations):
    populations = list(map(Moments.from_values, np.split(expression, n_populations)))
    ranker = GeneRanker(Moments.from_values(expression), populations, np.ones(expression.shape[1], bool))
    group = expression[:30]
    return ranker.compare_with_neighbors(Moments.from_values(group), (group > 0).mean(axis=0))


def test_compare_with_neighbors_skips_own_type_and_distant_populations(rng):
    rates = np.full((5, 500), 0.05)  # two populations of the group's type, two related ones and a distant one
    rates[:4, :10] = 30
    rates[:2, 10:16] = 4
    rates[2:4, 20:26] = 4
    rates[4, 30:40] = 30
    local_genes, absent_genes = compare_first_cells(np.log1p(rng.poisson(rates.repeat(100, axis=0))), 5)
    assert sorted(local_genes) == list(range(10, 16))
    assert sorted(absent_genes) == list(range(20, 26))


def test_compare_with_neighbors_lower_but_expressed_gene_is_not_absent(rng):
    rates = np.ones((2, 100))
    rates[:, :2] = [[3, 0], [30, 30]]
    _, absent_genes = compare_first_cells(np.log1p(rng.poisson(rates.repeat(100, axis=0))), 2)
    assert absent_genes.tolist() == [1]


def test_compare_with_neighbors_homogeneous_cells_give_no_genes(rng):
    gene_lists = compare_first_cells(np.log1p(rng.poisson(1, (500, 1000))), 5)
    assert [len(genes) for genes in gene_lists] == [0, 0]
