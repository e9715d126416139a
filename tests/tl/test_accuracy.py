"""Minimum accuracy on real cells."""

import anndata as ad
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import sctopoprop as stp

N_DRAWS = 8
N_LABELS_PER_TYPE = 5
MIN_MARGIN_OVER_BASELINES = 0.015


def draw_labels(truth, seed):
    return truth.groupby(truth, observed=True).sample(N_LABELS_PER_TYPE, random_state=seed)


# The measured mean accuracies are 0.752 from the embedding and 0.785 from genes.
@pytest.mark.parametrize(
    ("use_rep", "embedding_key", "min_accuracy"), [("X_pca", "X_pca", 0.74), ("X", "X_stp_pca", 0.775)]
)
def test_propagate_pbmc68k_exceeds_minimum_accuracy_and_baselines(use_rep, embedding_key, min_accuracy):
    adata = stp.datasets.pbmc68k()
    truth = adata.obs["bulk_labels"]
    baselines = {"knn": KNeighborsClassifier(3), "logistic": LogisticRegression()}
    accuracies = {name: [] for name in ("auto", *baselines)}
    for seed in range(N_DRAWS):
        labels = draw_labels(truth, seed)
        is_labeled = adata.obs_names.isin(labels.index)
        stp.tl.propagate(adata, labels, use_rep=use_rep)
        accuracies["auto"].append((adata.obs["stp_best"] == truth)[~is_labeled].mean())
        embedding = adata.obsm[embedding_key]
        for name, baseline in baselines.items():
            baseline.fit(embedding[is_labeled], truth[is_labeled])
            accuracies[name].append(baseline.score(embedding[~is_labeled], truth[~is_labeled]))
    assert np.mean(accuracies["auto"]) > min_accuracy
    for name in baselines:
        assert np.mean(accuracies["auto"]) > np.mean(accuracies[name]) + MIN_MARGIN_OVER_BASELINES


def test_propagate_pbmc3k_auto_exceeds_published_methods(shared_data_directory):
    adata = ad.read_h5ad(shared_data_directory / "data" / "pbmc3k.h5ad")
    truth = adata.obs["cell_type"]
    accuracies = {}
    for method in ("auto", "pagerank", "stdd"):
        stp.tl.propagate(adata, draw_labels(truth, seed=0), method=method, use_rep="X")
        accuracies[method] = (adata.obs["stp"] == truth).mean()
    assert accuracies["auto"] == max(accuracies.values())
    assert accuracies["auto"] > 0.9
