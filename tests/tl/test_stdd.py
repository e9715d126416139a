"""`method="stdd"` against the paper's formulas."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import sctopoprop as stp

from .dense_reference import (
    STDD_N_NEIGHBORS,
    compute_knn_graph,
    compute_stdd_scores,
    compute_stdd_transitions,
    convert_to_probabilities,
    get_nearest_indicator,
    normalize_rows,
)


@pytest.fixture
def adata():
    return stp.datasets.lineage(400)


@pytest.fixture
def labels(adata, select_labels):
    return select_labels(adata, key="cell_type")


@pytest.mark.parametrize(("time_key", "beta"), [("time", 1.0), (None, 0.0)])
def test_propagate_stdd_equals_dense_solution(adata, labels, time_key, beta):
    expected = convert_to_probabilities(compute_stdd_scores(adata, labels, beta))
    stp.tl.propagate(adata, labels, method="stdd", time_key=time_key, calibrate=False, find_unknown=False)
    np.testing.assert_allclose(adata.obsm["stp_probs"], expected, atol=1e-5)


def test_propagate_stdd_transitions_key_replaces_computed_matrix(adata, labels):
    adata.obsp["velocity"] = sparse.csc_matrix(7 * compute_stdd_transitions(adata, beta=-2.0))
    expected = convert_to_probabilities(compute_stdd_scores(adata, labels, beta=-2.0))
    stp.tl.propagate(adata, labels, method="stdd", transitions_key="velocity", calibrate=False, find_unknown=False)
    np.testing.assert_allclose(adata.obsm["stp_probs"], expected, atol=1e-5)


def test_predict_stdd_equals_dense_nystrom_extension(adata, labels):
    query = stp.datasets.lineage(100, rng=1)
    embedding = adata.obsm["X_pca"]
    bandwidth = np.median(cdist(embedding, embedding)[compute_knn_graph(embedding, STDD_N_NEIGHBORS) > 0])
    distances = cdist(query.obsm["X_pca"], embedding)
    kernel = np.exp(-(distances**2) / bandwidth**2)
    weights = normalize_rows(get_nearest_indicator(distances, STDD_N_NEIGHBORS) * kernel)
    expected = convert_to_probabilities(weights @ compute_stdd_scores(adata, labels))
    stp.tl.predict(query, stp.tl.fit(adata, labels, method="stdd", time_key="time", calibrate=False))
    np.testing.assert_allclose(query.obsm["stp_probs"], expected, atol=1e-4)
