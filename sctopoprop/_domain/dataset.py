"""The inputs that the pipeline reads from an AnnData. Large matrices are not copied or loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sctopoprop._backend.context import ComputeContext
from sctopoprop._domain.covariates import Covariates
from sctopoprop._domain.modality import Assay, Modality
from sctopoprop._utils.arrays import is_sorted, make_slices
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.row_order import argsort_rows, hash_nodes
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatMatrix, FloatVector, IndexArray

# The names of the embeddings that the package computes are also their obsm keys.
COMPUTED_PCA_KEY = "X_stp_pca"
JOINT_EMBEDDING_KEY = "X_stp_joint"  # of RNA and antibodies
CORRECTED_EMBEDDING_KEY = "X_stp_corrected"
UNINTEGRATED_PCA_KEYS = ("X_pca", "pca")
GATHER_BLOCK_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class CellSubset:
    """Some rows of a data set, in any order. It converts between their positions in the subset and in the data set."""

    indices: IndexArray
    n_obs: int

    @classmethod
    def from_mask(cls, mask: BoolMask) -> Self:
        return cls(np.flatnonzero(mask), len(mask))

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def is_identity(self) -> bool:
        return len(self) == self.n_obs and is_sorted(self.indices)

    def to_mask(self) -> BoolMask:
        return self.expand_rows(np.ones(len(self), bool), False)

    def find_position(self, cell_index: int) -> int | None:
        """Return the position in the subset of a row of the data set, or None if it is excluded."""
        positions = np.flatnonzero(self.indices == cell_index)
        return int(positions[0]) if positions.size else None

    def select_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.is_identity else values.take(self.indices, axis=0)

    def select_graph(self, matrix: CSRMatrix) -> CSRMatrix:
        if self.is_identity:
            return matrix
        selected = matrix[self.indices][:, self.indices]
        if not is_sorted(self.indices):
            selected.sort_indices()  # the order of a row's entries determines the rounding of its sums
        return selected

    def expand_rows(
        self, values: NDArray[Any], fill_value: object, context: ComputeContext | None = None
    ) -> NDArray[Any]:
        if self.is_identity:
            return values
        if not len(self):
            return np.full((self.n_obs, *values.shape[1:]), fill_value, dtype=values.dtype)
        expanded = take_rows(values, self._positions, context)  # a gather is faster than a scatter
        if len(self) < self.n_obs:
            expanded[self._positions < 0] = fill_value
        return expanded

    def expand_graph(
        self, matrix: CSRMatrix, context: ComputeContext | None = None, *, sort_indices: bool = False
    ) -> CSRMatrix:
        """Add empty rows and columns for the excluded cells. By default the entries of each row keep their order."""
        if self.is_identity:
            return matrix
        columns = self.indices.astype(np.int32)
        indptr = np.r_[0, self.expand_rows(np.diff(matrix.indptr), 0).cumsum()]
        indices = np.empty(matrix.nnz, np.int32)
        data = np.empty(matrix.nnz, matrix.dtype)

        def expand_block(rows: slice) -> None:
            positions = self._positions[rows]
            block = matrix[positions[positions >= 0]]
            block = CSRMatrix((block.data, columns.take(block.indices), block.indptr), (block.shape[0], self.n_obs))
            if sort_indices:
                block.sort_indices()
            entries = slice(indptr[rows.start], indptr[rows.stop])
            indices[entries] = block.indices
            data[entries] = block.data

        (context or ComputeContext()).map(expand_block, make_slices(self.n_obs, GATHER_BLOCK_ROWS))
        return CSRMatrix((data, indices, indptr), (self.n_obs, self.n_obs))

    @cached_property
    def _positions(self) -> IndexArray:
        """The position in the subset of each row of the data set, or -1."""
        positions = np.full(self.n_obs, -1)
        positions[self.indices] = np.arange(len(self))
        return positions


@dataclass(frozen=True, eq=False)
class Embedding:
    """The coordinates of the cells that are selected and have data."""

    key: str
    subset: CellSubset
    coordinates: FloatMatrix

    def sort_cells(self) -> Embedding:
        """Return the cells in canonical order, in which no later stage depends on their rows in the data set."""
        return self.reorder_cells(argsort_rows(self.coordinates))

    def reorder_cells(self, order: IndexArray, context: ComputeContext | None = None) -> Embedding:
        coordinates = take_rows(self.coordinates, order, context)
        return Embedding(self.key, CellSubset(self.subset.indices[order], self.subset.n_obs), coordinates)


@dataclass(frozen=True, eq=False)
class PrecomputedEmbedding:
    """An embedding of the user, with a row for every cell."""

    key: str
    coordinates: FloatMatrix
    has_data: BoolMask

    def select_cells(self, cell_mask: BoolMask) -> Embedding:
        subset = CellSubset.from_mask(cell_mask & self.has_data)
        coordinates = np.ascontiguousarray(subset.select_rows(self.coordinates))
        check_finite(coordinates, f"obsm[{self.key!r}]")
        return Embedding(self.key, subset, coordinates)


@dataclass(frozen=True, eq=False)
class ComputedGraph:
    """The kNN graph that was computed on an embedding."""

    embedding: Embedding
    subset: CellSubset
    metric: str
    n_neighbors: int
    distances: CSRMatrix  # in the order of the data set, because it is only stored
    connectivities: CSRMatrix  # in the order of `subset`
    input_digest: str


@dataclass
class ComputedFeatures:
    """The embeddings and the graph that a call computed, to be stored for later calls."""

    embeddings: list[tuple[Embedding, str]] = field(default_factory=list)  # each with its input digest
    graph: ComputedGraph | None = None


@dataclass(frozen=True, eq=False)
class CellDataset:
    """The inputs of the pipeline. The `load_*` functions defer reading what a call may not need."""

    cell_names: pd.Index
    cell_mask: BoolMask
    embedding: PrecomputedEmbedding | None = None
    load_expression: Callable[[], Modality] | None = None
    load_expression_fingerprint: Callable[[], str | None] = lambda: None  # None if the matrix is not in memory
    load_antibodies: Callable[[], Modality] | None = None
    connectivities: CSRMatrix | None = None
    transitions: CSRMatrix | None = None
    covariates: Covariates = Covariates()
    # These return what an earlier call stored for an input digest, or None.
    load_stored_embedding: Callable[[str, str], Embedding | None] = lambda key, input_digest: None
    load_stored_graph: Callable[[str], CSRMatrix | None] = lambda input_digest: None

    @property
    def n_obs(self) -> int:
        return len(self.cell_names)

    @property
    def embedded_assay(self) -> Assay | None:
        """The assay from which the embedding is computed, or None if it is not computed from a matrix."""
        return self.load_expression().assay if self.embedding is None and self.load_expression is not None else None

    def get_expression(self) -> Modality:
        if self.load_expression is None:
            raise InputError("The data have no expression values: X is empty, and there is no counts layer or `.raw`.")
        return self.load_expression()

    def sort_cells(self, context: ComputeContext) -> CellSubset:
        """Return the selected cells in a canonical order, for a sample that is drawn before any feature is computed."""
        if self.embedding is not None:
            return self.embedding.select_cells(self.cell_mask).sort_cells().subset
        if self.load_expression is not None:
            return CellSubset(self.load_expression().matrix.sort_rows(self.cell_mask, context), self.n_obs)
        assert self.connectivities is not None
        subset = CellSubset.from_mask(self.cell_mask)
        hashes = hash_nodes(subset.select_graph(self.connectivities))
        return CellSubset(subset.indices[hashes.argsort(kind="stable")], self.n_obs)


def take_rows(values: NDArray[Any], indices: IndexArray, context: ComputeContext | None) -> NDArray[Any]:
    """Return `values[indices]`, gathered on the threads."""
    result = np.empty((len(indices), *values.shape[1:]), values.dtype)
    values = np.ascontiguousarray(values)
    (context or ComputeContext()).map(
        lambda rows: values.take(indices[rows], axis=0, out=result[rows], mode="wrap"),  # "raise" would buffer
        make_slices(len(indices), GATHER_BLOCK_ROWS),
    )
    return result


def find_cell_index(cell_names: pd.Index, cell: object) -> int:
    """Return the row of a cell that is given by name or by row index."""
    if isinstance(cell, int | np.integer) and 0 <= cell < len(cell_names):
        return int(cell)
    matches = np.flatnonzero(cell_names.isin([cell]))
    if len(matches) != 1:
        raise InputError(
            f"{len(matches) or 'No'} cells are named {cell!r}. Give a row index below {len(cell_names):,}, "
            f"or a unique cell name ({format_examples(cell_names, 2)})."
        )
    return int(matches[0])


def scale_time(time: FloatVector, time_key: str | None) -> FloatVector:
    """Map the finite values linearly onto [0, 1], and the others to NaN."""
    is_finite = np.isfinite(time)
    if not is_finite.any() or np.ptp(time[is_finite]) == 0:
        raise InputError(f"The time in obs[{time_key!r}] is constant or missing, so it defines no direction.")
    start = time[is_finite].min()
    end = time[is_finite].max()
    return np.where(is_finite, (time - start) / (end - start), np.nan)


def check_finite(values: NDArray[Any], source: str) -> None:
    if values.size and not np.isfinite([values.min(), values.max()]).all():
        raise InputError(f"{source} contains NaN or inf: {np.count_nonzero(~np.isfinite(values)):,} values.")
