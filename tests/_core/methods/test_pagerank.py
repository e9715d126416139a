import numpy as np
import pytest

from sctopoprop._core.methods.pagerank import PageRankClassifier, PageRankParams


def test_pagerank_classifier_equals_linear_solve(make_blobs, context):
    blobs = make_blobs(separation=3)
    matrix = blobs.embedding.transition_matrix.astype(float)
    expected = np.linalg.solve(np.eye(300) - 0.85 * matrix.toarray(), 0.15 * blobs.labels.to_one_hot(300))
    fitted = PageRankClassifier(matrix, context, PageRankParams(max_iter=500)).fit(blobs.labels)
    np.testing.assert_allclose(fitted.decision_function(), expected, atol=1e-5)
    assert fitted.compute_attributions(40, 0).sum() == pytest.approx(fitted.scores[40, 0])
