import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from sctopoprop._backend.device_arrays import apply_softmax_to_columns, augment_points, augment_queries

VALUES = np.random.default_rng(0).normal(size=(7, 3))


@pytest.fixture(params=["numpy", "torch"])
def convert(request):
    return pytest.importorskip(request.param).asarray


def test_augment_points_product_with_queries_equals_squared_distances(convert):
    actual = augment_queries(convert(VALUES[:2])) @ augment_points(convert(VALUES[2:])).T
    np.testing.assert_allclose(actual.tolist(), cdist(VALUES[:2], VALUES[2:], "sqeuclidean"))


def test_apply_softmax_to_columns_large_logits_equals_scipy(convert):
    actual = apply_softmax_to_columns(convert(VALUES + 1000))
    np.testing.assert_allclose(actual.tolist(), softmax(VALUES, axis=0))
