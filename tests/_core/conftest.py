from types import SimpleNamespace

import numpy as np
import pytest

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.weights import compute_fuzzy_connectivities
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.auto.classifier import AutoClassifier
from sctopoprop._core.neighbors.search import find_neighbors
from sctopoprop._core.preprocessing.smoothing import smooth_embedding


@pytest.fixture
def context():
    with ComputeContext() as context:
        yield context


@pytest.fixture
def make_blobs(make_blobs_adata, context):
    def make_features(sizes=(150, 100, 50), separation=8, n_labels=8, n_classes=None):
        """Return Gaussian clusters with their features. The first `n_classes` have `n_labels` labels each."""
        adata = make_blobs_adata(sizes, separation)
        points = adata.obsm["X_pca"]
        true_classes = adata.obs["truth"].cat.codes.to_numpy(int)
        n_classes = n_classes or len(sizes)
        ranks = np.concatenate([np.arange(size) for size in sizes])
        codes = np.where((ranks < n_labels) & (true_classes < n_classes), true_classes, -1)
        graph = compute_fuzzy_connectivities(find_neighbors(points, 15, "euclidean", 0, context), context)
        embedding = smooth_embedding(points, graph, context)
        return SimpleNamespace(
            points=points,
            true_classes=true_classes,
            labels=TrainingLabels.from_codes(codes, n_classes),
            graph=graph,
            embedding=embedding,
            classifier=AutoClassifier(embedding, 0, context),
        )

    return make_features
