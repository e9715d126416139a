"""Whether the clusters of a query differ from each other as their predicted classes do in the reference."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._utils.arrays import EPSILON, compute_squared_norms, normalize_scores, sum_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector


@dataclass(frozen=True)
class StructureParams:
    n_genes: Chosen[int] = 100  # that vary most between the clusters
    max_gene_fraction: Chosen[float] = 0.2  # for a small panel
    pseudo_fraction: Chosen[float] = 0.5  # relative to the mean fraction of a gene
    # The correction weight rises linearly from 0 at `min_span` to 1 at `full_span`.
    min_span: Chosen[float] = 0.1
    full_span: Chosen[float] = 0.25


def correlate_structure(
    observed: FloatMatrix,
    predicted_fractions: FloatMatrix,
    cluster_weights: FloatVector,
    params: StructureParams = StructureParams(),
) -> float:
    """Correlate the log profiles of the clusters with the predicted ones. Centering cancels the platform factors."""
    pseudo_fraction = params.pseudo_fraction / observed.shape[1] + 1 / np.median(sum_rows(observed) + 1)
    actual, predicted = (
        _center_rows(np.log(fractions + pseudo_fraction), cluster_weights)
        for fractions in (normalize_scores(observed), predicted_fractions)
    )
    n_genes = max(1, min(params.n_genes, int(params.max_gene_fraction * observed.shape[1])))
    genes = np.argsort(-(cluster_weights @ actual**2), kind="stable")[:n_genes]
    actual = actual[:, genes]
    predicted = predicted[:, genes]
    variances = [cluster_weights @ compute_squared_norms(values) for values in (actual, predicted)]
    return float(cluster_weights @ sum_rows(actual * predicted) / np.sqrt(np.prod(variances) + EPSILON))


def compute_correction_weight(
    cluster_coordinates: FloatMatrix,
    cluster_probabilities: FloatMatrix,
    cluster_weights: FloatVector,
    class_centroids: FloatMatrix,
    class_priors: FloatVector,
    params: StructureParams = StructureParams(),
) -> float:
    """Return the weight of batch correction, from 0 to 1. A shift is identifiable only with several distinct types.

    The span is the covariance of the clusters with their predicted centroids, relative to the variance of all the
    centroids. It is near 0 for a sorted sample, which a correction would move onto other types.
    """
    predicted = _center_rows(cluster_probabilities @ class_centroids, cluster_weights)
    covariance = cluster_weights @ sum_rows(cluster_coordinates * predicted)
    span = covariance / (class_priors @ compute_squared_norms(_center_rows(class_centroids, class_priors)) + EPSILON)
    return float(np.clip((span - params.min_span) / (params.full_span - params.min_span), 0, 1))


def _center_rows(rows: FloatMatrix, weights: FloatVector) -> FloatMatrix:
    return rows - weights @ rows
