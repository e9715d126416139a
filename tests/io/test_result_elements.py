import pytest

from sctopoprop import DataWarning, InputError
from sctopoprop.io import read_data, write_data


def add_run(adata, key, value):
    adata.obs[key] = value
    adata.obs[f"{key}_prob"] = value
    adata.uns[key] = {"run": value}


@pytest.mark.parametrize(
    ("first_key", "second_key"),
    [("first", "second"), ("stp", "second"), ("stp_fine", "stp"), ("stp", "stp_fine"), ("run_fine", "run")],
)
def test_plan_result_update_concurrent_run_is_kept(data_files, source_path, first_key, second_key):
    readers = {key: read_data(source_path) for key in (first_key, second_key)}
    for key, adata in readers.items():
        add_run(adata, key, f"result of {key}")
        write_data(adata, source_path, source=source_path, key=key)
    saved = data_files.read_with_anndata(source_path)
    for key in readers:
        assert saved.uns[key] == {"run": f"result of {key}"}
        assert set(saved.obs[key]) == set(saved.obs[f"{key}_prob"]) == {f"result of {key}"}


def test_plan_result_update_reverted_change_is_written(data_files, source_path):
    adata = read_data(source_path)
    for run in ("new", "old"):
        adata.uns["stp"] = {"run": run}
        write_data(adata, source_path, source=source_path, key="other")
        assert data_files.read_with_anndata(source_path).uns["stp"] == {"run": run}


def test_plan_result_update_user_changes_are_not_written(data_files, source_path):
    adata = read_data(source_path)
    adata.obs["stpx"] = 0
    del adata.uns["user"]
    write_data(adata, source_path, source=source_path)
    data_files.assert_user_data(data_files.read_with_anndata(source_path))


def test_write_data_new_results_under_other_key_warns(data_files, source_path):
    adata = read_data(source_path)
    add_run(adata, "fine", 1)
    with pytest.warns(DataWarning, match="results under 'fine'.* not saved"):
        write_data(adata, source_path, source=source_path)
    write_data(adata, source_path, source=source_path, key="fine")
    assert list(data_files.read_with_anndata(source_path).obs["fine"]) == [1] * adata.n_obs


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.zarr"])
def test_write_data_key_equal_to_index_name_keeps_cell_names(data_files, tmp_path, name):
    path = tmp_path / name
    adata = data_files.build_adata()
    adata.obs.index.name = "cell"
    write_data(adata, path)
    add_run(adata, "cell", 1)
    with pytest.raises(InputError, match="stores the cell names under that name"):
        write_data(adata, path, source=path, key="cell")
    assert list(data_files.read_with_anndata(path).obs_names) == list("abcd")
