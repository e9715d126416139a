"""The formulas of the PageRank and STDD papers as dense matrices, with the papers' default parameters."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

PAGERANK_N_NEIGHBORS = 15
PAGERANK_ALPHA = 0.85
STDD_N_NEIGHBORS = 20
STDD_N_MODES = 80
STDD_ALPHA = 0.9
STDD_EPS = 0.6
STDD_TAU = 0.2


def normalize_rows(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def normalize_symmetrically(adjacency):
    degrees = adjacency.sum(axis=1)
    return adjacency / np.sqrt(np.outer(degrees, degrees))


def convert_to_probabilities(scores):
    """Clip negative scores and normalize. A row without a positive score becomes uniform."""
    has_scores = scores.max(axis=1, keepdims=True) > 0
    return normalize_rows(np.where(has_scores, scores.clip(0), 1))


def encode_one_hot(adata, labels):
    return pd.get_dummies(labels.reindex(adata.obs_names)).to_numpy(float)


def get_nearest_indicator(distances, n_neighbors):
    """Return 1 at the `n_neighbors` smallest distances of each row, and 0 elsewhere."""
    indicator = np.zeros(distances.shape)
    np.put_along_axis(indicator, distances.argsort(axis=1)[:, :n_neighbors], 1, axis=1)
    return indicator


def compute_knn_graph(embedding, n_neighbors, metric="euclidean"):
    distances = cdist(embedding, embedding, metric)
    np.fill_diagonal(distances, np.inf)
    return get_nearest_indicator(distances, n_neighbors)


def compute_pagerank_transitions(adata):
    embedding = adata.obsm["X_pca"]
    similarities = (1 - cdist(embedding, embedding, "cosine")).clip(0)
    return normalize_rows(compute_knn_graph(embedding, PAGERANK_N_NEIGHBORS, "cosine") * similarities)


def compute_stdd_adjacency(adata):
    graph = compute_knn_graph(adata.obsm["X_pca"], STDD_N_NEIGHBORS)
    return np.maximum(graph, graph.T)


def compute_stdd_transitions(adata, beta=1.0):
    time = adata.obs["time"].to_numpy()
    time = (time - time.min()) / np.ptp(time)
    time_bias = np.exp(beta * np.tanh((time - time[:, None]) / STDD_TAU))
    return normalize_rows(compute_stdd_adjacency(adata) * time_bias)


def compute_stdd_eigenpairs(adata):
    eigenvalues, eigenvectors = np.linalg.eigh(normalize_symmetrically(compute_stdd_adjacency(adata)))
    return eigenvalues[::-1][:STDD_N_MODES], eigenvectors[:, ::-1][:, :STDD_N_MODES]


def compute_truncated_transport(transitions, modes):
    return modes.T @ ((1 - STDD_EPS) * np.eye(len(transitions)) + STDD_EPS * transitions) @ modes


def compute_stdd_scores(adata, labels, beta=1.0):
    _, modes = compute_stdd_eigenpairs(adata)
    transport = compute_truncated_transport(compute_stdd_transitions(adata, beta), modes)
    source = (1 - STDD_ALPHA) * modes.T @ encode_one_hot(adata, labels)
    return modes @ np.linalg.solve(np.eye(STDD_N_MODES) - STDD_ALPHA * transport, source)
