"""`method="pagerank"` against the paper's formulas."""

import numpy as np
import pytest

import sctopoprop as stp

from .dense_reference import PAGERANK_ALPHA, compute_pagerank_transitions, encode_one_hot, normalize_rows

MAX_ITERATIONS = 50
CONVERGENCE_TOLERANCE = 1e-6


def test_propagate_pagerank_equals_dense_iteration(select_labels):
    adata = stp.datasets.lineage(400)
    labels = select_labels(adata, key="cell_type")
    transitions = compute_pagerank_transitions(adata)
    one_hot = encode_one_hot(adata, labels)
    scores = one_hot
    for _ in range(MAX_ITERATIONS):
        previous_scores = scores
        scores = PAGERANK_ALPHA * transitions @ scores + (1 - PAGERANK_ALPHA) * one_hot
        if np.abs(scores - previous_scores).max() < CONVERGENCE_TOLERANCE:
            break
    stp.tl.propagate(adata, labels, method="pagerank", calibrate=False, find_unknown=False)
    np.testing.assert_allclose(adata.obsp["stp_transitions"].toarray(), transitions, atol=1e-6)
    np.testing.assert_allclose(adata.obsm["stp_probs"], normalize_rows(scores), atol=1e-5)


@pytest.mark.parametrize("has_variable_genes", [False, True])
def test_propagate_pagerank_embedding_equals_published_recipe(make_counts_adata, select_labels, has_variable_genes):
    adata = make_counts_adata()
    log_values = np.log1p(1e4 * normalize_rows(adata.X.toarray().astype(float)))
    if has_variable_genes:
        adata.var["highly_variable"] = np.arange(adata.n_vars) < 120
        log_values = log_values[:, :120]
    left_vectors, singular_values, _ = np.linalg.svd(log_values - log_values.mean(axis=0), full_matrices=False)
    expected = (left_vectors * singular_values)[:, :50]
    stp.tl.propagate(adata, select_labels(adata), method="pagerank")
    np.testing.assert_allclose(np.abs(adata.obsm["X_stp_pca"]), np.abs(expected), atol=0.05)
