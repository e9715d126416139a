"""The process-wide settings that hold while at least one computation runs."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

type ScopeFactory = Callable[..., AbstractContextManager[Any]]

_lock = Lock()
_open_scopes: defaultdict[ScopeFactory, list[ExitStack]] = defaultdict(list)


@contextmanager
def share_scope(create_scope: ScopeFactory, *arguments: Any) -> Iterator[None]:
    """Enter the scope of a setting that all threads share.

    Scopes are closed in reverse order of opening, whichever thread exits first, so that the last exit restores the
    original setting.
    """
    with _lock:
        scope = ExitStack()
        scope.enter_context(create_scope(*arguments))
        _open_scopes[create_scope].append(scope)
    try:
        yield
    finally:
        with _lock:
            _open_scopes[create_scope].pop().close()


@contextmanager
def limit_native_threads(libraries: ThreadpoolController) -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, and silence scikit-learn's warning about its iteration limit."""
    # Outermost, because threadpoolctl lets another thread set the BLAS limit only after this `with` ends.
    with (
        libraries.select(user_api="openmp").limit(limits=1),
        share_scope(_limit_blas_threads, libraries),
        share_scope(_ignore_convergence_warning),
    ):
        yield


@contextmanager
def _limit_blas_threads(libraries: ThreadpoolController) -> Iterator[None]:
    limiter = libraries.select(user_api="blas").limit(limits=1)
    try:
        yield
    finally:
        limiter.restore_original_limits()


@contextmanager
def _ignore_convergence_warning() -> Iterator[None]:
    """The logistic baseline has a fixed `max_iter`. `catch_warnings` is not used, because it is not thread-safe."""
    added_filter = ("ignore", re.compile("lbfgs failed to converge"), Warning, None, 0)
    warnings.filters.insert(0, added_filter)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        with suppress(ValueError):
            warnings.filters.remove(added_filter)  # type: ignore[attr-defined]
