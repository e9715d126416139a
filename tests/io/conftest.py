"""Fixtures for the h5ad and zarr tests."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

from sctopoprop.io import read_data


@dataclass(frozen=True)
class DataFiles:
    """Writes and checks small data sets that have a sparse X and raw.X, a dense layer and earlier results."""

    directory: Path
    counts: np.ndarray

    def build_adata(self):
        obs = pd.DataFrame({"stp": pd.Categorical(list("oooo")), "stp_old": 1, "stpx": 2}, index=list("abcd"))
        adata = anndata.AnnData(sparse.csr_matrix(self.counts), obs, layers={"dense": self.counts})
        adata.obsp["user"] = sparse.eye(adata.n_obs, format="csr")
        adata.uns.update(user=1, stp={"run": "old"})
        adata.raw = adata.copy()
        return adata

    def write_source(self, name, compat="0.13", zarr_format=3):
        path = self.directory / name
        if path.suffix == ".h5ad":
            self.build_adata().write_h5ad(path, compat=compat)
            return path
        anndata.io.write_elem(zarr.create_group(path, zarr_format=zarr_format), "/", self.build_adata(), compat=compat)
        self.consolidate_metadata(path)
        return path

    def read_and_annotate(self, path):
        adata = read_data(path)
        del adata.obs["stp_old"]
        adata.obs["stp"] = pd.Categorical(["T", "B", None, "T"])
        adata.obs["k_prob"] = 0.5
        adata.obsm["X_k_pca"] = self.counts
        adata.uns["stp"] = {"run": "new"}
        return adata

    def assert_matrices(self, adata, rows=slice(None)):
        for matrix in (adata.X, adata.raw.X, adata.layers["dense"]):
            np.testing.assert_array_equal(self.load_matrix(matrix), self.counts[rows])

    def assert_user_data(self, adata):
        self.assert_matrices(adata)
        assert adata.uns["user"] == 1
        assert adata.obsp["user"].nnz == adata.n_obs
        assert list(adata.obs["stpx"]) == [2] * adata.n_obs

    def assert_new_results(self, adata):
        assert set(adata.obs) == {"stp", "stpx", "k_prob"}
        assert adata.uns["stp"] == {"run": "new"}
        assert list(adata.obs["stp"].cat.codes) == [1, 0, -1, 1]
        np.testing.assert_array_equal(adata.obsm["X_k_pca"], self.counts)

    @staticmethod
    def consolidate_metadata(path):
        with warnings.catch_warnings(action="ignore", category=zarr.errors.ZarrUserWarning):
            zarr.consolidate_metadata(path)

    @staticmethod
    def read_with_anndata(path):
        return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)

    @staticmethod
    def load_matrix(matrix):
        values = matrix.compute(scheduler="threads") if hasattr(matrix, "compute") else matrix[:]
        return values.toarray() if sparse.issparse(values) else values


@pytest.fixture
def data_files(tmp_path, monkeypatch):
    """Provide `DataFiles`, and leave every matrix on disk in several chunks."""
    monkeypatch.setattr("sctopoprop.io._read_data.MAX_IN_MEMORY_VALUES", 0)
    monkeypatch.setattr("sctopoprop.io._source_store.MIN_CHUNK_VALUES", 8)
    return DataFiles(tmp_path, np.arange(12, dtype=np.float32).reshape(4, 3))


@pytest.fixture(params=["source.h5ad", "source.zarr"])
def source_path(request, data_files):
    return data_files.write_source(request.param)
