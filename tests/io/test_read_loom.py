import anndata
import h5py
import numpy as np
import pytest

from sctopoprop import InputError
from sctopoprop.io import _read_loom, read_data, write_data

COUNTS = np.array([[1, 0, 2], [0, 3, 0], [4, 0, 0], [0, 5, 6]])
CELLS = ["s1:AAACx", "s1:AAAGx", "s1:AACCx", "s1:AAGGx"]
GENES = ["CD3D", "CD19", "MS4A1"]


@pytest.fixture
def loom_path(tmp_path):
    path = tmp_path / "cells.loom"
    with h5py.File(path, "w") as file:
        file.create_dataset("matrix", data=COUNTS.T, chunks=(2, 2))
        file["layers/spliced"] = 2 * COUNTS.T.astype("uint16")
        file["col_attrs/CellID"] = np.array(CELLS, dtype="S")
        file["col_attrs/escaped"] = np.array(["&#947;&#948; T", "B", "B", "B"], dtype="S")
        file["col_attrs/utf8"] = np.array(["γδ T", "B", "B", "B"], dtype=h5py.string_dtype())
        file["col_attrs/CD4/CD8"] = np.arange(4.0)
        file["col_attrs/X_umap"] = np.arange(8.0).reshape(4, 2)
        file["col_attrs/Embedding"] = np.ones(4, dtype=[("_X", "f4"), ("_Y", "f4")])
        file["row_attrs/Gene"] = np.array(GENES, dtype="S")
        file["row_attrs/Accession"] = np.array(["E1", "E2", "E3"], dtype="S")
    return path


@pytest.mark.parametrize("max_block_values", [1, 12, 1000])
def test_read_data_loom_gives_sparse_cells_by_genes(loom_path, monkeypatch, max_block_values):
    monkeypatch.setattr(_read_loom, "MAX_BLOCK_VALUES", max_block_values)
    adata = read_data(loom_path)
    assert list(adata.obs_names) == CELLS
    assert list(adata.var_names) == GENES
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS)
    np.testing.assert_array_equal(adata.layers["spliced"].toarray(), 2 * COUNTS)


def test_write_data_loom_source_keeps_attributes(loom_path, tmp_path):
    write_data(read_data(loom_path), tmp_path / "output.h5ad", source=loom_path)
    adata = anndata.read_h5ad(tmp_path / "output.h5ad")
    assert adata.obs.iloc[0].to_dict() == {"escaped": "γδ T", "utf8": "γδ T", "CD4_CD8": 0}
    assert list(adata.var["Accession"]) == ["E1", "E2", "E3"]
    np.testing.assert_array_equal(adata.obsm["X_umap"], np.arange(8.0).reshape(4, 2))
    assert list(adata.obsm["Embedding"]["_X"]) == [1] * 4


def test_read_data_loom_attribute_of_wrong_length_raises(loom_path):
    with h5py.File(loom_path, "r+") as file:
        file["col_attrs/batch"] = [1, 2]
    with pytest.raises(InputError, match=r"col_attrs/batch .* expected 4 rows"):
        read_data(loom_path)
