import os
import stat
import subprocess
import sys

import anndata
import h5py
import pytest

from sctopoprop import InputError
from sctopoprop.io import read_data, write_data

requires_posix = pytest.mark.skipif(os.name != "posix", reason="requires POSIX file modes and resource limits")
TIMEOUT_SECONDS = 120


@pytest.mark.parametrize("compat", ["0.13", "0.14"])
@pytest.mark.parametrize("output_name", ["a.h5ad", "b.h5ad", "a.zarr", "b.zarr"])
@pytest.mark.parametrize("source_name", ["a.h5ad", "a.zarr"])
def test_write_data_with_source_saves_results_and_user_data(data_files, tmp_path, source_name, output_name, compat):
    source = data_files.write_source(source_name, compat)
    write_data(data_files.read_and_annotate(source), tmp_path / output_name, source=source, key="k")
    saved = data_files.read_with_anndata(tmp_path / output_name)
    data_files.assert_user_data(saved)
    data_files.assert_new_results(saved)
    assert {path.name for path in tmp_path.iterdir()} == {source_name, output_name}


@requires_posix
@pytest.mark.parametrize("has_source", [False, True])
def test_write_data_private_source_keeps_modes(data_files, source_path, has_source):
    for path in [source_path, *source_path.rglob("*")]:
        path.chmod(0o700 if path.is_dir() else 0o600)
    adata = data_files.read_and_annotate(source_path)
    write_data(adata, source_path, source=source_path if has_source else None, key="k")
    for path in [source_path, *source_path.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path


@pytest.mark.parametrize("has_source", [False, True])
def test_write_data_lazy_object_is_saved_to_its_store(data_files, has_source):
    path = data_files.write_source("source.zarr")
    adata = anndata.experimental.read_lazy(path)
    adata.obs["stp_prob"] = data_files.counts[:, 0]
    write_data(adata, path, source=path if has_source else None)
    saved = anndata.read_zarr(path)
    data_files.assert_user_data(saved)
    assert list(saved.obs["stp"]) == list("oooo")
    assert list(saved.obs["stp_prob"]) == list(data_files.counts[:, 0])
    data_files.assert_user_data(adata.to_memory())


def test_write_data_null_raw_of_source_is_removed(tmp_path):
    path = tmp_path / "cells.h5ad"
    with h5py.File(path, "w") as file:
        anndata.io.write_elem(file, "/", anndata.AnnData(shape=(2, 3)))
        anndata.io.write_elem(file, "raw", None)
    write_data(read_data(path), path, source=path)
    with h5py.File(path) as file:
        assert "raw" not in file


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("output.h5ad", "cell names differ"),
        ("output.loom", "must be .h5ad or .zarr"),
        ("images.zarr", "would replace a directory"),
        ("counts.h5ad", "would replace an HDF5 file"),
    ],
)
def test_write_data_invalid_output_raises(data_files, tmp_path, name, expected_message):
    source = data_files.write_source("source.h5ad")
    (tmp_path / "images.zarr/slides").mkdir(parents=True)
    with h5py.File(tmp_path / "counts.h5ad", "w") as file:
        file.create_group("matrix")
    with pytest.raises(InputError, match=expected_message):
        write_data(anndata.read_h5ad(source)[::-1], tmp_path / name, source=source)


def test_write_data_output_inside_source_raises(data_files):
    source = data_files.write_source("source.zarr")
    with pytest.raises(InputError, match="inside `source`"):
        write_data(read_data(source), source / "output.zarr", source=source)


@requires_posix
def test_write_data_file_size_limit_is_reported_without_crash(data_files, tmp_path):
    sources = [data_files.write_source(name) for name in ("source.h5ad", "source.zarr")]
    program = """
import os, resource, sys
import numpy as np
from sctopoprop.io import read_data, write_data
h5ad_path, zarr_path = sys.argv[1:]
adata = read_data(h5ad_path)
adata.uns["stp"] = {str(seed): np.random.default_rng(seed).random(100 * seed) for seed in range(1, 20)}
size = os.path.getsize(h5ad_path)
cases = [(h5ad_path, limit) for limit in range(size // 2, size + 100_000, 5000)] + [(zarr_path, 2000)]
for path, limit in cases:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    for source in (path, None):
        try:
            write_data(adata, path, source=source)
            print("written")
        except OSError as error:
            print(error.strerror)
"""
    command = [sys.executable, "-c", program, *sources]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert result.stderr == ""
    assert result.returncode == 0
    assert set(result.stdout.splitlines()) == {f"Cannot write {path}: File too large" for path in sources}
    assert sorted(tmp_path.iterdir()) == sources
    for path in sources:
        data_files.assert_user_data(data_files.read_with_anndata(path))
