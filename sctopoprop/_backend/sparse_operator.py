"""Products of a sparse matrix with dense arrays."""

from copy import copy
from typing import Self

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.protocol import DeviceArray
from sctopoprop._utils.arrays import make_slices
from sctopoprop._utils.sparse import get_row_view
from sctopoprop._utils.typing import CSRMatrix, FloatMatrix


class SparseOperator:
    """A sparse matrix in row blocks on the context's device. Iterations stay on the device between products."""

    def __init__(self, matrix: CSRMatrix, context: ComputeContext) -> None:
        self.backend = context.get_backend(matrix.dtype)
        self._context = context
        self._dtype = matrix.dtype
        self._n_rows = matrix.shape[0]
        self._blocks = [
            (rows, self.backend.sparse_to_device(get_row_view(matrix, rows)))
            for rows in make_slices(self._n_rows, 2 * self.backend.block_rows)
        ]

    def with_context(self, context: ComputeContext) -> Self:
        """Return the operator for another context with the same device, without a transfer."""
        operator = copy(self)
        operator._context = context
        return operator

    def __matmul__(self, values: FloatMatrix) -> FloatMatrix:
        return self.backend.to_host(self.multiply_on_device(self.to_device(values)))

    def diffuse(self, values: FloatMatrix, alpha: float, n_steps: int) -> FloatMatrix:
        """Iterate `x <- alpha * (matrix @ x) + (1 - alpha) * values`, starting from `x = values`."""
        restart = self.to_device(values)
        return self.backend.to_host(self.iterate_on_device(restart, [alpha] * n_steps))

    def to_device(self, values: FloatMatrix) -> DeviceArray:
        return self.backend.to_device(np.ascontiguousarray(values, dtype=self._dtype))

    def iterate_on_device(self, restart: DeviceArray, alphas: list[float]) -> DeviceArray:
        """Take the step of `diffuse` for each of `alphas`, in at most two new arrays."""
        current = restart
        spare = None
        for alpha in alphas:
            following = self.multiply_on_device(current, alpha, restart, spare)
            spare = None if current is restart else current
            current = following
        return current

    def multiply_on_device(
        self, values: DeviceArray, alpha: float = 1, restart: DeviceArray = None, out: DeviceArray = None
    ) -> DeviceArray:
        """Return `alpha * (matrix @ values) + (1 - alpha) * restart`."""
        result = self.backend.allocate_like(values, (self._n_rows, *values.shape[1:])) if out is None else out

        def multiply_block(block: tuple[slice, DeviceArray]) -> None:
            rows, matrix = block
            product = result[rows]
            self.backend.multiply_sparse(matrix, values, product, self._n_rows)
            if alpha != 1:
                product -= restart[rows]
                product *= alpha
                product += restart[rows]

        self._context.map(multiply_block, self._blocks)
        return result
