"""The extension of the default method to new cells."""

from dataclasses import dataclass
from typing import ClassVar, override

from sctopoprop._backend.chunk_operations import multiply_chunk
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.inductive.cell_model import CellModel
from sctopoprop._core.inductive.nystrom import NystromScorer
from sctopoprop._core.neighbors.search import MAPPING_SEARCH, SearchParams
from sctopoprop._core.preprocessing.smoothing import RadialScaler, blend_with_neighborhood
from sctopoprop._utils.arrays import interpolate
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix


@dataclass(frozen=True, eq=False)
class BlendedScorer(NystromScorer):
    """Averages a cell's own scores with those of its nearest reference cells."""

    search_params: ClassVar[SearchParams] = MAPPING_SEARCH

    cell_model: CellModel
    neighbor_weight: float
    scaler: RadialScaler
    two_step_means: FloatMatrix  # of the reference cells; a query cell's weights are the third step of smoothing
    self_weight: float

    @override
    def decision_function(self, embedding: FloatMatrix, weights: CSRMatrix, context: ComputeContext) -> FloatMatrix:
        scaled = self.scaler.transform(embedding)
        n_reference_cells = len(self.reference_embedding)
        neighborhood_means = multiply_chunk(weights, self.two_step_means, n_reference_cells)
        smoothed = blend_with_neighborhood(scaled, neighborhood_means, self.self_weight)
        backend = context.backend
        self_scores = self.cell_model.predict_on_device(backend.to_device(scaled), backend.to_device(smoothed), context)
        neighbor_scores = multiply_chunk(weights, self.reference_scores, n_reference_cells)
        return interpolate(backend.to_host(self_scores), neighbor_scores, self.neighbor_weight)
