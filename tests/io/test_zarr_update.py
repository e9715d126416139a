import itertools
import shutil
from pathlib import Path

import anndata
import pytest
import zarr

from sctopoprop.io import write_data

RENAME_COUNT = 7


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*")}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_update_zarr_kill_at_any_step_leaves_consistent_store(data_files, tmp_path, monkeypatch, zarr_format):
    path = data_files.write_source("source.zarr", zarr_format=zarr_format)
    adata = data_files.read_and_annotate(path)
    expected_times = get_modification_times(path / "X")
    snapshots = []

    def add_snapshot(step):
        def run_step(*args, **kwargs):
            if ".partial" not in str(getattr(args[0], "store", "")):
                snapshots.append(shutil.copytree(path, tmp_path / f"{len(snapshots)}.zarr"))
            return step(*args, **kwargs)

        return run_step

    with monkeypatch.context() as patch:
        for owner, name in [(Path, "rename"), (zarr.Group, "update_attributes"), (zarr, "consolidate_metadata")]:
            patch.setattr(owner, name, add_snapshot(getattr(owner, name)))
        write_data(adata, path, source=path, key="k")
    assert len(snapshots) > RENAME_COUNT
    for snapshot in snapshots:
        saved = anndata.read_zarr(snapshot)
        data_files.assert_user_data(saved)
        if saved.uns.get("stp") == {"run": "old"}:
            assert list(saved.obs["stp"]) == list("oooo")
        elif "stp" in saved.uns:
            data_files.assert_new_results(saved)
    incomplete_path = snapshots[-4]  # the new columns exist, and are not listed yet
    write_data(adata, incomplete_path, source=incomplete_path, key="k")
    for store_path in (path, incomplete_path):
        data_files.assert_new_results(anndata.read_zarr(store_path))
    assert get_modification_times(path / "X") == expected_times
    assert "k_prob" in zarr.open_consolidated(path)["obs"]


@pytest.mark.parametrize(("compat", "rename_index"), [*(("0.13", index) for index in range(RENAME_COUNT)), ("0.14", 2)])
def test_update_zarr_interrupt_restores_earlier_results(data_files, monkeypatch, compat, rename_index):
    path = data_files.write_source("source.zarr", compat)
    adata = data_files.read_and_annotate(path)
    original_rename = Path.rename
    rename_indices = itertools.count()

    def rename_then_interrupt(source, target):
        original_rename(source, target)
        if next(rename_indices) == rename_index:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_data(adata, path, source=path, key="k")
    saved = anndata.read_zarr(path)
    data_files.assert_user_data(saved)
    assert list(saved.obs) == ["stp", "stp_old", "stpx"]
    assert saved.uns["stp"] == {"run": "old"}
    assert list(saved.obsm) == []
    assert list(path.parent.iterdir()) == [path]


def test_update_zarr_missing_slot_is_created(data_files):
    path = data_files.write_source("source.zarr")
    shutil.rmtree(path / "obsm")
    write_data(data_files.read_and_annotate(path), path, source=path, key="k")
    data_files.assert_new_results(anndata.read_zarr(path))
