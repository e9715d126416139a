"""Principal component analysis (PCA) of log-normalized expression, without densifying the matrix."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._backend.chunk_operations import multiply_chunk
from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.cell_transforms import CellTransform, LogNormalization
from sctopoprop._core.preprocessing.hvg import compute_gene_moments, select_variable_genes
from sctopoprop._core.preprocessing.normalization import NormalizationState, validate_chunk
from sctopoprop._core.preprocessing.principal_axes import ScaledColumns
from sctopoprop._utils.arrays import EPSILON, make_slices
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen, Published
from sctopoprop._utils.sparse import get_row_view
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray, Matrix

MAX_BLOCK_ROWS = 1400
# Below this variance per squared mean, a column is constant up to rounding.
FLOAT32_VARIANCE_TOLERANCE = 1e-6
FLOAT64_VARIANCE_TOLERANCE = 1e-12
NO_VARIATION_MESSAGE = "No {feature} varies between the selected cells, so an embedding can't be computed."


@dataclass(frozen=True)
class PCAParams:
    """The recipe of an embedding."""

    n_components: Published[int] = 50  # in the PageRank paper
    max_training_cells: Chosen[int] = 10_000  # they determine the genes and the axes; all cells are projected
    variance_exponent: Chosen[float] = 0.25  # each gene is divided by this power of its variance
    # The PageRank paper ranks genes by variance alone or takes flagged ones, and reduces continuous features too.
    is_paper_recipe: Chosen[bool] = False


PAPER_RECIPE = PCAParams(max_training_cells=200_000, variance_exponent=0, is_paper_recipe=True)


@dataclass(frozen=True, eq=False)
class PCAProjection:
    """An affine map from the transformed values of the columns `gene_indices` to coordinates."""

    normalization: NormalizationState
    library_size_weights: FloatVector  # per column
    mean_count_fractions: FloatVector  # per column: its mean fraction of the library size
    gene_indices: IndexArray
    means: FloatVector
    loadings: FloatMatrix
    cell_transform: CellTransform = LogNormalization()

    @property
    def target_sum(self) -> float:
        """The library size after normalization. It exists only for a `LogNormalization`."""
        assert isinstance(self.cell_transform, LogNormalization)
        return self.cell_transform.target_sum

    def transform(self, matrix: ChunkedMatrix, context: ComputeContext) -> tuple[FloatMatrix, BoolMask]:
        """Return the coordinates of all rows, and whether each row has any data."""
        chunks = matrix.map_chunks(_project_chunk, (self, matrix.shape[0]), context, "Projecting cells")
        coordinates, has_data = zip(*chunks, strict=True)
        return np.concatenate(coordinates), np.concatenate(has_data)

    def transform_chunk(self, chunk: Matrix, n_total_rows: int) -> tuple[FloatMatrix, BoolMask]:
        """Transform a valid chunk of a matrix of `n_total_rows` rows."""
        values, has_data = self.cell_transform.apply(
            chunk, self.normalization, self.library_size_weights, self.gene_indices, n_total_rows
        )
        coordinates = multiply_chunk(values, self.loadings, n_total_rows)
        coordinates -= self.means @ self.loadings
        return coordinates, has_data

    def drop_unused_columns(self) -> PCAProjection:
        """Return the same map for a matrix without the columns of zero weight."""
        columns = np.flatnonzero(self.library_size_weights)
        return replace(
            self,
            library_size_weights=self.library_size_weights[columns],
            mean_count_fractions=self.mean_count_fractions[columns],
            gene_indices=np.searchsorted(columns, self.gene_indices),
        )


def fit_pca(
    sample: Matrix,
    normalization: NormalizationState,
    feature_mask: BoolMask,
    context: ComputeContext,
    params: PCAParams = PCAParams(),
    gene_indices: IndexArray | None = None,
    transform: LogNormalization = LogNormalization(),
    n_total_rows: int = 0,
) -> PCAProjection:
    """Fit on the highly variable genes among `feature_mask`, or on exactly `gene_indices` if these are given.

    `sample` is drawn from a matrix of `n_total_rows` rows.
    """
    weights = feature_mask.astype(np.float32)
    sample = validate_chunk(sample, normalization, weights)
    blocks = _log_normalize_blocks(sample, transform, normalization, weights, context)
    use_float64 = not normalization.is_non_negative  # such values can have a large mean and a small variance
    moments = compute_gene_moments(blocks, context, use_float64=use_float64)
    count_moments = None
    if normalization.is_non_negative:
        count_moments = compute_gene_moments(context.map(NormalizationState("counts", np.e).undo_log, blocks), context)
    count_means = weights if count_moments is None else count_moments.means
    count_fractions = count_means * weights / max(float(count_means @ weights), EPSILON)

    tolerance = FLOAT64_VARIANCE_TOLERANCE if use_float64 else FLOAT32_VARIANCE_TOLERANCE
    is_variable = feature_mask & moments.find_variable_columns(tolerance)
    if not (is_variable if gene_indices is None else is_variable[gene_indices]).any():
        raise InputError(NO_VARIATION_MESSAGE.format(feature="gene"))

    is_continuous = normalization.kind == "features"
    if is_continuous and not params.is_paper_recipe:  # standardization without PCA
        genes = np.flatnonzero(is_variable)
        loadings = np.diag(moments.variances[genes] ** -0.5)
        return PCAProjection(normalization, weights, count_fractions, genes, moments.means[genes], loadings)

    if gene_indices is None:
        dispersion_moments = None if params.is_paper_recipe else count_moments
        gene_indices = select_variable_genes(moments.variances, dispersion_moments, is_variable)
    genes = gene_indices[is_variable[gene_indices]]
    scales = moments.variances[genes] ** -np.float32(0.5 if is_continuous else params.variance_exponent)
    n_cells = sum(block.shape[0] for block in blocks)
    n_components = max(1, min(params.n_components, n_cells - 1, len(genes)))
    columns = ScaledColumns(blocks, genes, moments.means[genes], scales)
    if params.is_paper_recipe or use_float64:
        axes = columns.compute_axes(n_components, context)
    else:
        axes = columns.approximate_axes(n_components, n_total_rows, context)
    loadings = np.ascontiguousarray(axes * scales[:, None])
    return PCAProjection(normalization, weights, count_fractions, genes, moments.means[genes], loadings, transform)


def _project_chunk(job: tuple[PCAProjection, int], chunk: Matrix, _: slice) -> tuple[FloatMatrix, BoolMask]:
    projection, n_total_rows = job
    chunk = validate_chunk(chunk, projection.normalization, projection.library_size_weights)
    return projection.transform_chunk(chunk, n_total_rows)


def _log_normalize_blocks(
    sample: Matrix,
    transform: LogNormalization,
    state: NormalizationState,
    weights: FloatVector,
    context: ComputeContext,
) -> list[Matrix]:
    """Return row blocks of log-normalized values, without the empty cells."""

    def normalize_block(rows: slice) -> Matrix:
        values, has_data = transform.apply(get_row_view(sample, rows), state, weights, None)
        return values if has_data.all() else values[has_data]

    n_blocks = 2 * math.ceil(sample.shape[0] / (2 * MAX_BLOCK_ROWS))  # even, for two threads
    return context.map(normalize_block, make_slices(sample.shape[0], math.ceil(sample.shape[0] / n_blocks)))
