"""The principal axes of scaled columns of a matrix that is given in blocks of rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from sctopoprop._backend.chunk_operations import multiply_chunk, select_chunk_columns, transpose_chunk
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.krylov import approximate_eigenvectors
from sctopoprop._utils.arrays import make_slices, to_dense
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import select_columns
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray, Matrix

MAX_BLOCKS_PER_TASK = 3
MAX_SCATTER_MATRICES = 8  # in memory at a time
MIN_GENES_PER_LANCZOS_COMPONENT = 10
LANCZOS_TOLERANCE = 1e-4


@dataclass(frozen=True)
class KrylovParams:
    """On real data, the axes then have at least 99% of the variance of the exact ones."""

    block_size: Chosen[int] = 32
    dimensions_per_component: Chosen[float] = 3.8
    min_dimensions: Chosen[int] = 190
    min_genes_per_dimension: Chosen[int] = 4  # with fewer genes or cells, the exact solution is as fast


@dataclass(frozen=True, eq=False)
class ScaledColumns:
    """Represents `(matrix[:, columns] - means) * scales` without forming it."""

    blocks: list[Matrix]
    columns: IndexArray
    means: FloatVector
    scales: FloatVector

    def compute_axes(self, n_components: int, context: ComputeContext) -> FloatMatrix:
        def compute_scatter(blocks: list[Matrix]) -> FloatMatrix:
            values = np.concatenate([to_dense(select_columns(block, self.columns)) for block in blocks])
            values -= self.means
            values *= self.scales
            return values.T @ values

        blocks_per_task = min(MAX_BLOCKS_PER_TASK, math.ceil(len(self.blocks) / 2))
        tasks = [self.blocks[selection] for selection in make_slices(len(self.blocks), blocks_per_task)]
        partial_sums = (
            reduce(np.add, context.map(compute_scatter, tasks[selection]))
            for selection in make_slices(len(tasks), MAX_SCATTER_MATRICES)
        )
        return compute_principal_axes(reduce(np.add, partial_sums), n_components)

    def approximate_axes(
        self, n_components: int, n_total_rows: int, context: ComputeContext, params: KrylovParams = KrylovParams()
    ) -> FloatMatrix:
        """Use block Krylov iteration. Centering is implicit, so `means` must not far exceed the standard deviations."""
        n_dimensions = max(round(params.dimensions_per_component * n_components), params.min_dimensions)
        n_rows = sum(block.shape[0] for block in self.blocks)
        if min(len(self.columns), n_rows) < params.min_genes_per_dimension * n_dimensions:
            return self.compute_axes(n_components, context)

        def select_block(block: Matrix) -> tuple[Matrix, Matrix]:
            values = select_chunk_columns(block, self.columns, n_total_rows)
            return values, transpose_chunk(values, n_total_rows)

        blocks = context.map(select_block, self.blocks)
        scales = self.scales[:, None]

        def sum_over_cells(get_weights: Callable[[int], FloatMatrix]) -> FloatMatrix:
            def multiply_block(index: int) -> tuple[FloatMatrix, FloatVector]:
                weights = get_weights(index)
                return multiply_chunk(blocks[index][1], weights, n_total_rows), weights.sum(axis=0)

            products, totals = map(sum, zip(*context.map(multiply_block, range(len(blocks))), strict=True))
            return (products - np.outer(self.means, totals)) * scales

        def multiply_by_scatter(vectors: FloatMatrix) -> FloatMatrix:
            loadings = vectors * scales
            offsets = self.means @ loadings
            return sum_over_cells(lambda index: multiply_chunk(blocks[index][0], loadings, n_total_rows) - offsets)

        def draw_weights(index: int) -> FloatMatrix:
            shape = (self.blocks[index].shape[0], params.block_size)
            return np.random.default_rng(index).standard_normal(shape, np.float32)

        # A start that is random over the cells does not depend on the order of the genes.
        start = sum_over_cells(draw_weights)
        return _orient_axes(approximate_eigenvectors(multiply_by_scatter, start, n_components, n_dimensions))


def compute_principal_axes(
    scatter: FloatMatrix | LinearOperator, n_components: int, tolerance: float = LANCZOS_TOLERANCE
) -> FloatMatrix:
    """Return the leading eigenvectors, each with its largest entry positive."""
    n_genes = scatter.shape[0]
    if n_genes > MIN_GENES_PER_LANCZOS_COMPONENT * n_components:
        start_vector = np.random.default_rng(0).random(n_genes)
        _, axes = eigsh(scatter, n_components, which="LA", tol=tolerance, v0=start_vector)
    else:
        matrix = scatter if isinstance(scatter, np.ndarray) else scatter @ np.eye(n_genes, dtype=np.float32)
        _, axes = linalg.eigh(matrix, subset_by_index=[n_genes - n_components, n_genes - 1])
    return _orient_axes(axes[:, ::-1].astype(np.float32))


def _orient_axes(axes: FloatMatrix) -> FloatMatrix:
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
