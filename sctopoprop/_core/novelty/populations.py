"""Tests whether a node of the cluster tree that has no label is a new class."""

from collections.abc import Callable

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.novelty.labeled_tree import LabeledTree
from sctopoprop._core.novelty.params import PopulationParams
from sctopoprop._utils.arrays import compute_squared_distances
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray

# From the leaf masks of some nodes to a factor on the statistic of each.
type NodeTest = Callable[[BoolMask], FloatVector]


def detect_unknown_populations(
    labeled: LabeledTree,
    context: ComputeContext,
    gene_test: NodeTest | None = None,
    is_artifact: BoolMask | None = None,
    is_undescribed: BoolMask | None = None,
) -> IndexArray:
    """Return the population of each cell, numbered by descending size, or -1. Nodes of artifacts are skipped.

    The cells in `is_undescribed` are included without a test, unless their predicted class has manual labels.
    """
    tree = labeled.tree
    nodes = labeled.find_candidates()
    if is_artifact is not None:
        leaf_fractions = tree.leaves.compute_means(is_artifact[tree.leaves.sample_indices, None])[:, 0]
        nodes = nodes[tree.average_leaves(nodes, leaf_fractions) < labeled.params.max_artifact_fraction]
    is_member = _assign_cells(labeled, _select_nodes(labeled, nodes, gene_test), context)
    manual_labels = labeled.labels[labeled.labels.is_manual]
    if is_undescribed is not None:
        is_member |= is_undescribed & (manual_labels.class_counts == 0)[labeled.predicted_classes]
    is_member[manual_labels.cell_indices] = False
    # A node can span several classes, so each connected group of the cells is a population.
    return tree.leaves.group_cells(is_member)


def _select_nodes(labeled: LabeledTree, nodes: BoolMask, gene_test: NodeTest | None) -> BoolMask:
    """Return the disjoint nodes that pass the test, by descending statistic."""
    params = labeled.params
    if not len(nodes):
        return nodes
    statistics, nearest_classes = labeled.compute_statistics(nodes)
    statistics /= _estimate_background(nodes, statistics, params)
    max_factor = params.max_gene_factor
    if gene_test is not None and (is_tested := statistics * max_factor > params.min_statistic).any():
        # In a batch without labels, unexplained genes can be a batch effect.
        limits = max_factor ** labeled.compute_batch_coverage(nodes[is_tested])
        statistics[is_tested] *= np.clip(gene_test(nodes[is_tested]), 1 / max_factor, limits)
    selected: list[int] = []
    for index in np.argsort(-statistics, kind="stable")[: np.count_nonzero(statistics > params.min_statistic)]:
        if (nodes[selected] & nodes[index]).any():
            continue
        if labeled.compute_shift_score(nodes[index], nearest_classes[index]) < params.max_shift_score:
            selected.append(index)
    return nodes[selected]


def _estimate_background(nodes: BoolMask, statistics: FloatVector, params: PopulationParams) -> FloatVector:
    """Return a divisor that grows with the highest statistic in the other unlabeled subtrees.

    Where several subtrees score high, the classes tend to have distinct parts. The cap keeps several new classes
    from masking each other.
    """
    overlaps = nodes.astype(np.float32) @ nodes.T
    is_unrelated = overlaps @ overlaps == 0
    return np.clip((is_unrelated * statistics).max(axis=1), 1, params.max_background) ** params.background_exponent


def _assign_cells(labeled: LabeledTree, nodes: BoolMask, context: ComputeContext) -> BoolMask:
    """Mark the cells in or next to a node that are nearer to its mean than to any label.

    A node can be only the core of a class, and its leaves can include cells of another.
    """
    tree = labeled.tree
    if not len(nodes):
        return np.zeros(tree.embedding.n_cells, bool)
    is_adjacent = nodes | (nodes @ tree.leaves.flows > 0)
    is_member = is_adjacent.any(axis=0)[tree.leaves.codes]
    cells = np.flatnonzero(is_member)
    node_means = tree.average_leaves(nodes, tree.leaf_means)
    known_directions = labeled.get_known_directions(nodes)

    def test_block(rows: slice) -> BoolMask:
        directions = tree.compute_directions(cells[rows])
        limits = compute_squared_distances(directions, known_directions).min(axis=1)
        return compute_squared_distances(directions, node_means).min(axis=1) < limits

    is_member[cells] = context.map_row_blocks(test_block, len(cells))
    return is_member
