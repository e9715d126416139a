import runpy
import sys

import numba
import numpy as np
import pytest
from scipy import sparse

from sctopoprop import _backend
from sctopoprop._backend import llvm_intrinsics, numba_compile, portable_intrinsics
from sctopoprop._backend.protocol import QUERY_BATCH_SIZE, TILE_SIZE

parametrize_modules = pytest.mark.parametrize(
    "module", [llvm_intrinsics, portable_intrinsics], ids=["llvm", "portable"]
)


@parametrize_modules
def test_compare_tile_equals_dense_product(module):
    @numba.njit
    def run_kernel(queries, rows, tiles, bounds, products, hits):
        module.compare_tile(queries, rows, 2, tiles, 1, bounds, products, hits)

    rng = np.random.default_rng(0)
    queries = rng.integers(-3, 4, (QUERY_BATCH_SIZE + 2, 7)).astype(np.float32)
    rows = rng.permutation(len(queries)).astype(np.int32)
    tiles = rng.integers(-3, 4, (2, 7, TILE_SIZE)).astype(np.float32)
    expected = queries[rows[2:]] @ tiles[1]
    bounds = np.zeros(len(queries), np.float32)
    bounds[rows[2:5]] = [-np.inf, expected[1, 0], np.inf]
    products = np.empty_like(expected)
    hits = np.empty(QUERY_BATCH_SIZE, np.uint32)
    run_kernel(queries, rows, tiles, bounds, products, hits)
    np.testing.assert_array_equal(products, expected)
    np.testing.assert_array_equal(hits, (expected < bounds[rows[2:], None]) @ 2 ** np.arange(TILE_SIZE))


@parametrize_modules
def test_multiply_row_equals_scipy(module):
    @numba.njit
    def run_kernel(indptr, indices, data, dense, out):
        for row in range(len(out)):
            for column in range(0, out.shape[1], 8):
                module.multiply_row(indptr, indices, data, dense, out, row, column, 4)

    matrix = sparse.random(20, 30, 0.15, "csr", np.float32, rng=0)
    dense = np.random.default_rng(0).normal(size=(30, 11)).astype(np.float32)
    actual = np.full((20, 11), np.nan, np.float32)
    run_kernel(matrix.indptr, matrix.indices, matrix.data, dense, actual)
    np.testing.assert_allclose(actual, matrix @ dense, atol=1e-6)


def test_compile_kernel_without_llvm_module_uses_portable_loops_and_other_cache(monkeypatch):
    monkeypatch.setitem(sys.modules, llvm_intrinsics.__name__, None)
    monkeypatch.delattr(_backend, "llvm_intrinsics")
    namespace = runpy.run_path(numba_compile.__file__)
    assert namespace["intrinsics"] is portable_intrinsics
    kernels = [
        compile_kernel(lambda: 0) for compile_kernel in (namespace["compile_kernel"], numba_compile.compile_kernel)
    ]
    assert kernels[0].__qualname__ != kernels[1].__qualname__
