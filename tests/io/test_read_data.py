import anndata
import h5py
import numpy as np
import pytest
from scipy import sparse

from sctopoprop import InputError
from sctopoprop.io import read_data, write_data


def write_seuratdisk_file(path, counts):
    """Write SeuratDisk's layout: no encoding on the root, a subset of the genes in X, no attributes on raw/var."""
    indices = {"obs": list("abcd"), "var": ["CD3D"], "raw/var": ["CD3D", "CD19", "NKG7"]}
    with h5py.File(path, "w") as file:
        file["X"] = counts[:, :1]
        file["raw/X"] = counts
        for name, index in indices.items():
            file.create_dataset(f"{name}/_index", data=index, dtype=h5py.string_dtype())
        for name in ("obs", "var"):
            file[name].attrs.update({"_index": "_index", "column-order": []})
            file[name].attrs.update({"encoding-type": "dataframe", "encoding-version": "0.1.0"})


@pytest.mark.parametrize("dask", [False, True])
@pytest.mark.parametrize("compat", ["0.13", "0.14"])
@pytest.mark.parametrize("name", ["source.h5ad", "source.zarr"])
def test_read_data_large_matrices_stay_on_disk(data_files, name, compat, dask):
    adata = read_data(data_files.write_source(name, compat), dask=dask)
    for matrix in (adata.X, adata.raw.X, adata.layers["dense"]):
        assert not isinstance(matrix, np.ndarray | sparse.spmatrix | sparse.sparray)
        assert hasattr(matrix, "compute") == dask
    data_files.assert_user_data(adata)
    data_files.assert_matrices(adata[[3, 0]].copy(), rows=[3, 0])
    data_files.assert_matrices(adata.to_memory())


@pytest.mark.filterwarnings("error")
def test_read_data_seuratdisk_file_has_raw_gene_names_and_is_writable(data_files, tmp_path):
    path = tmp_path / "seurat.h5ad"
    write_seuratdisk_file(path, data_files.counts)
    adata = read_data(path)
    adata.obs["stp"] = list("TTBB")
    write_data(adata, path, source=path)
    saved = anndata.read_h5ad(path)
    assert list(saved.raw.var_names) == ["CD3D", "CD19", "NKG7"]
    assert list(saved.obs["stp"]) == list("TTBB")
    np.testing.assert_array_equal(saved.raw.X, data_files.counts)


def test_read_data_without_x_returns_annotations(tmp_path):
    write_data(anndata.AnnData(obs={"count": [1, 2]}), tmp_path / "cells.h5ad")
    adata = read_data(tmp_path / "cells.h5ad")
    assert adata.X is None
    assert list(adata.obs["count"]) == [1, 2]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("absent.h5ad", "no such file"), ("cut.h5ad", "truncated"), ("text.h5ad", "is not an"), ("empty.h5", "is not an")],
)
def test_read_data_unreadable_file_raises(data_files, tmp_path, name, expected_message):
    (tmp_path / "cut.h5ad").write_bytes(data_files.write_source("source.h5ad").read_bytes()[:3000])
    (tmp_path / "text.h5ad").write_text("text")
    h5py.File(tmp_path / "empty.h5", "w").close()
    with pytest.raises(InputError, match=expected_message):
        read_data(tmp_path / name)


def test_read_data_unknown_encoding_is_named(data_files):
    path = data_files.write_source("source.h5ad")
    with h5py.File(path, "r+") as file:
        file["uns/user"].attrs["encoding-type"] = "future-encoding"
    with pytest.raises(InputError, match=r"future-encoding.*'user'"):
        read_data(path)
