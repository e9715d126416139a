"""Stability of the predictions under resampling."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.protocol import Classifier
from sctopoprop._utils.arrays import rank_within_groups
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import replace_values
from sctopoprop._utils.typing import FloatVector, IndexArray


@dataclass(frozen=True)
class StabilityParams:
    label_fraction: Chosen[float] = 0.7  # of each class, in each run


def compute_stability(
    classifier: Classifier,
    labels: TrainingLabels,
    predicted_classes: IndexArray,
    n_runs: int,
    seed: int,
    params: StabilityParams = StabilityParams(),
) -> FloatVector:
    """Return the fraction of runs in which each cell keeps its class.

    Each run subsamples the labels, and reweights the edges by a Bayesian bootstrap.
    """
    rng = np.random.default_rng(seed)
    matrix = classifier.transition_matrix
    agreement_counts = np.zeros(len(predicted_classes), np.float32)
    for run in range(n_runs):
        class_caps = np.maximum(np.floor(params.label_fraction * labels.class_counts + rng.random()), 1)
        label_mask = rank_within_groups(labels.class_indices, seed + run) < class_caps[labels.class_indices]
        edge_weights = matrix.data * rng.standard_exponential(matrix.nnz, dtype=np.float32)
        perturbed = classifier.with_transition_matrix(compute_transition_matrix(replace_values(matrix, edge_weights)))
        agreement_counts += perturbed.fit(labels[label_mask]).decision_function().argmax(axis=1) == predicted_classes
    return agreement_counts / n_runs
