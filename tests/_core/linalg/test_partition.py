import numpy as np
import pytest

from sctopoprop._core.linalg.partition import LocalityParams, order_by_locality, partition_points


@pytest.mark.parametrize("n_distinct", [3000, 5, 1])
def test_partition_points_covers_all_points_in_groups_of_bounded_size(rng, context, n_distinct):
    points = rng.normal(size=(n_distinct, 8)).astype(np.float32)[np.arange(3000) % n_distinct]
    groups = partition_points(points, 50, 0, context)
    assert sorted(np.concatenate(groups)) == list(range(3000))
    assert 0 < min(map(len, groups)) <= max(map(len, groups)) <= 100


def test_order_by_locality_is_canonical_and_keeps_clusters_together(rng, context):
    codes = rng.integers(6, size=3000)
    points = (rng.normal(size=(3000, 8)) + 30 * np.eye(8)[codes + 1]).astype(np.float32)
    params = LocalityParams(min_points=0)
    order = order_by_locality(points, context, params)
    assert np.count_nonzero(np.diff(codes[order])) == 5
    permutation = rng.permutation(3000)
    np.testing.assert_array_equal(permutation[order_by_locality(points[permutation], context, params)], order)
