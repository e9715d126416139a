"""Read the HDF5 files of Cell Ranger."""

from pathlib import Path

import anndata
import h5py
from anndata import AnnData

from sctopoprop._utils.caches import ensure_writable_caches
from sctopoprop._utils.exceptions import emit_warning
from sctopoprop._utils.logging import format_examples

MATRIX_DATASETS = {"barcodes", "data", "indices", "indptr", "shape"}


def find_10x_groups(file: h5py.File) -> list[str]:
    """Return the groups that hold a count matrix: "matrix" since Cell Ranger 3, and one per genome before."""
    return [name for name, group in file.items() if isinstance(group, h5py.Group) and set(group) >= MATRIX_DATASETS]


def read_10x_h5(path: Path, groups: list[str]) -> AnnData:
    """Read the features of every type and genome."""
    ensure_writable_caches()
    import scanpy

    if "matrix" in groups:
        return scanpy.io.read_10x_h5(path, gex_only=False)
    genomes = {name: scanpy.io.read_10x_h5(path, genome=name) for name in groups}
    first, *others = genomes.values()
    if not others:
        return first
    if not all(other.obs_names.equals(first.obs_names) for other in others):
        emit_warning(
            f"{path} lists different barcodes for the genomes {format_examples(groups)}. "
            "A cell has zero counts for the genes of a genome that does not list it."
        )
    return anndata.concat(genomes, axis="var", join="outer", label="genome")
