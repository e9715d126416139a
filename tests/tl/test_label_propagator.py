import numpy as np

import sctopoprop as stp

from .dense_reference import PAGERANK_ALPHA, compute_pagerank_transitions, encode_one_hot


def test_fit_predict_converges_to_dense_solution(select_labels):
    adata = stp.datasets.lineage(400)
    labels = select_labels(adata, key="cell_type")
    one_hot = encode_one_hot(adata, labels)
    seed_indices = adata.obs_names.get_indexer(labels.index)
    system = np.eye(adata.n_obs) - PAGERANK_ALPHA * compute_pagerank_transitions(adata)
    expected = np.linalg.solve(system, one_hot).argmax(axis=1)
    propagator = stp.LabelPropagator(max_iter=500)
    np.testing.assert_array_equal(propagator.fit_predict(adata, seed_indices, one_hot[seed_indices]), expected)
    np.testing.assert_array_equal(propagator.fit_predict(adata, seed_indices, labels), labels.cat.categories[expected])


def test_fit_predict_component_without_labels_is_unassigned(make_blobs_adata):
    adata = make_blobs_adata(separation=30)
    assert set(stp.LabelPropagator().fit_predict(adata, [0, 150], np.eye(2))[250:]) == {-1}
    assert set(stp.LabelPropagator().fit_predict(adata, [0, 150], ["A", "B"])[250:]) == {None}
