from dataclasses import replace

import numpy as np
import pytest

from sctopoprop._core.labels import TrainingLabels


def test_compute_statistics_equals_formula_on_cells(make_blobs, make_labeled_tree):
    blobs = make_blobs(separation=5, n_classes=2)
    labeled = make_labeled_tree(blobs.embedding, blobs.labels)
    params = replace(labeled.params, max_isolation=np.inf)
    labeled = replace(labeled, params=params)
    nodes = labeled.find_candidates()
    node = nodes[(nodes @ labeled.tree.leaves.sizes).argmax()]
    codes = labeled.tree.leaves.codes
    is_member = node[codes]
    directions = labeled.tree.compute_directions(slice(None)).astype(float)
    classes = labeled.predicted_classes
    label_directions = [directions[blobs.labels.to_codes(300) == index] for index in range(2)]
    cell_variances = [
        ((directions[classes == index] - label_directions[index].mean(axis=0)) ** 2).sum(axis=1).mean()
        for index in range(2)
    ]
    shared_variance = directions[is_member].var(axis=0).sum() + min(cell_variances)
    separation = min(
        ((points - directions[is_member].mean(axis=0)) ** 2).sum(axis=1).min()
        / (shared_variance + points.var(axis=0, ddof=1).sum())
        for points in label_directions
    )
    inflows = blobs.embedding.transition_matrix.toarray()[is_member].sum(axis=0) * ~is_member
    leaf_fractions = np.array([np.mean(classes[codes == code] == 0) for code in codes])
    outflow = max(inflows @ leaf_fractions, inflows @ (1 - leaf_fractions))
    conductance = (outflow + params.prior_outflow) / is_member.sum()
    (actual,), _ = labeled.compute_statistics(node[None])
    assert actual == pytest.approx(8 * separation * np.sqrt(is_member.mean() / conductance), rel=1e-3)


@pytest.mark.parametrize(
    ("is_manual", "n_stray_labels", "expected"), [(True, 1, False), (False, 1, True), (False, 10, False)]
)
def test_find_candidates_tolerates_only_a_trace_of_weak_labels(
    make_blobs, make_labeled_tree, is_manual, n_stray_labels, expected
):
    blobs = make_blobs(separation=12, n_labels=50, n_classes=2)
    codes = blobs.labels.to_codes(300)
    codes[-n_stray_labels:] = 0
    labeled = make_labeled_tree(blobs.embedding, TrainingLabels.from_codes(codes, 2, is_manual))
    cell_masks = labeled.find_candidates()[:, labeled.tree.leaves.codes]
    assert (cell_masks == (blobs.true_classes == 2)).all(axis=1).any() == expected


@pytest.mark.parametrize(("n_outside", "expected"), [(0, 1), (25, 0.5 * 300 / 275), (50, 0)])
def test_compute_batch_coverage_equals_relative_label_density(make_blobs, make_labeled_tree, n_outside, expected):
    blobs = make_blobs(separation=12, n_classes=2)
    labeled = make_labeled_tree(blobs.embedding, blobs.labels)
    labeled = replace(labeled, batch_codes=(np.arange(300) >= 300 - n_outside).astype(int))
    node = np.isin(np.arange(len(labeled.tree.leaf_means)), labeled.tree.leaves.codes[250:])
    assert labeled.compute_batch_coverage(node[None]) == pytest.approx([expected])
