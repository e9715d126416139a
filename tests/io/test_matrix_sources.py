import os
import pickle
import shutil
import subprocess
import sys

import pytest

from sctopoprop import InputError
from sctopoprop.io import read_data

requires_posix = pytest.mark.skipif(os.name != "posix", reason="Windows cannot replace an open file")
TIMEOUT_SECONDS = 120


def assert_matrices_raise(data_files, adata):
    for matrix in (adata.X, adata.raw.X, adata.layers["dense"]):
        with pytest.raises(InputError, match="Call read_data again"):
            data_files.load_matrix(matrix)


@requires_posix
def test_read_selection_after_rewrite_by_other_process_raises(data_files, source_path):
    readers = [read_data(source_path), read_data(source_path, dask=True)]
    data_files.assert_matrices(readers[0])
    file_format = source_path.suffix.removeprefix(".")
    program = f"import sys, anndata; anndata.read_{file_format}(sys.argv[1])[::-1].write_{file_format}(sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, source_path], check=True, timeout=TIMEOUT_SECONDS)
    data_files.assert_matrices(read_data(source_path), rows=slice(None, None, -1))
    for adata in readers:
        assert_matrices_raise(data_files, adata)


def test_read_selection_deleted_store_raises(data_files):
    path = data_files.write_source("source.zarr")
    adata = read_data(path)
    shutil.rmtree(path)
    assert_matrices_raise(data_files, adata)


@requires_posix
def test_read_selection_atomically_replaced_h5ad_returns_original_values(data_files, tmp_path):
    path = data_files.write_source("source.h5ad")
    adata = read_data(path)
    data_files.build_adata()[::-1].write_h5ad(tmp_path / "reversed.h5ad")
    (tmp_path / "reversed.h5ad").replace(path)
    data_files.assert_matrices(adata)


def test_read_selection_truncated_chunk_raises_one_line(data_files):
    path = data_files.write_source("source.zarr")
    adata = read_data(path)
    os.truncate(path / "X/data/c/0", 10)
    with pytest.raises(InputError, match=r"^Cannot read /X/data from .*source\.zarr: .*$"):
        adata.X[:]


def test_matrix_source_pickled_copy_checks_version(data_files, source_path):
    pickled = pickle.dumps(read_data(source_path, dask=True))
    data_files.assert_matrices(pickle.loads(pickled))
    data_files.build_adata()[::-1].write_h5ad(source_path.with_name("reversed.h5ad"))
    source_path.rename(source_path.with_name("moved"))
    source_path.with_name("reversed.h5ad").replace(source_path)
    assert_matrices_raise(data_files, pickle.loads(pickled))
