import numpy as np
import pytest

from sctopoprop._core.novelty.gene_test import GeneTestParams, compute_gene_factors

DEPTH = 1e6


@pytest.mark.parametrize("fold_change", [1, 20])
def test_compute_gene_factors_equals_log_fold_change_of_unexplained_genes(fold_change, context):
    params = GeneTestParams()
    fractions = np.tile(np.r_[np.full(3, 1e-4), np.full(97, (1 - 3e-4) / 97)], (4, 1))
    fractions[3, :3] *= fold_change
    halves = np.stack([fractions * DEPTH / 2] * 2).astype(np.float32)
    (actual,) = compute_gene_factors(halves, np.arange(4) < 3, context, np.arange(4)[None] == 3)
    pseudo_fraction = params.residuals.pseudo_fraction
    log_ratio = np.log((1e-4 * fold_change + pseudo_fraction) / (1e-4 + pseudo_fraction))
    expected = params.scale * np.sqrt(log_ratio**2 + params.residual_floor) / params.residual_floor
    assert actual == pytest.approx(expected, rel=0.01)


def test_compute_gene_factors_mixture_of_labeled_leaves_is_explained(rng, context):
    first, second, other = rng.dirichlet(np.ones(100), 3)
    halves = np.stack([np.array([first, first, second, second, (first + second) / 2, other]) * DEPTH] * 2)
    mixed, novel = compute_gene_factors(halves.astype(np.float32), np.arange(6) < 4, context, np.eye(6, dtype=bool)[4:])
    assert novel > 5 * mixed


def test_compute_gene_factors_one_labeled_leaf_is_neutral(context):
    halves = np.ones((2, 3, 10), np.float32)
    assert compute_gene_factors(halves, np.arange(3) < 1, context, np.eye(3, dtype=bool)[1:]).tolist() == [1, 1]
