import os
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
import scanpy as sc
from anndata.io import write_h5ad, write_zarr
from scipy import sparse

from sctopoprop import InputError
from sctopoprop.io import read_data, write_data


def write_with_method(adata, path, **options):
    write = adata.write_zarr if path.suffix == ".zarr" else adata.write
    write(path, **options)


def write_with_function(adata, path):
    write = write_zarr if path.suffix == ".zarr" else write_h5ad
    write(str(path), adata=adata)


def write_with_scanpy(adata, path):
    sc.io.write(path, adata)


@pytest.mark.parametrize("dask", [False, True])
@pytest.mark.parametrize("write", [write_data, write_with_method, write_with_function, write_with_scanpy])
def test_replace_data_own_source_keeps_file_and_object(data_files, source_path, write, dask):
    adata = read_data(source_path, dask=dask)
    view = adata[1:3]
    write(adata, source_path)
    data_files.assert_user_data(data_files.read_with_anndata(source_path))
    data_files.assert_matrices(adata)
    np.testing.assert_array_equal(data_files.load_matrix(view.X), data_files.counts[1:3])
    assert hasattr(adata.X, "compute") == dask
    assert list(source_path.parent.iterdir()) == [source_path]


@pytest.mark.parametrize("dask", [False, True])
def test_replace_data_view_is_written_and_parent_raises(data_files, source_path, dask):
    adata = read_data(source_path, dask=dask)
    write_with_method(adata[adata.obs_names > "b"], source_path)
    data_files.assert_matrices(data_files.read_with_anndata(source_path), rows=slice(2, None))
    with pytest.raises(InputError, match="was rewritten"):
        data_files.load_matrix(adata.X)


@pytest.mark.parametrize(
    "derive",
    [anndata.AnnData.copy, anndata.AnnData.to_memory, lambda adata: adata.raw.to_adata(), lambda adata: adata.T.T],
)
def test_replace_data_derived_object_keeps_x(data_files, source_path, derive):
    write_with_method(derive(read_data(source_path, dask=True)), source_path)
    saved = data_files.read_with_anndata(source_path)
    np.testing.assert_array_equal(saved.X.toarray(), data_files.counts)


def test_replace_data_lazy_transform_is_applied_once(data_files, source_path):
    adata = read_data(source_path, dask=True)
    sc.pp.log1p(adata)
    write_with_method(adata, source_path)
    for matrix in (adata.X, data_files.read_with_anndata(source_path).X):
        np.testing.assert_allclose(data_files.load_matrix(matrix), np.log1p(data_files.counts), rtol=1e-6)


def test_replace_data_selected_element_keeps_other_elements(data_files, source_path):
    adata = read_data(source_path)
    write_with_method(adata, source_path, use=anndata.acc.A.layers["dense"])
    data_files.assert_matrices(adata)
    data_files.assert_user_data(data_files.read_with_anndata(source_path))


def test_replace_data_failed_write_keeps_file_and_object(data_files, source_path):
    adata = read_data(source_path)
    adata.uns["unsupported"] = object()
    with pytest.raises(Exception, match="No method registered"):
        write_with_method(adata, source_path)
    data_files.assert_user_data(data_files.read_with_anndata(source_path))
    data_files.assert_matrices(adata)


def test_replace_data_result_update_keeps_all_readers(data_files, source_path):
    readers = [read_data(source_path), read_data(source_path, dask=True), data_files.read_and_annotate(source_path)]
    write_data(readers[-1], source_path, source=source_path, key="k")
    for adata in readers:
        data_files.assert_matrices(adata)


@pytest.mark.parametrize("is_backed", [False, True])
@pytest.mark.parametrize("has_source", [False, True])
def test_replace_data_h5ad_is_closed_before_rename(data_files, monkeypatch, is_backed, has_source):
    path = data_files.write_source("source.h5ad")
    adata = anndata.read_h5ad(path, backed="r") if is_backed else read_data(path)
    original_replace = Path.replace
    open_paths = []

    def record_open_paths(source, target):
        open_paths.append([Path(os.fsdecode(file.name)) for file in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)])
        return original_replace(source, target)

    monkeypatch.setattr(Path, "replace", record_open_paths)
    write_data(adata, path, source=path if has_source else None)
    assert path not in open_paths[-1]
    data_files.assert_matrices(adata)


def test_replace_data_backed_view_raises(data_files):
    path = data_files.write_source("source.h5ad")
    adata = anndata.read_h5ad(path, backed="r")
    with pytest.raises(InputError, match="to_memory"):
        write_data(adata[:2], path)


@pytest.mark.parametrize("uses_anndata_writer", [False, True])
@pytest.mark.parametrize("selection", [np.s_[::-1], np.s_[:, ::-1]])
def test_check_stored_shapes_reversed_view_keeps_source(data_files, tmp_path, selection, uses_anndata_writer):
    path = tmp_path / "cells.h5ad"
    anndata.AnnData(sparse.csr_matrix(data_files.counts)).write_h5ad(path)
    view = read_data(path)[selection]
    write = anndata.AnnData.write_h5ad if uses_anndata_writer else write_data
    with pytest.raises(InputError, match="arrays of indices instead of slices"):
        write(view, path)
    np.testing.assert_array_equal(anndata.read_h5ad(path).X.toarray(), data_files.counts)
