import numpy as np
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from sctopoprop._core.linalg.kernel_ridge import fit_kernel_ridge, fit_sparse_kernel_ridge, fit_with_leave_one_out

LENGTH_SCALE = 3.0


def predict_with_scikit_learn(samples, targets, penalties, queries):
    estimator = KernelRidge(alpha=1, kernel="precomputed")
    estimator.fit(np.exp(-cdist(samples, samples) / LENGTH_SCALE), targets, sample_weight=1 / penalties)
    return estimator.predict(np.exp(-cdist(queries, samples) / LENGTH_SCALE))


def test_fit_kernel_ridge_equals_scikit_learn(rng):
    samples, queries, targets = rng.normal(size=(3, 40, 4))
    penalties = rng.uniform(0.01, 1, 40)
    actual = fit_kernel_ridge(samples, targets, LENGTH_SCALE, penalties).predict(queries)
    np.testing.assert_allclose(actual, predict_with_scikit_learn(samples, targets, penalties, queries), atol=1e-9)


def test_fit_with_leave_one_out_equals_explicit_refits(rng):
    samples, targets = rng.normal(size=(2, 15, 4))
    penalties = rng.uniform(0.01, 1, 15)
    expected = [
        predict_with_scikit_learn(samples[~mask], targets[~mask], penalties[~mask], samples[mask])
        for mask in np.eye(15, dtype=bool)
    ]
    _, actual = fit_with_leave_one_out(samples, targets, LENGTH_SCALE, penalties)
    np.testing.assert_allclose(actual, np.vstack(expected), atol=1e-9)


def test_fit_sparse_kernel_ridge_equals_gaussian_process_with_nystrom_kernel(rng, context):
    samples, queries = rng.normal(size=(2, 40, 3))
    targets = rng.normal(size=(40, 2))
    ridge = rng.uniform(0.05, 0.5, 40)
    support_mask = np.arange(40) % 4 == 0

    def compute_features(points):
        return np.exp(-cdist(points, samples[support_mask]) / 2)

    projection = np.linalg.solve(compute_features(samples[support_mask]), compute_features(samples).T)
    coefficients = np.linalg.solve(compute_features(samples) @ projection + np.diag(ridge), targets)
    model = fit_sparse_kernel_ridge(samples, targets, support_mask, 2, ridge, context)
    expected = compute_features(queries) @ projection @ coefficients
    np.testing.assert_allclose(model.predict(queries), expected, atol=1e-4)


def test_fit_sparse_kernel_ridge_duplicate_support_points_are_fitted(context):
    samples = np.repeat(np.eye(2, dtype=np.float32), 20, axis=0)
    model = fit_sparse_kernel_ridge(samples, samples, np.arange(40) % 2 == 0, 2, np.full(40, 0.01), context)
    np.testing.assert_allclose(model.predict(samples), samples, atol=0.01)
