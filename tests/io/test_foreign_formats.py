import gzip

import h5py
import pytest

from sctopoprop import InputError
from sctopoprop.io import read_data
from sctopoprop.io._foreign_formats import read_foreign_data

MATRIX_TEXT = "gene,a,b\nCD3D,1,2\nCD19,3,4\n"


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("cells.rds", b"\x1f\x8b", "is not an h5ad file.*zarr store.*Export the object from R"),
        ("GSE1_RAW.tar", b"", "Extract it first"),
        ("cells.loom.gz", b"", "Extract it first"),
        ("counts.csv.gz", gzip.compress(MATRIX_TEXT.encode())[:-10], "truncated"),
        ("counts.csv", MATRIX_TEXT.encode("utf-16"), "UTF-8"),
    ],
    ids=["rds", "tar", "gzipped-loom", "truncated-gzip", "utf-16"],
)
def test_read_foreign_data_unreadable_file_names_cause(tmp_path, name, content, expected_message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_foreign_data(tmp_path / name)


def test_read_foreign_data_other_hdf5_file_or_directory_lists_formats(tmp_path):
    with h5py.File(tmp_path / "molecule_info.h5", "w") as file:
        file["barcodes"] = [1]
    for path in (tmp_path, tmp_path / "molecule_info.h5"):
        with pytest.raises(InputError, match=r"is not an h5ad file.*loom"):
            read_foreign_data(path)


@pytest.mark.parametrize("linked_names", [["matrix.mtx"], ["matrix.mtx", "barcodes.tsv", "genes.tsv"]])
def test_read_data_symlink_to_mtx_finds_name_tables(tmp_path, linked_names):
    contents = {
        "matrix.mtx": "%%MatrixMarket matrix coordinate integer general\n3 2 1\n3 1 7\n",
        "barcodes.tsv": "c1\nc2\n",
        "genes.tsv": "CD3D\nCD19\nLYZ\n",
    }
    (tmp_path / "links").mkdir()
    for index, (name, content) in enumerate(contents.items()):
        if name not in linked_names:
            (tmp_path / name).write_text(content)
            continue
        target = tmp_path / f"object{index}"  # a content-addressed store does not keep file names
        target.write_text(content)
        (tmp_path / "links" / name).symlink_to(target)
    adata = read_data(tmp_path / "links" / "matrix.mtx")
    assert adata.to_df().loc["c1"].to_dict() == {"CD3D": 0, "CD19": 0, "LYZ": 7}
