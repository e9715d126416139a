"""Reads the expression of a bounded sample of some groups of cells, and of the cells to compare them with."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.markers.ranking import Moments
from sctopoprop._core.preprocessing.normalization import normalize_valid_chunk
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.arrays import compute_group_means, sample_indices, subsample, to_dense
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import map_values
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray, Matrix


@dataclass(frozen=True)
class GroupSampleParams:
    max_group_cells: Chosen[int] = 200
    max_background_cells: Chosen[int] = 2000
    min_population_size: Chosen[int] = 10  # in the sample of the background


@dataclass(frozen=True, eq=False)
class Background:
    """The cells that groups are compared with."""

    cells: IndexArray
    population_codes: IndexArray | None = None  # one per cell, or -1


class GroupSample:
    """The rows are those of `chunk` and of its log-normalized `values`, which take one pass over the matrix."""

    def __init__(
        self,
        expression: Modality,
        groups: list[IndexArray],
        background: Background,
        seed: int,
        context: ComputeContext,
        params: GroupSampleParams = GroupSampleParams(),
    ) -> None:
        self.expression = expression
        samples = [subsample(cells, params.max_group_cells, seed) for cells in groups]
        background_sample = sample_indices(len(background.cells), params.max_background_cells, seed)
        cells = np.unique(np.concatenate([background.cells[background_sample], *samples]))
        self.group_rows = [np.searchsorted(cells, sample) for sample in samples]
        self.background_rows = np.searchsorted(cells, background.cells[background_sample])
        self.chunk = expression.matrix.load_rows(cells, context)
        self.values = _log_normalize(expression, self.chunk)
        self.background = Moments.from_values(self.values[self.background_rows])

        self.population_rows: list[IndexArray] = []
        if background.population_codes is not None:
            codes = background.population_codes[background_sample]
            used_codes, sizes = np.unique(codes[codes >= 0], return_counts=True)
            large_codes = used_codes[sizes >= params.min_population_size]
            self.population_rows = [self.background_rows[codes == code] for code in large_codes]

    def compute_positive_fractions(self, columns: IndexArray) -> FloatMatrix:
        """Return a row per group."""
        return average_row_groups(self.mark_positive_values(self.values[:, columns], columns), self.group_rows)

    def compute_gene_fractions(self, rows: IndexArray) -> FloatVector:
        """Return the fraction of `rows` that is positive for each gene."""
        return np.ones(len(rows)) @ self.mark_positive_values(self.values[rows]) / len(rows)

    def mark_positive_values(self, values: Matrix, columns: IndexArray | slice = slice(None)) -> Matrix:
        """Return 1 for a value above zero or, where zero does not mean undetected, above the background's mean."""
        if self.expression.assay == "intensity" or not self.expression.normalization.is_non_negative:
            return (to_dense(values) > self.background.means[columns]).astype(np.float32)
        return map_values(values, np.sign)


def average_row_groups(values: Matrix, groups: list[IndexArray]) -> FloatMatrix:
    """Return the mean of each group of rows. The groups can overlap."""
    codes = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return compute_group_means(values[np.concatenate(groups)], codes, len(groups))


def load_log_expression(expression: Modality, cell_indices: IndexArray, context: ComputeContext) -> Matrix:
    """Return the log-normalized values of the cells at `cell_indices`."""
    return _log_normalize(expression, expression.matrix.load_rows(cell_indices, context))


def _log_normalize(expression: Modality, chunk: Matrix) -> Matrix:
    return normalize_valid_chunk(expression.normalization, expression.library_size_weights, None, chunk)
