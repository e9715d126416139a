import numpy as np
import pytest

from sctopoprop._core.novelty.cluster_tree import build_cluster_tree
from sctopoprop._core.novelty.labeled_tree import LabeledTree
from sctopoprop._utils.arrays import compute_group_means, compute_squared_distances


@pytest.fixture
def make_labeled_tree(context):
    def make_tree(embedding, labels, batch_codes=None):
        """Return the tree of an embedding, with each cell predicted as the class of the nearest mean label."""
        means = compute_group_means(embedding.smoothed[labels.cell_indices], labels.class_indices, labels.n_classes)
        predicted_classes = compute_squared_distances(embedding.smoothed, means).argmin(axis=1)
        manual_counts = np.bincount(labels.class_indices[labels.is_manual], minlength=labels.n_classes)
        tree = build_cluster_tree(embedding, 0, context)
        return LabeledTree(tree, labels, manual_counts, predicted_classes, batch_codes, 0)

    return make_tree
