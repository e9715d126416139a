import numpy as np
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sctopoprop._core.linalg.lda import LDAParams, fit_lda, fit_sibling_lda

CLASS_INDICES = np.arange(300) % 3


def make_samples(rng):
    return (rng.normal(size=(300, 5)) + np.eye(5)[CLASS_INDICES]) @ (np.eye(5) + 0.5)


def test_fit_lda_equals_scikit_learn(rng):
    samples = make_samples(rng)
    estimator = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=LDAParams().shrinkage).fit(samples, CLASS_INDICES)
    logits = fit_lda(samples, CLASS_INDICES, 3).classifier.decision_function(samples)
    np.testing.assert_allclose(softmax(logits, axis=1), estimator.predict_proba(samples), atol=1e-4)


def test_fit_lda_without_shrinkage_whitens_residuals(rng):
    samples = make_samples(rng)
    model = fit_lda(samples, CLASS_INDICES, 3, LDAParams(shrinkage=0))
    residuals = (samples - model.class_means[CLASS_INDICES]) @ model.whitening
    np.testing.assert_allclose(np.cov(residuals.T, bias=True), np.eye(5), atol=1e-4)


def test_scale_discriminant_axes_two_classes_scales_one_axis(rng):
    model = fit_lda(make_samples(rng), CLASS_INDICES.clip(max=1), 2)
    gain = np.linalg.solve(model.whitening, model.scale_discriminant_axes(2))
    np.testing.assert_allclose(np.linalg.eigvalsh(gain), [1, 1, 1, 1, 3], atol=1e-4)


def test_fit_sibling_lda_without_prior_equals_lda_of_each_group(rng):
    class_indices = np.arange(400) % 4
    sibling_codes = np.array([0, 1, 0, 1])
    noise_scales = np.array([[3, 1, 1], [1, 1, 3]])[sibling_codes[class_indices]]
    samples = (rng.normal(size=(400, 3)) * noise_scales + rng.normal(size=(4, 3))[class_indices]).astype(np.float32)
    model = fit_sibling_lda(samples, class_indices, sibling_codes, LDAParams(pooled_covariance_weight=0))
    for code in range(2):
        rows = sibling_codes[class_indices] == code
        expected = fit_lda(samples[rows], class_indices[rows] // 2, 2).classifier.decision_function(samples)
        np.testing.assert_allclose(model.decision_function(samples)[:, sibling_codes == code], expected, atol=1e-4)
