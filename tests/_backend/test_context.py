import threading

import numpy as np
import pytest

from sctopoprop import InputError
from sctopoprop._backend import context as context_module
from sctopoprop._backend.context import ComputeContext, create_context

TIMEOUT_SECONDS = 30


def test_map_nested_call_is_shared_with_waiting_thread():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def run_task(is_nested):
        barrier.wait()
        return context.map(lambda _: barrier.wait(), range(2)) if is_nested else [0, 1]

    with ComputeContext(n_threads=2) as context:
        for items in ([True, False], [False, True]):
            assert list(map(sorted, context.map(run_task, items))) == [[0, 1], [0, 1]]


def test_map_deep_nesting_uses_no_more_threads_than_allowed():
    def collect_threads(depth):
        parts = context.map(collect_threads, [depth - 1] * 4) if depth else []
        return {threading.get_ident()}.union(*parts)

    with ComputeContext(n_threads=3) as context:
        assert len(collect_threads(5)) <= 3


def test_map_several_errors_raises_that_of_first_item():
    second_failed = threading.Event()

    def raise_error(item):
        if item == 0:
            second_failed.wait(TIMEOUT_SECONDS)
        second_failed.set()
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"), ComputeContext(n_threads=2) as context:
        context.map(raise_error, range(10))


def test_map_reentered_context_runs_concurrently_in_order():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def wait_and_negate(value):
        barrier.wait()
        return -value

    context = ComputeContext(n_threads=2)
    for _ in range(2):
        with context:
            assert context.map(wait_and_negate, range(4)) == [0, -1, -2, -3]


@pytest.mark.parametrize("n_threads", [1, 2])
def test_map_raising_progress_callback_cancels_pending_tasks(monkeypatch, n_threads):
    monkeypatch.setattr(context_module, "PROGRESS_INTERVAL_SECONDS", 0)
    started_items = []

    def run_task(item):
        started_items.append(item)
        threading.Event().wait(0.01)

    def cancel_run(description, n_finished, n_tasks):
        raise InterruptedError(f"{description}: {n_finished} of {n_tasks}")

    context = ComputeContext(n_threads=n_threads, progress=cancel_run)
    with pytest.raises(InterruptedError, match=r"Waiting: \d+ of 1000"), context:
        context.map(run_task, range(1000), "Waiting")
    assert len(started_items) < 1000


@pytest.mark.parametrize("n_rows", [0, 3, 10])
def test_map_row_blocks_equals_single_call(n_rows):
    values = np.arange(2 * n_rows, dtype=np.float32).reshape(n_rows, 2)
    with ComputeContext(n_threads=2) as context:
        np.testing.assert_array_equal(
            context.map_row_blocks(lambda rows: -values[rows], n_rows, 4), -values, strict=True
        )


def test_create_context_zero_jobs_raises():
    with pytest.raises(InputError, match="n_jobs"):
        create_context(0)


def test_map_interrupt_ends_nested_map_of_other_thread():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)
    started_items = []

    def run_nested_task(item):
        started_items.append(item)
        threading.Event().wait(0.01)

    def run_task(_):
        barrier.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        context.map(run_nested_task, range(1000))

    with pytest.raises(KeyboardInterrupt), ComputeContext(n_threads=2) as context:
        context.map(run_task, range(2))
    assert len(started_items) < 1000
    assert context.map(abs, [-1, -2]) == [1, 2]
