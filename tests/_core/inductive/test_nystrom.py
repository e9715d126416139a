import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

from sctopoprop._core.inductive.nystrom import fit_nystrom_scorer


@pytest.mark.parametrize(("metric", "transform"), [("euclidean", np.asarray), ("cosine", normalize)])
def test_nystrom_scorer_equals_gaussian_knn_regression(rng, context, metric, transform):
    points, queries, scores = rng.normal(size=(3, 80, 5))
    bandwidth = np.median(np.sort(cdist(transform(points), transform(points)))[:, 1:11])
    estimator = KNeighborsRegressor(10, weights=lambda distances: np.exp(-((distances / bandwidth) ** 2)))
    expected = estimator.fit(transform(points), scores).predict(transform(queries))
    scorer = fit_nystrom_scorer(points, scores, metric, 10, context)
    weights = scorer.compute_weights(scorer.build_index(context).query(queries, context))
    np.testing.assert_allclose(scorer.decision_function(queries, weights, context), expected, atol=1e-5)
