"""Compilation of the Numba kernels."""

from collections.abc import Callable
from inspect import getsource
from typing import Any

import numba

from sctopoprop._backend.protocol import QUERY_BATCH_SIZE, TILE_SIZE
from sctopoprop._utils.hashing import compute_digest

try:
    from sctopoprop._backend import llvm_intrinsics as intrinsics
except ImportError:  # it imports private modules of Numba, which a new release may move
    from sctopoprop._backend import portable_intrinsics as intrinsics  # type: ignore[no-redef]

__all__ = ["compile_kernel", "intrinsics"]


def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that releases the GIL. The machine code is cached on disk if a directory is writable."""
    # Numba invalidates its cache only when the function's own file changes, and names the cache after the function.
    function.__qualname__ += f"_{compute_digest(getsource(intrinsics), TILE_SIZE, QUERY_BATCH_SIZE)[:8]}"
    options = {"nogil": True, "fastmath": {"nnan", "nsz"}}  # they let min and max become vector instructions
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable cache directory, as in a read-only container
        return numba.njit(**options)(function)
