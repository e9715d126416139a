"""Tests nodes of the cluster tree for genes that no labeled cluster explains."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.chunk_operations import select_chunk_columns
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.clusters import Microclusters
from sctopoprop._core.mapping.platform import fit_mixtures
from sctopoprop._core.mapping.profiles import select_deviant_genes
from sctopoprop._core.mapping.residuals import ResidualParams, compute_squared_residuals
from sctopoprop._utils.arrays import EPSILON, normalize_scores, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero, replace_values, sum_entries
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector


@dataclass(frozen=True)
class GeneTestParams:
    n_genes: Chosen[int] = 1000
    max_depth: Chosen[int] = 5000  # the counts of a deeper cell are scaled down to it
    prior_count: Chosen[float] = 30.0  # molecules of the pooled profile, in that of a leaf
    residuals: ResidualParams = ResidualParams(n_top_genes=3, deficit_weight=0)
    residual_floor: Chosen[float] = 0.1
    scale: Chosen[float] = 1.2


def count_leaf_molecules(
    leaves: Microclusters, sample_counts: CSRMatrix, params: GeneTestParams = GeneTestParams()
) -> FloatMatrix:
    """Return the molecules of the most deviant genes in two halves of each leaf: (2, n_leaves, n_genes)."""
    depths = sum_entries(sample_counts, sample_counts.data) + EPSILON
    # No cell outweighs a typical one, so that a deeply sequenced batch does not define a node.
    scales = np.minimum(min(np.median(depths), params.max_depth) / depths, 1)
    counts = replace_values(sample_counts, sample_counts.data * repeat_per_nonzero(sample_counts, scales))
    fractions = normalize_scores(leaves.compute_means(counts))
    fractions += EPSILON
    pooled_fractions = (leaves.sizes / leaves.sizes.sum()).astype(np.float32) @ fractions
    genes = select_deviant_genes(fractions, leaves.sizes, pooled_fractions, params.n_genes)
    halves, _ = leaves.count_molecules(select_chunk_columns(counts, genes, len(leaves.codes)))
    return halves


def compute_gene_factors(
    halves: FloatMatrix,
    is_labeled_leaf: BoolMask,
    context: ComputeContext,
    nodes: BoolMask,
    params: GeneTestParams = GeneTestParams(),
) -> FloatVector:
    """Return the root of each node's squared residual, divided by the mean squared residual of the labeled leaves.

    A node is fitted as a mixture of the labeled leaves, and each of those as a mixture of the others. Where they
    explain each other poorly, the classes are heterogeneous, and more likely to have a part without a label.
    """
    labeled_halves = halves[:, is_labeled_leaf]
    n_labeled = labeled_halves.shape[1]
    if n_labeled < 2:
        return np.ones(len(nodes))
    pooled_fractions = normalize_scores(halves.sum(axis=(0, 1))[None] + 1)
    components = normalize_scores(labeled_halves.sum(axis=0) + params.prior_count * pooled_fractions)
    tested_halves = np.concatenate([labeled_halves, nodes @ halves], axis=1)
    observed = tested_halves.sum(axis=0)
    is_allowed = 1 - np.eye(len(observed), n_labeled, dtype=np.float32)
    mixtures = normalize_scores(fit_mixtures(observed, components, is_allowed, context) * is_allowed)
    expected = mixtures @ components * sum_rows(observed)[:, None]
    residuals = compute_squared_residuals(tested_halves, expected, params.residuals) + params.residual_floor
    return params.scale * np.sqrt(residuals[n_labeled:]) / residuals[:n_labeled].mean()
