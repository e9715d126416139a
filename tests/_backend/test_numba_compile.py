import numba
import pytest
from numba.core.caching import CacheImpl

from sctopoprop._backend.numba_compile import compile_kernel


def add_one(value):
    return value + 1


def test_compile_kernel_without_cache_directory_compiles(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(add_one)
    kernel = compile_kernel(add_one)
    assert kernel(1) == 2
    assert kernel.signatures
