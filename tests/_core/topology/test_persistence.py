import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage

from sctopoprop._core.topology.persistence import PersistenceParams, compute_h0_deaths, compute_h1_diagram


@pytest.mark.parametrize("decimals", [5, 0], ids=["distinct", "ties"])
def test_compute_h0_deaths_equals_single_linkage(rng, context, decimals):
    points = rng.normal(size=(300, 3)).round(decimals)
    np.testing.assert_allclose(compute_h0_deaths(points, 0, context), linkage(points, "single")[:, 2], atol=1e-9)


def test_compute_h0_deaths_approximation_gives_upper_bounds(make_blobs_adata, context):
    points = make_blobs_adata(separation=50).obsm["X_pca"]
    excess = (
        compute_h0_deaths(points, 0, context, PersistenceParams(max_exact_points=40)) - linkage(points, "single")[:, 2]
    )
    assert excess.min() > -1e-5
    assert excess.max() < 5


def test_compute_h1_diagram_square_has_one_loop(context):
    pytest.importorskip("ripser", reason="ripser is not installed")
    corners = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    np.testing.assert_allclose(compute_h1_diagram(corners, 0, context), [[1, np.sqrt(2)]])
