"""The label-independent features of one set of cells."""

from collections.abc import Callable
from functools import cached_property

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.features import CONNECTIVITY_GRAPH, GraphSpec
from sctopoprop._core.graph.spectral import Eigenpairs, compute_eigenpairs
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.graph.weights import compute_adjacency
from sctopoprop._core.neighbors.protocol import KNNResult
from sctopoprop._core.neighbors.search import BOUNDED_SEARCH, MetricParams, SearchParams, find_neighbors, infer_metric
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding, smooth_embedding
from sctopoprop._core.topology.tomato import DensityClusters, estimate_log_density, find_density_clusters
from sctopoprop._core.umap.layout import LayoutParams, compute_layout
from sctopoprop._domain import digests
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import (
    CellDataset,
    ComputedFeatures,
    ComputedGraph,
    Embedding,
    take_rows,
)
from sctopoprop._pipeline.memo import Memo
from sctopoprop._pipeline.ordered_embedding import EmbeddingProvider
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix

SMOOTHED_EMBEDDING = "smoothed embedding"


class FeatureCache:
    """Implements `CellFeatures`. A feature comes from the data set if it is stored there, or else from `memo`.

    The cells are ordered by their coordinates, so the leading rows of a feature are not a random sample.

    Parameters
    ----------
    memo
        It can outlive this object, so that later calls on the same cells skip the computation.
    uncorrected_embedding
        Replaces the embedding that the data set defines. Batch correction is still applied.
    """

    def __init__(
        self,
        dataset: CellDataset,
        cell_mask: BoolMask,
        config: AnnotationConfig,
        context: ComputeContext,
        memo: Memo,
        uncorrected_embedding: Embedding | None = None,
    ) -> None:
        self.dataset = dataset
        self.config = config
        self.context = context
        self.seed = config.seed
        self.computed = ComputedFeatures()
        self._memo = memo
        self._search_results: dict[tuple[int, str], KNNResult] = {}
        provider = EmbeddingProvider(dataset, config, context, memo, self.computed)
        self._ordered = provider.get_embedding(cell_mask, uncorrected_embedding)
        self.embedding_key = self._ordered.embedding.key
        self.subset = self._ordered.subset
        if len(self.subset) < 2:
            raise InputError(f"A graph requires at least two cells with data, got {len(self.subset)}.")

    @property
    def embedding(self) -> FloatMatrix:
        """The coordinates in the order of `subset`. They are gathered at each access, to save a copy in memory."""
        return take_rows(self._ordered.embedding.coordinates, self._ordered.order, self.context)

    @cached_property
    def digest(self) -> str:
        """It changes with the cells, the embedding, the precomputed graph and the graph options."""
        digest = digests.compute_features_digest(self._ordered.digest, self.config.graph, self._precomputed_graph)
        return digests.mark_bounded_search(digest) if self._has_bounded_search else digest

    @cached_property
    def precomputed_transitions(self) -> CSRMatrix | None:
        transitions = self.dataset.transitions
        return None if transitions is None else compute_transition_matrix(self.subset.select_graph(transitions))

    def get_or_compute[Value](self, name: str, compute: Callable[[], Value], *settings: object) -> Value:
        """Cache a value that depends only on these features and on `settings`."""
        return self._memo.get_or_compute(name, compute_digest(self.digest, *settings), compute)

    def get_neighbor_count(self, spec: GraphSpec) -> int:
        return self.config.graph.n_neighbors or spec.n_neighbors

    def get_metric(self, spec: GraphSpec) -> str:
        requested = None if spec.is_metric_fixed else self.config.graph.metric
        return requested or spec.metric or self._inferred_metric

    def get_neighbors(self, spec: GraphSpec) -> KNNResult:
        return self._memo.get_or_compute(
            f"{spec.name} neighbors", self.digest, lambda: self._find_neighbors(spec), _compute_neighbors_digest
        )

    def get_graph(self, spec: GraphSpec) -> CSRMatrix:
        if self._precomputed_graph is not None:
            return spec.from_precomputed(self._precomputed_graph)
        if spec is CONNECTIVITY_GRAPH:  # the only one that is stored with the data
            return self._connectivities
        return self.get_or_compute(spec.name, lambda: spec.from_neighbors(self.get_neighbors(spec), self.context))

    def compute_graph(self, *, is_bounded: bool = False) -> ComputedGraph:
        """Compute the connectivity graph, whether or not one is stored or cached."""
        neighbors = self._find_neighbors(CONNECTIVITY_GRAPH, is_bounded=is_bounded)
        connectivities = CONNECTIVITY_GRAPH.from_neighbors(neighbors, self.context)
        metric = self.get_metric(CONNECTIVITY_GRAPH)
        # It shares its indices with the previous graph, which the user may have edited in place.
        self._memo.discard(SMOOTHED_EMBEDDING)
        input_digest = self._get_graph_input_digest(is_bounded=is_bounded)
        distances = self.subset.expand_graph(neighbors.to_sparse(neighbors.distances), self.context)
        n_neighbors = neighbors.indices.shape[1]
        return ComputedGraph(
            self._ordered.embedding, self.subset, metric, n_neighbors, distances, connectivities, input_digest
        )

    def discard_graph(self) -> None:
        """Free the memory of the cached connectivity graph, once it is stored with the data."""
        self._memo.discard(CONNECTIVITY_GRAPH.name)

    def get_eigenpairs(self, spec: GraphSpec, n_modes: int) -> Eigenpairs:
        return self.get_or_compute(
            f"{spec.name} eigenpairs", lambda: compute_eigenpairs(self.get_graph(spec), n_modes, self.context), n_modes
        )

    def get_smoothed_embedding(self) -> SmoothedEmbedding:
        return self._smoothed_embedding

    def get_umap(self) -> FloatMatrix:
        def compute_umap() -> FloatMatrix:
            embedding = self.get_smoothed_embedding()
            logger.info("Computing a UMAP of %d cells.", embedding.n_cells)
            # Landmarks need only the total weights between groups, which the matrix that is in memory gives as well.
            has_landmarks = embedding.n_cells > LayoutParams().max_landmarks
            graph = embedding.transition_matrix if has_landmarks else self.get_graph(CONNECTIVITY_GRAPH)
            return compute_layout(graph, embedding.smoothed, self.seed, self.context)

        return self.get_or_compute("UMAP", compute_umap)

    def get_density_clusters(self, min_prominence: float) -> DensityClusters:
        embedding = self.get_smoothed_embedding()

        def compute_clusters() -> DensityClusters:
            graph = embedding.transition_matrix
            symmetric_graph = graph if self._precomputed_graph is None else compute_adjacency(graph)
            return find_density_clusters(symmetric_graph, estimate_log_density(embedding, self.context), min_prominence)

        return self.get_or_compute("density clusters", compute_clusters, min_prominence)

    @cached_property
    def _smoothed_embedding(self) -> SmoothedEmbedding:
        if self._precomputed_graph is None and self._stored_graph is None:
            self.get_graph(CONNECTIVITY_GRAPH)  # first, because recomputing it discards the cached value
        return self.get_or_compute(
            SMOOTHED_EMBEDDING,
            lambda: smooth_embedding(self.embedding, self.get_graph(CONNECTIVITY_GRAPH), self.context),
        )

    @cached_property
    def _stored_graph(self) -> CSRMatrix | None:
        graph = self.dataset.load_stored_graph(self._get_graph_input_digest(is_bounded=self._has_bounded_search))
        if graph is not None:
            self.discard_graph()
        return graph

    @cached_property
    def _has_bounded_search(self) -> bool:
        """Large data get a search in linear time, unless `tl.neighbors` has stored a graph of full recall."""
        if self.config.keeps_row_order or len(self.subset) <= SearchParams().max_exact_points:
            return False
        return self.dataset.load_stored_graph(self._get_graph_input_digest(is_bounded=False)) is None

    @cached_property
    def _connectivities(self) -> CSRMatrix:
        if self._stored_graph is not None:
            return self.subset.select_graph(self._stored_graph)
        self.computed.graph = self._memo.get_or_compute(
            CONNECTIVITY_GRAPH.name,
            self._get_graph_input_digest(is_bounded=self._has_bounded_search),
            lambda: self.compute_graph(is_bounded=self._has_bounded_search),
            lambda graph: compute_digest(graph.connectivities, graph.distances),
        )
        return self.computed.graph.connectivities

    @cached_property
    def _precomputed_graph(self) -> CSRMatrix | None:
        graph = self.dataset.connectivities
        return None if graph is None else self.subset.select_graph(graph)

    @cached_property
    def _inferred_metric(self) -> str:
        sample = subsample(self._ordered.order, MetricParams().sample_size, 0)
        return infer_metric(self._ordered.embedding.coordinates[sample])

    def _get_graph_input_digest(self, *, is_bounded: bool) -> str:
        n_neighbors = self.get_neighbor_count(CONNECTIVITY_GRAPH)
        metric = self.get_metric(CONNECTIVITY_GRAPH)
        digest = digests.compute_graph_input_digest(self._ordered.digest, self.embedding_key, n_neighbors, metric)
        return digests.mark_bounded_search(digest) if is_bounded else digest

    def _find_neighbors(self, spec: GraphSpec, *, is_bounded: bool = False) -> KNNResult:
        """Graphs with the same number of neighbors and the same metric share a search, unless it is bounded."""
        settings = (self.get_neighbor_count(spec), self.get_metric(spec))
        if not is_bounded and settings in self._search_results:
            return self._search_results[settings]
        logger.info("Searching the %d nearest neighbours by %s distance among %d cells.", *settings, len(self.subset))
        if is_bounded:
            return find_neighbors(self.embedding, *settings, self.seed, self.context, BOUNDED_SEARCH)
        self._search_results[settings] = find_neighbors(self.embedding, *settings, self.seed, self.context)
        return self._search_results[settings]


def _compute_neighbors_digest(neighbors: KNNResult) -> str:
    return compute_digest(neighbors.indices, neighbors.distances)
