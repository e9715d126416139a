import gzip
from pathlib import Path

import anndata
import h5py
import numpy as np
import openpyxl
import pytest
import zarr
from matplotlib.figure import Figure

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import check_output_kind, detect_file_kind

MODEL_PATH = Path(__file__).parents[1] / "data/format1/auto.stp"


def write_hdf5_groups(path, *names):
    with h5py.File(path, "w") as file:
        for name in names:
            file.create_group(name)


def write_npz(path):
    with path.open("wb") as file:
        np.savez(file, values=np.ones(3))


@pytest.mark.parametrize(
    ("expected", "write_file"),
    [
        ("h5ad", lambda path: anndata.AnnData(np.ones((2, 2))).write_h5ad(path)),
        ("zarr", lambda path: anndata.AnnData(np.ones((2, 2))).write_zarr(path)),
        ("hdf5", lambda path: write_hdf5_groups(path, "matrix", "col_attrs")),
        ("hdf5", lambda path: write_hdf5_groups(path, "obs", "var", "mod")),
        ("zarr group", lambda path: zarr.create_group(path).create_group("images")),
        ("directory", lambda path: (path / "images").mkdir(parents=True)),
        ("model", MODEL_PATH.copy),
        ("zip", write_npz),
        ("xlsx", lambda path: openpyxl.Workbook().save(path)),
        ("png", lambda path: Figure().savefig(path, format="png")),
        ("pdf", lambda path: Figure().savefig(path, format="pdf")),
        ("svg", lambda path: Figure().savefig(path, format="svg")),
        ("html", lambda path: path.write_text("<!DOCTYPE html><svg></svg>")),
        ("text", lambda path: path.write_text("cell,label\na,<svg>\n")),
        ("text", lambda path: path.write_bytes(gzip.compress(b"cell,label\n"))),
        ("mtx", lambda path: path.write_bytes(gzip.compress(b"%%MatrixMarket matrix"))),
        ("binary", lambda path: path.write_bytes(gzip.compress(b"X\n\x00\x00\x00\x03"))),
    ],
)
def test_detect_file_kind_without_suffix_uses_content(tmp_path, expected, write_file):
    path = tmp_path / "output"
    write_file(path)
    assert detect_file_kind(path) == expected
    check_output_kind(path, expected)
    with pytest.raises(InputError, match="it would replace"):
        check_output_kind(path, "h5ad" if expected == "model" else "model")


def test_check_output_kind_empty_placeholder_must_match_output_type(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "directory").mkdir()
    check_output_kind(tmp_path / "absent", "h5ad")
    check_output_kind(tmp_path / "file", "h5ad")
    check_output_kind(tmp_path / "directory", "zarr")
    with pytest.raises(InputError, match="replace a directory"):
        check_output_kind(tmp_path / "directory", "h5ad")
