"""Row-wise passes over a matrix that is in memory, on disk or in Dask."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sctopoprop._backend.context import ComputeContext
from sctopoprop._utils.arrays import is_sorted, make_slices
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.row_order import hash_row_patterns, hash_rows
from sctopoprop._utils.sparse import get_row_view, map_values, stack_rows
from sctopoprop._utils.typing import BoolMask, CSRMatrix, IndexArray, Matrix

type ChunkTask[Result] = Callable[[Any, Matrix, slice], Result]

SPARSE_CHUNK_ROWS = 4096
DENSE_CHUNK_VALUES = 2**23
TASK_NONZEROS = 2**20
MIN_TASK_ROWS = 256
READ_NONZEROS = 2**22
MIN_READS = 16  # so that every thread gets a task


@dataclass(frozen=True)
class ChunkedMatrix:
    """A dense or CSR matrix that is read in chunks of rows, as float32. Few chunks are in memory at a time."""

    source: Any
    _checksums: dict[ChunkTask[Any], list[Any]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.source, np.ndarray) or sparse.issparse(self.source)

    def map_chunks[Result](
        self,
        task: ChunkTask[Result],
        shared: Any,
        context: ComputeContext,
        description: str,
        chunk_rows: int | None = None,
    ) -> list[Result]:
        """Return `task(shared, chunk, rows)` for each chunk, in row order."""
        job = (task, shared)
        if hasattr(self.source, "to_delayed"):
            array = self.source.rechunk({1: -1})
            slices = [slice(*bounds) for bounds in pairwise([0, *np.cumsum(array.chunks[0]).tolist()])]
            items = zip(array.to_delayed().ravel(), slices, strict=True)
            return context.map_distributed(_process_chunk, job, items, description, has_dask_items=True)
        slices = make_slices(self.shape[0], chunk_rows or self._get_task_rows())
        if self.is_in_memory:
            views = [(get_row_view(self.source, rows), rows) for rows in slices]
            return context.map_distributed(_process_chunk, job, views, description)

        def process_group(group: list[slice]) -> list[Result]:
            start = group[0].start
            values = _to_float32(self.source[start : group[-1].stop])
            return [
                task(shared, get_row_view(values, slice(rows.start - start, rows.stop - start)), rows) for rows in group
            ]

        groups = [slices[group] for group in make_slices(len(slices), self._count_chunks_per_read(len(slices)))]
        return list(chain.from_iterable(context.map(process_group, groups, description)))

    def load_rows(
        self, indices: IndexArray, context: ComputeContext, convert: Callable[[Matrix], Matrix] | None = None
    ) -> Matrix:
        """Return the rows at `indices`, in that order. `convert` is applied chunk by chunk, so it can save memory."""
        if self.is_in_memory:
            return self._gather_rows(indices, context, convert)
        if not is_sorted(indices):
            order = indices.argsort()
            return self.load_rows(indices[order], context, convert)[order.argsort()]
        end = indices.max(initial=0) + 1
        if end < self.shape[0] and end <= SPARSE_CHUNK_ROWS:  # leading rows need no pass over the matrix
            return ChunkedMatrix(self.source[:end]).load_rows(indices, context, convert)
        return stack_rows(self.map_chunks(_select_rows, (indices, convert), context, "Reading cells"))

    def compute_digest(self, context: ComputeContext) -> str:
        return compute_digest(*self._get_checksums(_compute_chunk_digest, context))

    def count_nonzero(self, context: ComputeContext) -> IndexArray:
        """Return the number of nonzero values of each row."""
        return np.concatenate(self.map_chunks(_count_nonzero, None, context, "Counting nonzero values"))

    def sort_rows(self, row_mask: BoolMask, context: ComputeContext) -> IndexArray:
        """Return the indices of the selected rows, in an order that depends only on their values."""
        indices = np.flatnonzero(row_mask)
        if sparse.issparse(self.source):  # few rows have the same pattern, and only those need the whole hash
            hashes = np.concatenate(self._get_checksums(_hash_chunk_patterns, context))
            _, codes, counts = np.unique(hashes, return_inverse=True, return_counts=True)
            tied_rows = np.flatnonzero(counts[codes] > 1)
            hashes[tied_rows] = context.map_row_blocks(
                lambda block: hash_rows(self.load_rows(tied_rows[block], context)), len(tied_rows)
            )
        else:
            hashes = np.concatenate(self._get_checksums(_hash_chunk_rows, context))
        return indices[hashes[indices].argsort(kind="stable")]

    def _gather_rows(
        self, indices: IndexArray, context: ComputeContext, convert: Callable[[Matrix], Matrix] | None
    ) -> Matrix:
        if convert is None or not len(indices):
            rows = _to_float32(self.source[indices])
            return rows if convert is None else convert(rows)
        blocks = make_slices(len(indices), self._get_task_rows())
        return stack_rows(context.map(lambda block: convert(_to_float32(self.source[indices[block]])), blocks))

    def _get_checksums(self, task: ChunkTask[Any], context: ComputeContext) -> list[Any]:
        """Return the cached result of `task` per chunk. On disk or Dask, one pass computes digests and hashes."""
        if task not in self._checksums:
            tasks: list[ChunkTask[Any]] = [task] if self.is_in_memory else [_compute_chunk_digest, _hash_chunk_rows]
            chunk_rows = self._get_chunk_rows() if _compute_chunk_digest in tasks else None
            results = self.map_chunks(_apply_tasks, tasks, context, "Hashing the expression matrix", chunk_rows)
            self._checksums.update(zip(tasks, map(list, zip(*results, strict=True)), strict=True))
        return self._checksums[task]

    def _count_chunks_per_read(self, n_chunks: int) -> int:
        """Merge chunks into reads of about `READ_NONZEROS` values, because a read decodes whole storage chunks."""
        if not hasattr(self.source, "group"):
            return 1
        n_values = max(self.source.group["data"].shape[0], 1)
        return max(1, min(READ_NONZEROS * n_chunks // n_values, n_chunks // MIN_READS))

    def _get_task_rows(self) -> int:
        """Return the rows per task. For a CSR matrix in memory, a task's temporary arrays fit into the CPU cache."""
        if sparse.issparse(self.source) and self.source.nnz:
            return min(SPARSE_CHUNK_ROWS, max(MIN_TASK_ROWS, TASK_NONZEROS * self.shape[0] // self.source.nnz))
        return self._get_chunk_rows()

    def _get_chunk_rows(self) -> int:
        """Return the rows per hashed chunk. Stored digests depend on this number."""
        if hasattr(self.source, "format"):
            return SPARSE_CHUNK_ROWS
        return min(SPARSE_CHUNK_ROWS, max(1, DENSE_CHUNK_VALUES // max(self.shape[1], 1)))


def _process_chunk[Result](job: tuple[ChunkTask[Result], Any], item: tuple[Any, slice], _: ComputeContext) -> Result:
    task, shared = job
    values, rows = item
    return task(shared, _to_float32(values), rows)


def _to_float32(values: Any) -> Matrix:
    if not sparse.issparse(values):
        return np.asarray(values, dtype=np.float32)
    chunk = values if isinstance(values, CSRMatrix) else CSRMatrix(values)
    return chunk if chunk.dtype == np.float32 else map_values(chunk, lambda data: data.astype(np.float32))


def _select_rows(job: tuple[IndexArray, Callable[[Matrix], Matrix] | None], chunk: Matrix, rows: slice) -> Matrix:
    indices, convert = job
    start, stop = np.searchsorted(indices, [rows.start, rows.stop])
    selected = chunk[indices[start:stop] - rows.start]
    return selected if convert is None else convert(selected)


def _count_nonzero(_: None, chunk: Matrix, __: slice) -> IndexArray:
    return map_values(chunk, lambda values: (values != 0).astype(np.int32)) @ np.ones(chunk.shape[1], np.int32)


def _compute_chunk_digest(_: None, chunk: Matrix, __: slice) -> str:
    return compute_digest(chunk)


def _hash_chunk_rows(_: None, chunk: Matrix, __: slice) -> NDArray[np.uint64]:
    return hash_rows(chunk)


def _hash_chunk_patterns(_: None, chunk: Matrix, __: slice) -> NDArray[np.uint64]:
    return hash_row_patterns(chunk)


def _apply_tasks(tasks: list[ChunkTask[Any]], chunk: Matrix, rows: slice) -> list[Any]:
    return [task(None, chunk, rows) for task in tasks]
