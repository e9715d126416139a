"""A thread pool for nested parallel maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Condition, Thread
from typing import Any, Self


@dataclass(eq=False)
class _Job:
    task: Callable[[Any], Any]
    items: Sequence[Any]
    n_started: int = 0
    results: dict[int, Any] = field(default_factory=dict)
    errors: dict[int, BaseException] = field(default_factory=dict)

    @property
    def has_pending_items(self) -> bool:
        return self.n_started < len(self.items) and not self.errors

    @property
    def is_finished(self) -> bool:
        return not self.has_pending_items and len(self.results) + len(self.errors) >= self.n_started


class ThreadPool:
    """The threads exist inside a `with` block, and the caller of `map` is one of them.

    A thread that waits in `map` runs items of the maps that started later. So unlike with `ThreadPoolExecutor`, a
    task can call `map` without a deadlock, and no thread is woken just to collect a result.
    """

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._condition = Condition()
        self._jobs: list[_Job] = []
        self._workers: list[Thread] = []
        self._is_closing = False

    def __enter__(self) -> Self:
        self._workers = [Thread(target=self._serve_jobs, daemon=True) for _ in range(self.n_threads - 1)]
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        """After an interrupt, other threads can still be in nested maps. Those end at their next item."""
        with self._condition:
            self._is_closing = True
            self._condition.notify_all()
        for worker in self._workers:
            worker.join()
        self._is_closing = False

    def map[Result](
        self, task: Callable[[Any], Result], items: Sequence[Any], report: Callable[[int], None]
    ) -> list[Result]:
        """Return the results in order, or raise the first error. The calling thread passes their count to `report`."""
        job = _Job(task, items)
        with self._condition:
            self._jobs.append(job)
            if len(items) > 1:
                self._condition.notify_all()
        try:
            while self._run_item(job):
                report(len(job.results))
        finally:
            with self._condition:
                self._jobs.remove(job)
        if job.errors:
            raise job.errors[min(job.errors)]
        return [job.results[index] for index in range(len(items))]

    def _serve_jobs(self) -> None:
        while self._run_item(None):
            pass

    def _run_item(self, awaited_job: _Job | None) -> bool:
        """Run the next item. Return False once `awaited_job` is finished or, if it is None, the pool closes."""
        with self._condition:
            while True:
                if self._is_closing and awaited_job:
                    raise InterruptedError("The thread pool was closed during a map.")
                if awaited_job.is_finished if awaited_job else self._is_closing:
                    return False
                jobs = self._jobs[self._jobs.index(awaited_job) if awaited_job else 0 :]
                if job := next((job for job in jobs if job.has_pending_items), None):
                    break
                self._condition.wait()
            index = job.n_started
            job.n_started += 1
        try:
            job.results[index] = job.task(job.items[index])
        except BaseException as error:
            job.errors[index] = error
            if not isinstance(error, Exception) and awaited_job:  # a signal must not wait for other items
                raise
        finally:
            if job is not awaited_job and job.is_finished:
                with self._condition:
                    self._condition.notify_all()
        return True
