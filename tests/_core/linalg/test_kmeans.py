import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from sctopoprop._core.linalg.kmeans import KMeansParams, find_nearest_centroids, fit_kmeans


def test_fit_kmeans_equals_scikit_learn_lloyd(rng, context):
    samples = rng.normal(size=(500, 4))
    initial_centroids = fit_kmeans(samples, 6, 0, context, KMeansParams(n_iterations=0))
    estimator = KMeans(6, init=initial_centroids, n_init=1, max_iter=KMeansParams().n_iterations, tol=0).fit(samples)
    np.testing.assert_allclose(fit_kmeans(samples, 6, 0, context), estimator.cluster_centers_, atol=1e-5)


def test_fit_kmeans_duplicates_drops_empty_clusters(context):
    np.testing.assert_allclose(fit_kmeans(np.ones((20, 2)), 5, 0, context), [[1, 1]], atol=1e-5)


def test_find_nearest_centroids_several_blocks_equals_brute_force(rng, context):
    samples = rng.normal(size=(2000, 4))
    centroids = rng.normal(size=(600, 4))
    np.testing.assert_array_equal(
        find_nearest_centroids(samples, centroids, context), cdist(samples, centroids).argmin(1)
    )
