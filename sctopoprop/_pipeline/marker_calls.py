"""Calls the types of a marker table on small clusters of the cells."""

from dataclasses import dataclass
from functools import partial

from sctopoprop._core.mapping.clusters import ClusterParams, Microclusters, find_microclusters
from sctopoprop._core.markers.calling import TypeCalls, call_types
from sctopoprop._core.preprocessing.normalization import normalize_valid_chunk
from sctopoprop._domain.modality import Modality
from sctopoprop._domain.signatures import MatchedMarkers
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._utils.arrays import EPSILON, normalize_scores, sample_indices, to_dense
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, IndexArray, Matrix


@dataclass(frozen=True)
class MarkerClusterParams:
    sample_size: Chosen[int] = 20_000
    clusters: ClusterParams = ClusterParams(size=10, max_count=800, pooling_factor=1.5)


def get_marker_clusters(features: FeatureCache, params: MarkerClusterParams = MarkerClusterParams()) -> Microclusters:
    def find_clusters() -> Microclusters:
        embedding = features.get_smoothed_embedding()
        sample = sample_indices(embedding.n_cells, params.sample_size, features.seed)
        return find_microclusters(
            embedding.smoothed, embedding.transition_matrix, sample, features.seed, features.context, params.clusters
        )

    return features.get_or_compute("marker clusters", find_clusters)


def call_marker_types(features: FeatureCache, markers: MatchedMarkers) -> TypeCalls:
    """Each cluster is pooled with the adjacent ones, so that a few cells cannot cause a call."""
    clusters = get_marker_clusters(features)
    levels = normalize_scores(clusters.pooling * clusters.sizes) @ _average_genes(features, clusters, markers.columns)
    return call_types(levels, clusters.sizes, clusters.flows, markers.signatures)


def _average_genes(features: FeatureCache, clusters: Microclusters, columns: IndexArray) -> FloatMatrix:
    expression = features.dataset.get_expression()
    cells = features.subset.indices[clusters.sample_indices]
    read_columns = partial(normalize_valid_chunk, expression.normalization, expression.library_size_weights, columns)
    values = expression.matrix.load_rows(cells, features.context, read_columns)
    return scale_marker_levels(expression, clusters.compute_means(values), values)


def scale_marker_levels(expression: Modality, means: FloatMatrix, values: Matrix) -> FloatMatrix:
    """Only a transcriptome's log values have a known scale. Others are standardized, from their lowest cluster."""
    if expression.assay == "rna" and expression.normalization.is_non_negative:
        return means
    return (means - means.min(axis=0)) / (to_dense(values).std(axis=0) + EPSILON)
