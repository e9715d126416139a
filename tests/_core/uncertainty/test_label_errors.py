from dataclasses import replace

import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.stacking import stack_experts
from sctopoprop._core.uncertainty.label_errors import LabelErrorScores, drop_suspect_labels, score_label_errors


def test_score_label_errors_flags_only_wrong_label(make_blobs, context):
    blobs = make_blobs()
    labels = replace(blobs.labels, class_indices=np.r_[2, blobs.labels.class_indices[1:]])
    _, out_of_fold = stack_experts(blobs.classifier, labels)
    errors = score_label_errors(blobs.embedding, labels, out_of_fold, 0, context)
    assert errors.suspect_cell_indices.tolist() == [0]
    assert errors.alternative_classes.tolist() == [0] + [-1] * 23


def test_drop_suspect_labels_keeps_those_of_inconsistent_class():
    labels = TrainingLabels.from_codes(np.repeat([0, 1], 4), 2)
    errors = LabelErrorScores(np.arange(8), np.array([1.0, 0, 0, 0, 1, 1, 0, 0]), np.full(8, -1))
    assert drop_suspect_labels(labels, errors).cell_indices.tolist() == list(range(1, 8))
