import anndata
import h5py
import numpy as np
import pytest
from scipy import sparse

from sctopoprop.io import read_data


@pytest.mark.parametrize("chunks", [None, (2, 3), (7, 1)])
@pytest.mark.parametrize("dtype", ["uint8", ">f4", "float64", "bool"])
def test_source_store_dense_selection_matches_numpy(data_files, tmp_path, chunks, dtype):
    expected = np.random.default_rng(0).integers(0, 5, (7, 5)).astype(dtype)
    with h5py.File(tmp_path / "cells.h5ad", "w") as file:
        anndata.io.write_elem(file, "/", anndata.AnnData(shape=expected.shape))
        anndata.io.write_elem(file, "X", expected, dataset_kwargs={"chunks": chunks})
    matrix = read_data(tmp_path / "cells.h5ad").X
    for selection in (np.s_[:], np.s_[3:6], np.s_[:, 4], np.s_[6, 1:], np.s_[[5, 0], :]):
        np.testing.assert_array_equal(matrix[selection], expected[selection])


@pytest.mark.parametrize("density", [0, 0.5])
@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
def test_source_store_sparse_dask_array_matches_scipy(data_files, tmp_path, sparse_format, density):
    expected = sparse.random(7, 5, density, format=sparse_format, rng=0)
    anndata.AnnData(expected).write_zarr(tmp_path / "cells.zarr")
    matrix = read_data(tmp_path / "cells.zarr", dask=True).X
    np.testing.assert_array_equal(data_files.load_matrix(matrix), expected.toarray())


def test_source_store_assignment_raises(source_path):
    with pytest.raises(ValueError, match="read-only"):
        read_data(source_path).layers["dense"][0] = 1


def test_source_group_array_is_accepted_by_h5py(data_files, source_path, tmp_path):
    with h5py.File(tmp_path / "export.h5", "w") as file:
        file.create_dataset("counts", data=read_data(source_path).layers["dense"])
        np.testing.assert_array_equal(file["counts"], data_files.counts)
