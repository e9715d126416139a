import numpy as np
import pytest

from sctopoprop._core.preprocessing.fusion import find_related_antibodies, fit_antibody_projection


def make_modalities(n_antibodies):
    """Return RNA coordinates, and antibodies that are noisy copies of them."""
    rng = np.random.default_rng(0)
    rna = rng.normal(size=(400, 10)).astype(np.float32)
    antibodies = np.sign(rna[:, np.arange(n_antibodies) % 10]) + rng.normal(0, 0.1, (400, n_antibodies))
    return rna, antibodies.astype(np.float32)


def test_find_related_antibodies_noise_and_constants_are_rejected():
    rna, antibodies = make_modalities(2)
    values = np.hstack([antibodies, np.random.default_rng(1).normal(size=(400, 20)), np.ones((400, 1))])
    assert list(np.flatnonzero(find_related_antibodies(values, rna))) == [0, 1]


def test_fit_antibody_projection_many_antibodies_get_variance_of_rna(context):
    rna, antibodies = make_modalities(60)
    coordinates = fit_antibody_projection(antibodies, rna, context).transform(antibodies, rna)
    assert coordinates.shape[1] == 30
    assert coordinates.var(axis=0).sum() == pytest.approx(rna.var(axis=0).sum(), rel=1e-3)


@pytest.mark.parametrize("is_missing", [[True, False, True], [True, True, True]])
def test_impute_joint_coordinates_equals_transform_of_missing_values(is_missing, context):
    rna, antibodies = make_modalities(3)
    projection = fit_antibody_projection(antibodies, rna, context)
    joint = np.hstack([rna, projection.transform(antibodies, rna)])
    expected = np.hstack([rna, projection.transform(np.where(is_missing, np.nan, antibodies), rna)])
    np.testing.assert_allclose(projection.impute_joint_coordinates(joint, np.array(is_missing)), expected, atol=1e-4)
