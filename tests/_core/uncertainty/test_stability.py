import numpy as np

from sctopoprop._core.uncertainty.stability import compute_stability


def test_compute_stability_separate_clusters_agree_only_with_true_class(make_blobs):
    blobs = make_blobs(separation=20)
    predicted_classes = np.r_[1, blobs.true_classes[1:]]
    actual = compute_stability(blobs.classifier, blobs.labels, predicted_classes, 3, 0)
    np.testing.assert_array_equal(actual, predicted_classes == blobs.true_classes)
