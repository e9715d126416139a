import json

import numpy as np
import pytest

import sctopoprop as stp
from sctopoprop import benchmark
from sctopoprop.benchmark._run import PRESETS, BenchmarkPreset

TINY_PRESET = BenchmarkPreset(
    n_simulated_cells=400,
    n_seeds=1,
    n_sweep_seeds=1,
    max_dataset_cells=300,
    n_draws=2,
    n_holdout_draws=1,
    n_processes=1,
)


@pytest.fixture(scope="package", autouse=True)
def _register_tiny_preset():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(PRESETS, "tiny", TINY_PRESET)
        yield


@pytest.fixture(scope="package")
def dataset_path(tmp_path_factory):
    """A labelled file whose cell type names contain Markdown syntax."""
    adata = stp.datasets.lineage(350)
    type_names = np.array(["a | b", "<b>x</b>", "$y$", "z"])
    adata.obs = adata.obs[["condition", "time"]].assign(truth=type_names[adata.obs["cell_type"].cat.codes])
    adata.uns["citation"] = "Simulated cells"
    path = tmp_path_factory.mktemp("private") / "study.h5ad"
    stp.io.write_data(adata, path)
    return path


@pytest.fixture(scope="package")
def results_directory(tmp_path_factory, dataset_path):
    directory = tmp_path_factory.mktemp("run") / "results"
    benchmark.run(directory, size="tiny", data=[dataset_path], truth="truth")
    return directory


@pytest.fixture
def summary(results_directory):
    return json.loads((results_directory / "summary.json").read_bytes())


@pytest.fixture
def make_speed_record():
    def make_record(case_name, n_cells, seconds, peak_gb=1.0, **extra_fields):
        return {
            "case": case_name,
            "cells": n_cells,
            "ours": {"seconds": seconds, "peak_gb": peak_gb},
            "source": "blood",
            "provenance": {"machine": "a laptop", "versions": {}},
            **extra_fields,
        }

    return make_record
