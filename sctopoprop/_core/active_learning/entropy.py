"""The query strategy of the STDD paper."""

import numpy as np

from sctopoprop._core.features import CellFeatures
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.baselines import compute_symmetric_scores
from sctopoprop._core.methods.stdd import ADJACENCY_GRAPH
from sctopoprop._utils.arrays import EPSILON, normalize_scores
from sctopoprop._utils.typing import IndexArray


def rank_by_entropy_and_isolation(features: CellFeatures, labels: TrainingLabels | None) -> IndexArray:
    """Order the cells by the sum of two z-scores: the k-th neighbor distance, and the symmetric baseline's entropy."""
    criteria = [features.get_neighbors(ADJACENCY_GRAPH).distances[:, -1].astype(float)]
    if labels is not None:
        scores = compute_symmetric_scores(features.get_graph(ADJACENCY_GRAPH), labels, features.context)
        probabilities = normalize_scores(scores).astype(float)
        criteria.append(-(probabilities * np.log(probabilities + EPSILON)).sum(axis=1))
    total = np.sum([(values - values.mean()) / (values.std() + EPSILON) for values in criteria], axis=0)
    return np.argsort(-total, kind="stable")
