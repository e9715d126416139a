"""The inner loops of the Numba kernels as LLVM vector instructions.

They keep their sums in registers, which is several times faster than the loops that Numba vectorizes by itself.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros as count_trailing_zeros
from numba.extending import intrinsic

from sctopoprop._backend.protocol import QUERY_BATCH_SIZE, TILE_SIZE

__all__ = ["compare_tile", "count_trailing_zeros", "multiply_row"]

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


class _Array:
    """Emits loads and stores at the flat offsets of a C-contiguous array."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self._builder = builder
        self._structure = context.make_array(array_type)(context, builder, value)
        self.scalar_type = context.get_value_type(array_type.dtype)

    def get_column_count(self) -> Any:
        return self._builder.extract_value(self._structure.shape, 1)

    def load_index(self, offset: Any) -> Any:
        return self._builder.zext(self._builder.load(self._get_pointer(offset, self.scalar_type)), INT64)

    def load_vector(self, offset: Any, width: int) -> Any:
        return self._builder.load(self._get_pointer(offset, ir.VectorType(self.scalar_type, width)), align=4)

    def broadcast_scalar(self, offset: Any, width: int) -> Any:
        scalar = self.load_vector(offset, 1)
        return self._builder.shuffle_vector(scalar, scalar, ir.VectorType(INT32, width)(None))

    def store_value(self, offset: Any, value: Any) -> None:
        self._builder.store(value, self._get_pointer(offset, value.type), align=4)

    def _get_pointer(self, offset: Any, element_type: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(self._structure.data, [offset]), element_type.as_pointer())


def _wrap_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        _Array(context, builder, kind, value)
        if isinstance(kind, numba.types.Array)
        else context.cast(builder, value, kind, numba.int64)
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


@intrinsic
def compare_tile(
    _: Any, queries: Any, rows: Any, start: Any, tiles: Any, tile: Any, bounds: Any, products: Any, hits: Any
) -> Any:
    """Compute what `portable_intrinsics.compare_tile` does."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        queries, rows, start, tiles, tile, bounds, products, hits = _wrap_arguments(
            context, builder, signature, arguments
        )
        n_dimensions = queries.get_column_count()
        zeros = ir.VectorType(queries.scalar_type, TILE_SIZE)(None)
        batch = [rows.load_index(builder.add(start, INT64(index))) for index in range(QUERY_BATCH_SIZE)]
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in batch]
        with cgutils.for_range(builder, n_dimensions) as loop:
            tile_row = builder.add(builder.mul(tile, n_dimensions), loop.index)
            coordinates = tiles.load_vector(builder.mul(tile_row, INT64(TILE_SIZE)), TILE_SIZE)
            for row, total in zip(batch, sums, strict=True):
                factor = queries.broadcast_scalar(builder.add(builder.mul(row, n_dimensions), loop.index), TILE_SIZE)
                term = builder.fmul(factor, coordinates, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for index, (row, total) in enumerate(zip(batch, sums, strict=True)):
            products.store_value(INT64(index * TILE_SIZE), builder.load(total))
            is_below = builder.fcmp_ordered("<", builder.load(total), bounds.broadcast_scalar(row, TILE_SIZE))
            hits.store_value(INT64(index), builder.zext(builder.bitcast(is_below, ir.IntType(TILE_SIZE)), INT32))

    return numba.void(queries, rows, start, tiles, tile, bounds, products, hits), generate_code


@intrinsic(prefer_literal=True)
def multiply_row(
    _: Any, indptr: Any, indices: Any, data: Any, dense: Any, out: Any, row: Any, column: Any, width: Any
) -> Any:
    """Compute what `portable_intrinsics.multiply_row` does. `width` must be a literal."""
    n_lanes = width.literal_value

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        indptr, indices, data, dense, out, row, column, width = _wrap_arguments(context, builder, signature, arguments)
        n_columns = dense.get_column_count()
        last_start = builder.sub(n_columns, width)
        starts = [
            builder.select(builder.icmp_signed("<", start, last_start), start, last_start)
            for start in (column, builder.add(column, width))
        ]
        sums = [cgutils.alloca_once_value(builder, ir.VectorType(out.scalar_type, n_lanes)(None)) for _ in starts]
        entries = [indptr.load_index(row), indptr.load_index(builder.add(row, INT64(1)))]
        with cgutils.for_range_slice(builder, *entries, INT64(1)) as (entry, _):
            weight = data.broadcast_scalar(entry, n_lanes)
            row_offset = builder.mul(indices.load_index(entry), n_columns)
            for start, total in zip(starts, sums, strict=True):
                term = builder.fmul(weight, dense.load_vector(builder.add(row_offset, start), n_lanes))
                builder.store(builder.fadd(builder.load(total), term), total)
        for start, total in zip(starts, sums, strict=True):
            out.store_value(builder.add(builder.mul(row, n_columns), start), builder.load(total))

    return numba.void(indptr, indices, data, dense, out, row, column, width), generate_code
