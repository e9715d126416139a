"""The compute context, which every parallel algorithm receives as an argument."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from operator import call
from time import monotonic
from typing import Any, Self

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from sctopoprop._backend.dask_map import DaskPayload, get_dask_client, map_on_dask
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._backend.process_state import limit_native_threads
from sctopoprop._backend.protocol import ArrayBackend
from sctopoprop._backend.thread_pool import ThreadPool
from sctopoprop._backend.torch_backend import TorchBackend
from sctopoprop._utils.arrays import make_slices
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger

# Receives a description, the number of finished tasks and the number of all tasks. It cancels by raising.
type ProgressCallback = Callable[[str, int, int], None]

PROGRESS_INTERVAL_SECONDS = 0.5
LOG_INTERVAL_SECONDS = 5.0


class ProgressLogger:
    """Logs at DEBUG, and at long intervals at INFO. A record's attribute `progress` has the callback's arguments."""

    def __init__(self) -> None:
        self._info_time = monotonic()

    def __call__(self, description: str, n_finished: int, n_tasks: int) -> None:
        level = logging.DEBUG
        if monotonic() - self._info_time >= LOG_INTERVAL_SECONDS:
            level = logging.INFO
            self._info_time = monotonic()
        message = f"{description}: {100 * n_finished // n_tasks}% ({n_finished} of {n_tasks} chunks)."
        logger.log(level, message, extra={"progress": (description, n_finished, n_tasks)})


class ComputeContext:
    """An array backend and a thread pool. The threads run inside a `with` block, which can be repeated or nested.

    Native libraries get one thread each and work is split into blocks of fixed size, so results don't depend on
    `n_threads`.
    """

    def __init__(
        self, backend: ArrayBackend | None = None, n_threads: int = 1, progress: ProgressCallback | None = None
    ) -> None:
        self.backend: ArrayBackend = backend or NumpyBackend()
        self.progress: ProgressCallback = progress or ProgressLogger()
        self._pool = ThreadPool(n_threads)
        self._resources = ExitStack()
        self._depth = 0

    def __enter__(self) -> Self:
        self._depth += 1
        if self._depth > 1:
            return self
        self._resources.enter_context(limit_native_threads(ThreadpoolController()))
        self._resources.enter_context(self.backend.activate())
        self._resources.enter_context(self._pool)
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._resources.close()

    def get_backend(self, dtype: np.dtype[Any]) -> ArrayBackend:
        """Return the CPU backend if the device lacks `dtype`."""
        return self.backend if self.backend.supports(dtype) else NumpyBackend()

    def map[Result](
        self, task: Callable[[Any], Result], items: Iterable[Any], description: str = "Computing"
    ) -> list[Result]:
        """Apply `task` to each item on the threads."""
        items = list(items)
        return self._pool.map(task, items, self._create_reporter(description, len(items)))

    def run_concurrently(self, *tasks: Callable[[], Any]) -> list[Any]:
        return self.map(call, tasks)

    def map_row_blocks(
        self, task: Callable[[slice], NDArray[Any]], n_rows: int, block_rows: int | None = None
    ) -> NDArray[Any]:
        """Return the array whose rows `block` are `task(block)`, computed on the threads."""
        blocks = make_slices(n_rows, block_rows or NumpyBackend.block_rows)
        if len(blocks) < 2:
            return task(slice(0, n_rows))
        first_row = task(slice(0, 1))
        result = np.empty((n_rows, *first_row.shape[1:]), first_row.dtype)

        def fill_block(block: slice) -> None:
            result[block] = task(block)

        self.map(fill_block, blocks)
        return result

    def map_distributed[Result](
        self,
        task: Callable[[Any, Any, ComputeContext], Result],
        shared: Any,
        items: Iterable[Any],
        description: str,
        *,
        has_dask_items: bool = False,
    ) -> list[Result]:
        """Run `task(shared, item, context)` on the Dask cluster if there is one, and otherwise on the threads."""
        if not has_dask_items and get_dask_client() is None:
            return self.map(lambda item: task(shared, item, self), items, description)
        items = list(items)
        payload = DaskPayload((task, shared, self.backend))
        results = map_on_dask(_run_on_worker, payload, items, task.__name__.strip("_"), self._pool.n_threads)
        report = self._create_reporter(description, len(items))
        collected = []
        for result in results:
            collected.append(result)
            report(len(collected))
        return collected

    def _create_reporter(self, description: str, n_tasks: int) -> Callable[[int], None]:
        report_time = monotonic()

        def report_progress(n_finished: int) -> None:
            nonlocal report_time
            if monotonic() - report_time >= PROGRESS_INTERVAL_SECONDS and n_finished < n_tasks:
                self.progress(description, n_finished, n_tasks)
                report_time = monotonic()

        return report_progress


def create_context(n_jobs: int | None = None, device: str | None = None) -> ComputeContext:
    """Create a context from the public options. A negative `n_jobs` counts back from the number of cores."""
    if n_jobs == 0:
        raise InputError("`n_jobs` must be a number of threads, or -1 or None for all cores, got 0.")
    n_threads = n_jobs if n_jobs and n_jobs > 0 else max(1, cpu_count() + 1 + (n_jobs or -1))
    return ComputeContext(None if device is None else TorchBackend(str(device)), n_threads)


_get_worker_libraries = cache(ThreadpoolController)  # finding the libraries takes longer than a small task


def _run_on_worker(payload: DaskPayload, item: Any) -> Any:
    """Run a task on one thread, because a Dask worker already runs one task per core."""
    task, shared, backend = payload.value
    with limit_native_threads(_get_worker_libraries()), backend.activate():
        return task(shared, item, ComputeContext(backend))
