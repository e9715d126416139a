"""The embedding, the graph and the clusters of a query, computed without the reference."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.sparse_operator import SparseOperator
from sctopoprop._core.features import CONNECTIVITY_GRAPH
from sctopoprop._core.mapping.clusters import Microclusters, find_microclusters
from sctopoprop._core.neighbors.search import BOUNDED_SEARCH, MAPPING_SEARCH, SearchParams, find_neighbors, infer_metric
from sctopoprop._core.preprocessing.batch_correction import correct_batches
from sctopoprop._core.preprocessing.cell_transforms import LogNormalization
from sctopoprop._core.preprocessing.normalization import NormalizationState
from sctopoprop._core.preprocessing.pca import PCAProjection, fit_pca
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding, smooth_embedding
from sctopoprop._domain.shared_genes import SharedGenes
from sctopoprop._pipeline.query import Query
from sctopoprop._utils.arrays import make_slices, sample_indices
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix, IndexArray, Matrix

BLOCK_COLUMNS = 32  # bounds the temporary arrays


@dataclass(frozen=True)
class QueryGraphParams:
    sample_size: Chosen[int] = 10_000  # the cells used for fitting; only their counts are held in memory
    pca_sample_size: Chosen[int] = 5000
    search: SearchParams = MAPPING_SEARCH
    diffusion_alpha: Chosen[float] = 0.5
    diffusion_steps: Chosen[int] = 2
    shift_exponent: Chosen[float] = 0.5


@dataclass(frozen=True, eq=False)
class QueryGraph:
    """Without metacells there are no counts and no projection, and the coordinates are those in the model's space."""

    sample_counts: CSRMatrix | None
    projection: PCAProjection | None
    coordinates: FloatMatrix
    scaled_coordinates: FloatMatrix
    transitions: SparseOperator
    clusters: Microclusters
    params: QueryGraphParams

    @property
    def sample(self) -> IndexArray:
        return self.clusters.sample_indices

    def smooth_values(self, values: FloatMatrix, shift_weight: float = 1.0, *, in_place: bool = False) -> FloatMatrix:
        """Diffuse over the graph. It erodes the borders of rare classes, so its strength scales with `shift_weight`."""
        alpha = self.params.diffusion_alpha * shift_weight**self.params.shift_exponent
        if values.ndim == 1:
            return self.transitions.diffuse(values, alpha, self.params.diffusion_steps)
        smoothed = values if in_place else np.empty(values.shape, np.float32)
        for columns in make_slices(values.shape[1], BLOCK_COLUMNS):
            smoothed[:, columns] = self.transitions.diffuse(values[:, columns], alpha, self.params.diffusion_steps)
        return smoothed


def build_query_graph(
    query: Query,
    batch_codes: list[IndexArray],
    seed: int,
    context: ComputeContext,
    params: QueryGraphParams = QueryGraphParams(),
) -> QueryGraph:
    """The query's own principal components also separate the types that the reference lacks."""
    subset = query.embedding.subset
    sample = sample_indices(len(subset), params.sample_size, seed)
    coordinates = query.embedding.coordinates
    counts = None
    projection = None
    if query.genes is not None and query.gene_inputs is not None:
        matrix = query.gene_inputs.matrix
        counts = matrix.load_rows(subset.indices[sample], context, query.genes.read)
        pca_counts = counts[sample_indices(len(sample), params.pca_sample_size, seed)]
        transform = LogNormalization(query.genes.projection.target_sum)
        gene_mask = np.ones(counts.shape[1], bool)
        projection = fit_pca(
            pca_counts, NormalizationState("counts"), gene_mask, context, transform=transform, n_total_rows=len(subset)
        )
        if len(sample) == len(subset):
            coordinates, _ = projection.transform_chunk(counts, len(subset))
        else:
            job = (query.genes, projection, subset.n_obs)
            chunks = matrix.map_chunks(_project_chunk, job, context, "Embedding the query")
            coordinates = subset.select_rows(np.concatenate(chunks))
    if batch_codes:
        coordinates = correct_batches(coordinates, batch_codes, seed, context)

    points = coordinates
    if projection is not None and query.genes is not None and query.is_antibody_missing is not None:
        # Smoothing over a graph of the RNA alone would mix the types that only the antibodies separate.
        points = np.hstack([coordinates, query.embedding.coordinates[:, query.genes.projection.loadings.shape[1] :]])
    embedding = smooth_coordinates(coordinates, seed, context, params.search, points)
    clusters = find_microclusters(embedding.smoothed, embedding.transition_matrix, sample, seed, context)
    transitions = SparseOperator(embedding.transition_matrix, context)
    return QueryGraph(counts, projection, coordinates, embedding.scaled, transitions, clusters, params)


def smooth_coordinates(
    coordinates: FloatMatrix,
    seed: int,
    context: ComputeContext,
    search: SearchParams = BOUNDED_SEARCH,
    graph_points: FloatMatrix | None = None,
) -> SmoothedEmbedding:
    """Smooth over a new connectivity graph of `graph_points`, which are by default the coordinates."""
    points = coordinates if graph_points is None else graph_points
    neighbors = find_neighbors(points, CONNECTIVITY_GRAPH.n_neighbors, infer_metric(points), seed, context, search)
    return smooth_embedding(coordinates, CONNECTIVITY_GRAPH.from_neighbors(neighbors, context), context)


def _project_chunk(job: tuple[SharedGenes, PCAProjection, int], chunk: Matrix, _: slice) -> FloatMatrix:
    genes, projection, n_total_rows = job
    return projection.transform_chunk(genes.read(chunk), n_total_rows)[0]
