"""The label-independent inputs of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.graph.weights import compute_fuzzy_connectivities
from sctopoprop._core.neighbors.protocol import KNNResult
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix


@dataclass(frozen=True, eq=False)
class GraphSpec:
    """The recipe of a cell graph. The options `n_neighbors` and `metric` override its defaults."""

    name: str
    n_neighbors: int
    metric: str | None  # None: inferred from the embedding
    from_neighbors: Callable[[KNNResult, ComputeContext], CSRMatrix]
    from_precomputed: Callable[[CSRMatrix], CSRMatrix]  # converts the graph that `neighbors_key` names
    is_metric_fixed: bool = False


# The graph of the smoothed embedding: the default of scanpy, with one more neighbor.
CONNECTIVITY_GRAPH = GraphSpec(
    name="connectivities",
    n_neighbors=15,
    metric=None,
    from_neighbors=compute_fuzzy_connectivities,
    from_precomputed=lambda graph: graph.astype("float32"),
)


class CellFeatures(Protocol):
    """The features of one set of cells. Each is computed on first use, and must not be modified."""

    @property
    def embedding(self) -> FloatMatrix: ...

    @property
    def seed(self) -> int: ...

    @property
    def context(self) -> ComputeContext: ...

    def get_neighbor_count(self, spec: GraphSpec) -> int: ...

    def get_metric(self, spec: GraphSpec) -> str: ...

    def get_neighbors(self, spec: GraphSpec) -> KNNResult: ...

    def get_graph(self, spec: GraphSpec) -> CSRMatrix: ...

    def get_eigenpairs(self, spec: GraphSpec, n_modes: int) -> Eigenpairs: ...

    def get_smoothed_embedding(self) -> SmoothedEmbedding: ...
