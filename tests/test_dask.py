"""On-disk data, Dask arrays and Dask clusters give the same labels as in-memory data."""

import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import sctopoprop as stp
from sctopoprop._backend import chunks
from sctopoprop._backend.context import ComputeContext
from sctopoprop._backend.dask_map import get_dask_client
from sctopoprop._core.neighbors.search import SearchParams
from sctopoprop.cli import main
from sctopoprop.io import _read_data

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

N_GENES = 120
CHUNK_ROWS = 400


def make_counts_adata(n_cells, dense=False):
    """Return counts of three cell types, with five labels per type in `obs["labels"]`."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.6, 2, (3, N_GENES))
    class_indices = rng.integers(3, size=n_cells)
    counts = rng.poisson(rates[class_indices]).astype(np.float32)
    truth = pd.Categorical.from_codes(class_indices, list("ABC"))
    obs = pd.DataFrame({"truth": truth}, index=[f"cell{index}" for index in range(n_cells)])
    obs["labels"] = obs["truth"].groupby(obs["truth"], observed=True).head(5)
    var = pd.DataFrame(index=[f"gene{index}" for index in range(N_GENES)])
    return anndata.AnnData(counts if dense else sparse.csr_matrix(counts), obs, var)


def assert_same_annotation(actual, expected):
    assert list(actual.obs["stp"].astype(str)) == list(expected.obs["stp"].astype(str))
    np.testing.assert_allclose(actual.obsm["stp_probs"], expected.obsm["stp_probs"], atol=1e-3)


def record_read_sizes(monkeypatch, matrix):
    """Return a list that receives the row count of each read of `matrix`. Loading it whole fails the test."""
    row_counts = []
    matrix_class = type(matrix)
    read_rows = matrix_class.__getitem__

    def read_and_record(self, rows):
        values = read_rows(self, rows)
        if self.shape == matrix.shape:
            row_counts.append(values.shape[0])
        return values

    monkeypatch.setattr(matrix_class, "__getitem__", read_and_record)
    for method_name in ("to_memory", "__array__"):
        if hasattr(matrix_class, method_name):
            monkeypatch.setattr(matrix_class, method_name, lambda *_, **__: pytest.fail("X was loaded into memory"))
    return row_counts


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("source", ["h5ad", "zarr", "backed"])
def test_tools_on_disk_matrix_is_read_in_chunks(tmp_path, monkeypatch, source, dense):
    monkeypatch.setattr(_read_data, "MAX_IN_MEMORY_VALUES", 0)
    monkeypatch.setattr(chunks, "SPARSE_CHUNK_ROWS", CHUNK_ROWS)
    in_memory = make_counts_adata(1500, dense)
    path = tmp_path / ("data.zarr" if source == "zarr" else "data.h5ad")
    stp.io.write_data(in_memory, path)
    on_disk = anndata.read_h5ad(path, backed="r") if source == "backed" else stp.io.read_data(path)
    row_counts = record_read_sizes(monkeypatch, on_disk.X)

    for adata in (in_memory, on_disk):
        stp.tl.propagate(adata, "labels")
    assert_same_annotation(on_disk, in_memory)
    for adata in (in_memory, on_disk):
        stp.tl.predict(adata, stp.tl.fit(adata, "labels"))
    assert_same_annotation(on_disk, in_memory)
    assert max(row_counts) == CHUNK_ROWS


@pytest.fixture(scope="module")
def large_dataset(tmp_path_factory):
    """Return a file that is large enough for a distributed neighbor search, and its in-memory results."""
    adata = make_counts_adata(SearchParams().max_exact_points + 500)
    path = tmp_path_factory.mktemp("large") / "data.zarr"
    stp.io.write_data(adata, path)
    propagated = adata.copy()
    stp.tl.propagate(propagated, "labels")
    assert (propagated.obs["stp"].astype(str) == adata.obs["truth"].astype(str)).mean() > 0.95
    model = stp.tl.fit(make_counts_adata(600), "truth")
    predicted = adata.copy()
    stp.tl.predict(predicted, model)
    return SimpleNamespace(path=path, propagated=propagated, model=model, predicted=predicted)


@pytest.fixture(scope="module")
def cluster():
    # The scheduler serves HTTP even without the dashboard, so that port is bound to loopback too.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


def collect_task_names(client, tool, *arguments):
    """Return the names of the tasks that the workers completed during a call of `tool`."""
    with distributed.get_task_stream(client) as stream:
        tool(*arguments)
    return {dask.utils.key_split(task["key"]) for task in stream.data if task["status"] == "OK"}


def test_propagate_dask_array_without_cluster_equals_in_memory(large_dataset):
    adata = stp.io.read_data(large_dataset.path, dask=True)
    stp.tl.propagate(adata, "labels")
    assert_same_annotation(adata, large_dataset.propagated)


@pytest.mark.parametrize("is_dask_array", [True, False])
def test_tools_with_client_run_on_workers(large_dataset, client, is_dask_array):
    adata = stp.io.read_data(large_dataset.path, dask=is_dask_array)
    assert {"process_chunk", "query_indexed_points"} <= collect_task_names(client, stp.tl.propagate, adata, "labels")
    assert_same_annotation(adata, large_dataset.propagated)
    assert {"process_chunk", "score_chunk"} <= collect_task_names(client, stp.tl.predict, adata, large_dataset.model)
    assert_same_annotation(adata, large_dataset.predicted)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("file_name", ["data.h5ad", "data.zarr"])
def test_annotate_command_scheduler_flag_uses_cluster(tmp_path, cluster, file_name, dense):
    expected = make_counts_adata(600, dense)
    input_path = tmp_path / file_name
    output_path = tmp_path / "output.h5ad"
    stp.io.write_data(expected, input_path)
    stp.tl.propagate(expected, "labels")
    initial_task_count = cluster.scheduler.n_tasks
    arguments = ["annotate", str(input_path), "--labels", "labels", "-o", str(output_path)]
    assert main([*arguments, "--scheduler", cluster.scheduler_address]) == 0
    assert cluster.scheduler.n_tasks > initial_task_count
    assert get_dask_client() is None
    actual = anndata.read_h5ad(output_path)
    assert_same_annotation(actual, expected)
    assert abs(actual.X - expected.X).max() == 0


def test_predict_nan_on_worker_raises_input_error(client):
    adata = make_counts_adata(600)
    model = stp.tl.fit(adata, "labels")
    adata.X.data[-1] = np.nan
    with pytest.raises(stp.InputError, match="NaN"):
        stp.tl.predict(adata, model)


def test_worker_task_uses_one_blas_thread_and_restores_limit(client):
    def get_blas_thread_counts(*_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def set_two_thread_limit():
        ComputeContext()  # loads the BLAS libraries
        # The thread that sets a limit controls it until that thread exits.
        with ThreadPoolExecutor(1) as executor:
            executor.submit(threadpool_limits, 2)

    client.run(set_two_thread_limit)
    assert ComputeContext().map_distributed(get_blas_thread_counts, None, range(4), "Counting threads") == [{1}] * 4
    assert list(client.run(get_blas_thread_counts).values()) == [{2}, {2}]


def test_propagate_worker_exit_gives_same_result(large_dataset, client, tmp_path, monkeypatch):
    initial_workers = set(client.nthreads())
    exit_marker_path = tmp_path / "exited"
    map_distributed = ComputeContext.map_distributed

    def map_with_worker_exit(context, task, shared, items, description, **options):
        if task.__name__ != "query_indexed_points":
            return map_distributed(context, task, shared, items, description, **options)

        def run_or_exit(shared, indexed_item, worker_context):
            index, item = indexed_item
            if index == 4 and not exit_marker_path.exists():
                exit_marker_path.touch()
                os._exit(1)  # ends this worker's process, and loses the results that it holds
            return task(shared, item, worker_context)

        return map_distributed(context, run_or_exit, shared, enumerate(items), description)

    monkeypatch.setattr(ComputeContext, "map_distributed", map_with_worker_exit)
    adata = stp.io.read_data(large_dataset.path, dask=True)
    stp.tl.propagate(adata, "labels")
    assert exit_marker_path.exists()
    assert initial_workers - set(client.nthreads())
    assert_same_annotation(adata, large_dataset.propagated)
    client.wait_for_workers(2)
