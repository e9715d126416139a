"""Read loom files, for which anndata and scanpy no longer have a reader."""

import html
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sctopoprop._utils.exceptions import InputError

MAX_BLOCK_VALUES = 2**24
# The attributes that loompy, velocyto, scanpy and Seurat write, in lower case and by priority.
CELL_NAME_ATTRIBUTES = ("cellid", "obs_names", "cell_names", "cellname", "cell_id", "barcode")
GENE_NAME_ATTRIBUTES = ("gene", "var_names", "gene_names", "genename", "gene_name", "accession")


def is_loom(file: h5py.File) -> bool:
    """Return whether an HDF5 file has the layout of loom."""
    return isinstance(file.get("matrix"), h5py.Dataset) and "row_attrs" in file and "col_attrs" in file


def read_loom(path: Path) -> AnnData:
    """Read the matrix, the layers and the attributes. Graphs and global attributes are not read."""
    with h5py.File(path, "r") as file:
        n_genes, n_cells = file["matrix"].shape
        obs, obsm = _read_attributes(file["col_attrs"], n_cells, CELL_NAME_ATTRIBUTES)
        var, varm = _read_attributes(file["row_attrs"], n_genes, GENE_NAME_ATTRIBUTES)
        layers = {name: _read_transposed(layer) for name, layer in file.get("layers", {}).items()}
        return AnnData(_read_transposed(file["matrix"]), obs=obs, var=var, obsm=obsm, varm=varm, layers=layers)


def _read_transposed(dataset: h5py.Dataset) -> sparse.csr_matrix:
    """Read a dense matrix of genes by cells, one block at a time, as a sparse matrix of cells by genes."""
    n_genes, n_cells = dataset.shape
    if dataset.size == 0:
        return sparse.csr_matrix((n_cells, n_genes), dtype=np.float32)
    chunk_rows = dataset.chunks[0] if dataset.chunks else 1
    block_rows = max(MAX_BLOCK_VALUES // n_cells, 1)
    if block_rows > chunk_rows:
        block_rows -= block_rows % chunk_rows  # decompress each chunk once
    values = dataset.astype(np.float32)
    blocks = [sparse.csr_matrix(values[start : start + block_rows]) for start in range(0, n_genes, block_rows)]
    return sparse.vstack(blocks, format="csr").T.tocsr()


def _read_attributes(
    group: h5py.Group, length: int, name_attributes: tuple[str, ...]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the one-dimensional attributes as a table indexed by name, and the others as arrays."""
    columns = {}
    arrays = {}
    for name, dataset in _list_datasets(group).items():
        if dataset.shape[:1] != (length,):
            raise InputError(
                f"{dataset.name} of {group.file.filename} has shape {dataset.shape}, expected {length} rows."
            )
        values = _read_values(dataset)
        if values.dtype.names:  # SCope stores an embedding or a set of clusterings as one record per cell
            arrays[name] = values
        elif values.size == length:
            columns[name] = values.ravel()
        else:
            arrays[name] = values
    table = pd.DataFrame(columns, index=pd.RangeIndex(length).astype(str))
    names_by_lowercase = {name.lower(): name for name in columns}
    for attribute in name_attributes:
        if attribute in names_by_lowercase:
            table.index = table.pop(names_by_lowercase[attribute]).astype(str).tolist()
            break
    return table, arrays


def _list_datasets(group: h5py.Group) -> dict[str, h5py.Dataset]:
    """Return the datasets by name. "CD4/CD8", which HDF5 stores in a subgroup, becomes "CD4_CD8"."""
    paths: list[str] = []
    group.visit(paths.append)
    return {path.replace("/", "_"): group[path] for path in paths if isinstance(group[path], h5py.Dataset)}


def _read_values(dataset: h5py.Dataset) -> Any:
    string_type = h5py.check_string_dtype(dataset.dtype)
    if string_type is None:
        return dataset[()]
    values = dataset.asstr("utf-8")[()]
    if string_type.length is None:
        return values
    return np.vectorize(html.unescape, otypes=[object])(values)  # loom 2 has XML character references in ASCII
