import asyncio

import anndata
import pytest
import zarr
from zarr.core.sync import sync

from sctopoprop.io import write_data
from sctopoprop.io._zarr_metadata import finish_pending_writes


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("has_source", [False, True])
def test_suspend_consolidated_metadata_nested_table_is_visible_in_parent(data_files, tmp_path, has_source, zarr_format):
    parent_path = tmp_path / "parent.zarr"
    table_path = parent_path / "tables/cells"
    tables = zarr.create_group(parent_path, zarr_format=zarr_format, attributes={"name": "slide"}).create_group(
        "tables"
    )
    anndata.io.write_elem(tables, "cells", data_files.build_adata())
    data_files.consolidate_metadata(parent_path)
    adata = data_files.read_and_annotate(table_path)
    write_data(adata, table_path, source=table_path if has_source else None, key="k")
    parent = zarr.open_consolidated(parent_path)
    saved = anndata.io.read_elem(parent["tables/cells"])
    data_files.assert_user_data(saved)
    data_files.assert_new_results(saved)
    assert parent.attrs["name"] == "slide"
    assert list(tmp_path.iterdir()) == [parent_path]


def test_finish_pending_writes_error_waits_for_other_tasks():
    finished_writes = []

    async def write_slowly():
        await asyncio.sleep(0.1)
        finished_writes.append("chunk")

    async def fail_to_write():
        raise OSError("no space")

    async def write_chunks():
        await asyncio.gather(write_slowly(), fail_to_write())

    with pytest.raises(OSError, match="no space"), finish_pending_writes():
        sync(write_chunks())
    assert finished_writes == ["chunk"]
