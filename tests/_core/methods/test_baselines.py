import numpy as np
from scipy.sparse.csgraph import laplacian
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods import baselines


def test_compute_knn_scores_equals_scikit_learn(rng, context):
    points, queries = rng.normal(size=(2, 90, 4))
    codes = np.arange(90) % 3
    expected = KNeighborsClassifier(20).fit(points, codes).predict_proba(queries)
    np.testing.assert_allclose(
        baselines.compute_knn_scores(points, TrainingLabels.from_codes(codes, 3), queries, context) / 20, expected
    )


def test_compute_logistic_scores_unlabeled_class_gets_zero(rng, context):
    points, queries = rng.normal(size=(2, 90, 4))
    codes = np.arange(90) % 2 * 2
    estimator = LogisticRegression(alpha=baselines.PARAMS.logistic_l2_penalty).fit(normalize(points), codes)
    actual = baselines.compute_logistic_scores(points, TrainingLabels.from_codes(codes, 3), queries, context)
    np.testing.assert_allclose(actual, np.insert(estimator.predict_proba(normalize(queries)), 1, 0, axis=1), atol=1e-6)


def test_compute_symmetric_scores_equals_dense_iteration(make_blobs, context):
    blobs = make_blobs(separation=3)
    matrix = np.eye(300) - laplacian(blobs.graph.toarray(), normed=True)
    one_hot = blobs.labels.to_one_hot(300)
    expected = one_hot
    for _ in range(30):
        expected = 0.9 * matrix @ expected + 0.1 * one_hot
    np.testing.assert_allclose(
        baselines.compute_symmetric_scores(blobs.graph, blobs.labels, context), expected, atol=1e-5
    )


def test_compute_spreading_scores_separate_clusters_are_recovered(make_blobs):
    blobs = make_blobs()
    np.testing.assert_array_equal(
        baselines.compute_spreading_scores(blobs.graph, blobs.labels).argmax(axis=1), blobs.true_classes
    )
