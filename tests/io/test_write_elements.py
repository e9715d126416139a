import anndata
import h5py
import numpy as np
import pandas as pd
import pytest

from sctopoprop import DataWarning, InputError
from sctopoprop.io import write_data


def test_write_anndata_text_columns_use_encodings_of_old_readers(tmp_path):
    obs = pd.DataFrame({"complete": ["x", "y"], "partial": ["x", None]}, index=["a", "b"], dtype="string")
    adata = anndata.AnnData(np.ones((2, 3)), obs, uns={"tables": {"obs": obs}})
    write_data(adata, tmp_path / "cells.h5ad")
    encodings = set()
    with h5py.File(tmp_path / "cells.h5ad") as file:
        file.visititems(lambda _, element: encodings.add(element.attrs["encoding-type"]))
    assert encodings == {"array", "categorical", "dataframe", "dict", "string-array"}
    saved = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    assert saved.raw is None
    pd.testing.assert_frame_equal(saved.to_memory().obs.astype("string"), obs, check_index_type=False)
    assert list(adata.obs.dtypes) == ["string", "string"]


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
@pytest.mark.parametrize("column", ["CD4/CD8", "_index", ""])
def test_write_element_invalid_node_name_is_kept_with_warning(data_files, tmp_path, name, column):
    adata = data_files.build_adata()
    adata.obs[column] = [1, 2, 3, 4]
    with pytest.warns(DataWarning, match="requires anndata >= 0.14"):
        write_data(adata, tmp_path / name)
    assert list(data_files.read_with_anndata(tmp_path / name).obs[column]) == [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_write_element_unsupported_value_raises(data_files, tmp_path, name):
    adata = data_files.build_adata()
    adata.uns["fitted"] = object()
    with pytest.raises(InputError, match=r"Cannot write uns: .*'fitted'"):
        write_data(adata, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("compat", ["0.13", "0.14"])
def test_convert_stored_encodings_nullable_strings_keep_values(tmp_path, compat):
    path = tmp_path / "cells.h5ad"
    var = pd.DataFrame({"complete": ["x", "y"], "partial": ["x", None]}, index=["CD3D", "CD19"], dtype="string")
    adata = anndata.AnnData(np.ones((3, 2)), var=var)
    adata.write_h5ad(path, convert_strings_to_categoricals=False, compat=compat)
    write_data(adata, path, source=path)
    with h5py.File(path) as file:
        encodings = [element.attrs["encoding-type"] for element in file["var"].values()]
    assert encodings.count("nullable-string-array") == 1  # the column with a missing value
    pd.testing.assert_frame_equal(anndata.read_h5ad(path).var.astype("string"), var, check_index_type=False)
