import numpy as np
import pytest

from sctopoprop._core.novelty.cluster_tree import ClusterTreeParams, build_cluster_tree


@pytest.mark.parametrize("sample_size", [150, 10_000])
def test_build_cluster_tree_each_blob_is_a_node(make_blobs, context, sample_size):
    blobs = make_blobs(separation=12)
    tree = build_cluster_tree(blobs.embedding, 0, context, ClusterTreeParams(sample_size=sample_size))
    cell_masks = tree.node_masks[:, tree.leaves.codes]
    assert cell_masks[-1].all()
    for class_index in range(3):
        assert (cell_masks == (blobs.true_classes == class_index)).all(axis=1).any()


def test_cut_at_number_of_blobs_recovers_them(make_blobs, context):
    blobs = make_blobs(separation=12)
    tree = build_cluster_tree(blobs.embedding, 0, context)
    groups = tree.cut_into_groups(3)[tree.leaves.codes]
    assert len(set(groups)) == len(set(zip(groups, blobs.true_classes, strict=True))) == 3
    assert len(set(tree.cut_into_groups(1000))) == len(tree.leaf_means)


def test_average_leaves_equals_mean_of_cells(make_blobs, context):
    tree = build_cluster_tree(make_blobs().embedding, 0, context)
    directions = tree.compute_directions(slice(None))
    expected = [directions[mask[tree.leaves.codes]].mean(axis=0) for mask in tree.node_masks]
    np.testing.assert_allclose(tree.average_leaves(tree.node_masks, tree.leaf_means), expected, atol=1e-5)
