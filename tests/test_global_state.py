"""The package's use of threads, and the process-wide settings that it must leave unchanged."""

import logging
import os
import queue
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from threadpoolctl import threadpool_info, threadpool_limits

import sctopoprop as stp
from sctopoprop._backend import context
from sctopoprop._backend.numpy_backend import NumpyBackend
from sctopoprop._core.methods.auto.classifier import AutoClassifier
from sctopoprop.cli import main

TIMEOUT_SECONDS = 60


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def set_blas_limit(n_threads):
    # The thread that sets a limit controls it until that thread exits.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(threadpool_limits, n_threads, "blas").result()


def get_global_state():
    loggers = [logging.getLogger(), logging.getLogger("sctopoprop")]
    return {
        "thread_limits": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "logging": [(logger.level, logger.propagate, list(logger.handlers)) for logger in loggers],
        "rcParams": {name: value for name, value in matplotlib.rcParams.copy().items() if name != "backend"},
        "warnings": (list(warnings.filters), warnings.showwarning),
        "random_state": repr(np.random.get_state()),  # noqa: NPY002
        "floating_point_errors": np.geterr(),
        "environment": dict(os.environ),
        "pool_threads": [thread for thread in threading.enumerate() if thread.name.startswith("ThreadPoolExecutor")],
    }


def run_overlapping_contexts():
    """Open a compute context in each of two threads, and close the older one first.

    Return the BLAS thread counts while only the newer one is open.
    """
    first_context = context.create_context()
    second_context = context.create_context()
    with ThreadPoolExecutor(1) as first_thread, ThreadPoolExecutor(1) as second_thread:
        first_thread.submit(first_context.__enter__).result()
        second_thread.submit(second_context.__enter__).result()
        first_thread.submit(first_context.__exit__, None, None, None).result()
        thread_counts = get_blas_thread_counts()
        second_thread.submit(second_context.__exit__, None, None, None).result()
    return thread_counts


@pytest.mark.parametrize(("n_jobs", "expected_worker_counts"), [(1, {0}), (3, {1, 2, 3})])
def test_propagate_n_jobs_limits_threads_and_keeps_result(monkeypatch, n_jobs, expected_worker_counts):
    monkeypatch.setattr(NumpyBackend, "block_rows", 128)
    expected = stp.datasets.lineage(1500)
    actual = expected.copy()
    labels = expected.obs.groupby("cell_type", observed=True)["cell_type"].head(5)
    stp.tl.propagate(expected, labels, n_jobs=2)
    threads = set()
    to_host = NumpyBackend.to_host

    def record_thread(self, array):
        threads.add(threading.current_thread())
        return to_host(self, array)

    monkeypatch.setattr(NumpyBackend, "to_host", record_thread)
    stp.tl.propagate(actual, labels, n_jobs=n_jobs)
    assert len(threads - {threading.current_thread()}) in expected_worker_counts
    np.testing.assert_array_equal(actual.obsm["stp_probs"], expected.obsm["stp_probs"])


def test_compute_context_overlapping_use_restores_blas_limit():
    original_limit = max(get_blas_thread_counts())
    set_blas_limit(2)
    try:
        assert run_overlapping_contexts() == {1}
        assert get_blas_thread_counts() == {2}
    finally:
        set_blas_limit(original_limit)


def test_fit_overlapping_calls_leave_warning_filters_unchanged(monkeypatch):
    def fit_model():
        stp.tl.fit(stp.datasets.lineage(400), "cell_type", n_jobs=1)

    resume_events = queue.SimpleQueue()
    thread_state = threading.local()
    fit_classifier = AutoClassifier.fit

    def pause_once_and_fit(*arguments, **options):
        if not hasattr(thread_state, "resume_event"):
            thread_state.resume_event = threading.Event()
            resume_events.put(thread_state.resume_event)
            thread_state.resume_event.wait(TIMEOUT_SECONDS)
        return fit_classifier(*arguments, **options)

    # The first call imports libraries, which add filters of their own.
    fit_model()
    monkeypatch.setattr(AutoClassifier, "fit", pause_once_and_fit)
    expected = list(warnings.filters)
    with ThreadPoolExecutor(2) as executor:
        paused_calls = [(executor.submit(fit_model), resume_events.get(timeout=TIMEOUT_SECONDS)) for _ in range(2)]
        for future, resume_event in paused_calls:
            resume_event.set()
            future.result()
    assert warnings.filters == expected


def test_thread_map_long_pass_logs_progress(monkeypatch, caplog):
    monkeypatch.setattr(context, "PROGRESS_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(context, "LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.INFO, "sctopoprop"):
        assert context.ComputeContext().map(abs, [-1, -2, -3, -4]) == [1, 2, 3, 4]
    assert re.findall(r"\d+%", " ".join(caplog.messages)) == ["25%", "50%", "75%"]


def run_workflow(directory):
    adata = stp.datasets.lineage(400)
    stp.tl.propagate(adata, "cell_type", n_jobs=2)
    stp.tl.suggest(adata, 5)
    stp.tl.predict(adata, stp.tl.fit(adata, "cell_type", method="stdd"), adapt=True)
    stp.pl.annotation(adata, show=False)
    pyplot.close("all")
    stp.io.write_data(adata, directory / "data.h5ad")
    with pytest.raises(stp.InputError):
        stp.tl.propagate(adata, "cell_type", use_rep="absent")
    assert main(["suggest", str(directory / "data.h5ad"), "-o", str(directory / "sheet.csv")]) == 0


def test_workflow_leaves_global_state_unchanged(tmp_path):
    # Other libraries change some settings on import. The first run imports them, and its changes are reverted.
    with warnings.catch_warnings(), matplotlib.rc_context(), threadpool_limits(2):
        run_workflow(tmp_path)
    with threadpool_limits(2):
        np.random.random()  # noqa: NPY002 (advances the state, so that reseeding is detected)
        expected = get_global_state()
        run_workflow(tmp_path)
        assert get_global_state() == expected
    assert not logging.getLogger("sctopoprop").handlers
