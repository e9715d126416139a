"""Replace the results inside a zarr store, so that it stays readable after an interruption."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import zarr
from anndata import AnnData

from sctopoprop._utils.files import create_staging_directory, flush_to_disk
from sctopoprop._utils.permissions import copy_permissions
from sctopoprop.io._result_elements import SlotUpdate, plan_result_update
from sctopoprop.io._zarr_metadata import (
    find_outermost_store,
    find_parent_stores,
    finish_pending_writes,
    preserve_metadata_modes,
    suspend_consolidated_metadata,
)


def update_zarr(path: Path, adata: AnnData, source: Path, key: str) -> None:
    """Write the results beside the store, then move them in. The caller holds the lock of the outermost store."""
    root = zarr.open_group(path, mode="r+", use_consolidated=False)
    updates = plan_result_update(root, adata, source, key)
    with create_staging_directory(find_outermost_store(path)) as staging_directory, finish_pending_writes():
        stage_updates(root, updates, staging_directory / "new")
        flush_to_disk(staging_directory / "new")
        copy_permissions(path, staging_directory / "new")
        with suspend_consolidated_metadata([path, *find_parent_stores(path)]), preserve_metadata_modes(path / "obs"):
            commit_updates(root, path, updates, staging_directory)


def stage_updates(root: Any, updates: list[SlotUpdate], path: Path) -> None:
    staged_root = zarr.create_group(path, zarr_format=root.metadata.zarr_format)
    for update in updates:
        if update.rewrites_group:
            update.write_group(root, staged_root)
        else:
            update.write_values(staged_root.create_group(update.slot))


def commit_updates(root: Any, path: Path, updates: list[SlotUpdate], staging_directory: Path) -> None:
    """Apply the staged updates. Each step is one rename or one small file, and an exception reverts them all.

    A killed process reverts nothing. All old elements are therefore removed before the first new one is added, and
    `uns` is removed first and added last: results of two runs are never mixed, and no incomplete run has metadata.
    """
    new_directory = staging_directory / "new"
    with ExitStack() as rollback:

        def move_element(source: Path, target: Path) -> None:
            rollback.callback(revert_move, source, target)
            source.rename(target)

        def remove_element(*parts: str) -> None:
            move_element(path.joinpath(*parts), staging_directory / "-".join(["old", *parts]))

        def set_column_order(names: list[str]) -> None:
            rollback.callback(root["obs"].update_attributes, {"column-order": root["obs"].attrs["column-order"]})
            root["obs"].update_attributes({"column-order": names})

        for update in reversed(updates):
            if update.rewrites_group:
                continue
            if update.slot == "obs":
                set_column_order(update.kept_names)  # readers skip a column that is not listed
            for name in dict.fromkeys([*update.removed_names, *update.values]):
                if (path / update.slot / name).exists():  # a killed run can leave an unlisted column
                    remove_element(update.slot, name)

        for update in updates:
            if update.rewrites_group:
                if (path / update.slot).exists():
                    remove_element(update.slot)
                move_element(new_directory / update.slot, path / update.slot)
                continue
            for name in update.values:
                move_element(new_directory / update.slot / name, path / update.slot / name)
            if update.slot == "obs":
                set_column_order([*update.kept_names, *update.values])
        rollback.pop_all()


def revert_move(source: Path, target: Path) -> None:
    if not source.exists():
        target.rename(source)
