import numpy as np
from scipy import sparse

from sctopoprop._core.methods.auto.direction import apply_direction
from sctopoprop._core.methods.protocol import Direction


def test_apply_direction_informative_transitions_are_used(make_blobs):
    blobs = make_blobs(separation=1, n_labels=20)
    is_same_class = blobs.true_classes[:, None] == blobs.true_classes
    matrix = sparse.csr_matrix(is_same_class / is_same_class.sum(axis=1, keepdims=True))
    classifier = apply_direction(blobs.classifier, Direction(transition_matrix=matrix), blobs.labels)
    assert classifier.selected_params["transitions_share"] > 0


def test_apply_direction_constant_time_is_ignored(make_blobs):
    blobs = make_blobs(separation=3)
    assert apply_direction(blobs.classifier, Direction(time=np.zeros(300)), blobs.labels).selected_params == {"beta": 0}
