import numpy as np


def test_smooth_embedding_equals_dense_formula(make_blobs):
    blobs = make_blobs()
    centered = blobs.points - blobs.points.mean(axis=0)
    norms = np.linalg.norm(centered, axis=1, keepdims=True)
    scaled = centered / np.sqrt(norms * norms.mean())
    weights = blobs.graph.toarray() / blobs.graph.toarray().sum(axis=0)
    means = np.linalg.matrix_power(weights / weights.sum(axis=1, keepdims=True), 3) @ scaled
    np.testing.assert_allclose(blobs.embedding.scaled, scaled, atol=1e-5)
    np.testing.assert_allclose(blobs.embedding.smoothed, 0.25 * scaled + 0.75 * means, atol=1e-5)
    np.testing.assert_allclose(blobs.embedding.get_neighborhood_means(slice(None)), means, atol=1e-5)
