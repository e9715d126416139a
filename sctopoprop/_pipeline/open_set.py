"""Finds the cells that no labeled class explains: unknown populations, doublets and low-quality cells."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.novelty.artifacts import exempt_labeled_classes
from sctopoprop._core.novelty.cluster_tree import ClusterTree, build_cluster_tree
from sctopoprop._core.novelty.gene_test import compute_gene_factors
from sctopoprop._core.novelty.labeled_tree import LabeledTree
from sctopoprop._core.novelty.populations import detect_unknown_populations
from sctopoprop._core.novelty.scores import compute_novelty_scores
from sctopoprop._pipeline.count_features import get_count_features
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class OpenSetResult:
    """One row per cell."""

    novelty_scores: FloatVector
    population_ids: IndexArray  # -1: in no unknown population
    is_novel: BoolMask
    is_low_quality: BoolMask
    is_doublet: BoolMask


def detect_open_set_cells(
    features: FeatureCache, labels: TrainingLabels, predicted_classes: IndexArray, is_undescribed: BoolMask | None
) -> OpenSetResult:
    """Every method gets the same tests, on the undirected graph."""
    embedding = features.get_smoothed_embedding()
    novelty_scores = compute_novelty_scores(embedding, labels, predicted_classes, features.seed, features.context)
    population_ids = np.full(embedding.n_cells, -1)
    is_low_quality = np.zeros(embedding.n_cells, bool)
    is_doublet = np.zeros(embedding.n_cells, bool)
    if features.config.uncertainty.find_unknown:
        labeled = build_labeled_tree(features, labels, predicted_classes)
        gene_test = None
        if (counts := get_count_features(features, labeled.tree)) is not None:
            gene_test = partial(
                compute_gene_factors, counts.leaf_halves, labeled.label_counts.any(axis=1), features.context
            )
            is_low_quality = exempt_labeled_classes(counts.is_low_quality, labels, predicted_classes)
            is_doublet = exempt_labeled_classes(counts.is_doublet, labels, predicted_classes)
        population_ids = detect_unknown_populations(
            labeled, features.context, gene_test, is_low_quality | is_doublet, is_undescribed
        )
    return OpenSetResult(novelty_scores, population_ids, population_ids >= 0, is_low_quality, is_doublet)


def prepare_open_set_features(features: FeatureCache) -> None:
    """Compute and cache the label-independent inputs of `detect_open_set_cells`."""
    if features.config.uncertainty.find_unknown:
        get_count_features(features, _get_cluster_tree(features))


def _get_cluster_tree(features: FeatureCache) -> ClusterTree:
    embedding = features.get_smoothed_embedding()
    return features.get_or_compute(
        "cluster tree", lambda: build_cluster_tree(embedding, features.seed, features.context)
    )


def build_labeled_tree(
    features: FeatureCache, labels: TrainingLabels, predicted_classes: IndexArray, *, is_strict: bool = False
) -> LabeledTree:
    """With `is_strict`, manual labels count as weak ones in the test statistic."""
    tree = _get_cluster_tree(features)
    batch_codes = features.dataset.covariates.get_joint_batch_codes(features.subset.indices)
    manual_counts = labels[labels.is_manual & (not is_strict)].class_counts
    return LabeledTree(tree, labels, manual_counts, predicted_classes, batch_codes, features.seed)
