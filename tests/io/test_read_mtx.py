import gzip

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from sctopoprop import DataWarning, InputError
from sctopoprop.io import read_data

COUNTS = np.array([[1, 0, 2], [0, 3, 0], [4, 0, 0], [0, 5, 6]])
CELLS = ["AAACCTGAGA-1", "AAACCTGCAT-1", "AAACGGGTCA-1", "AAAGATGAGC-1"]
GENES = ["CD3D", "nan", "MS4A1"]  # "nan" is a Drosophila gene
GENE_IDS = ["ENSG00000167286", "ENSG00000000002", "ENSG00000156738"]
FEATURE_TYPES = ["Gene Expression", "Gene Expression", "Antibody Capture"]


def write_lines(path, lines):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_sample(directory, names=("matrix.mtx", "barcodes.tsv", "features.tsv"), counts=COUNTS.T, **tables):
    matrix_path = directory / names[0]
    opener = gzip.open if matrix_path.suffix == ".gz" else open
    with opener(matrix_path, "wb") as file:
        scipy.io.mmwrite(file, sparse.coo_matrix(counts))
    write_lines(directory / names[1], tables.get("cells", CELLS))
    write_lines(directory / names[2], tables.get("genes", GENES))
    return matrix_path


def join_columns(separator, *columns):
    return [separator.join(row) for row in zip(*columns, strict=True)]


def assert_counts(adata, expected=COUNTS):
    assert list(adata.obs_names) == CELLS
    assert list(adata.var_names) == GENES
    assert adata.X.format == "csr"
    np.testing.assert_array_equal(adata.X.toarray(), expected)


def test_read_data_cell_ranger_directory_keeps_ids_and_feature_types(tmp_path):
    features = join_columns("\t", GENE_IDS, GENES, FEATURE_TYPES)
    write_sample(tmp_path, ("matrix.mtx.gz", "barcodes.tsv.gz", "features.tsv.gz"), genes=features)
    adata = read_data(tmp_path)
    assert_counts(adata)
    assert adata.var.to_dict("list") == {"gene_ids": GENE_IDS, "feature_types": FEATURE_TYPES}


def test_read_data_features_without_ids_keeps_feature_types(tmp_path):
    write_sample(tmp_path, genes=join_columns("\t", GENES, FEATURE_TYPES))
    adata = read_data(tmp_path)
    assert_counts(adata)
    assert list(adata.var["feature_types"]) == FEATURE_TYPES


@pytest.mark.parametrize(
    ("header", "template"),
    [
        pytest.param(["x"], "{name}", id="r-header"),
        pytest.param(['"x"'], '"{number}" "{name}"', id="r-write-table"),
        pytest.param(["x"], "{number} {name}", id="r-write-table-unquoted"),
        pytest.param(['"V1"'], '"{number}"\t"{name}"', id="r-write-table-tab"),
        pytest.param(['"","x"'], '"{number}","{name}"', id="r-write-csv"),
        pytest.param(['"";"x"'], '"{number}";"{name}"', id="r-write-csv2"),
        pytest.param(["rownames.counts."], "{name}", id="r-expression"),
        pytest.param([], "{number}\t{name}", id="r-row-numbers"),
        pytest.param([",0"], "{index},{name}", id="pandas"),
        pytest.param(["0"], "{name}", id="pandas-no-index"),
        pytest.param([], "{index},{name}", id="pandas-no-header"),
        pytest.param(["\ufeffname\r"], "{name}\r", id="windows"),
    ],
)
def test_read_data_name_table_layout_gives_names(tmp_path, header, template):
    tables = {}
    for axis, names in {"cells": CELLS, "genes": GENES}.items():
        rows = [template.format(name=name, index=index, number=index + 1) for index, name in enumerate(names)]
        tables[axis] = [*header, *rows, ""]
    write_sample(tmp_path, **tables)
    assert_counts(read_data(tmp_path))


@pytest.mark.parametrize(
    "genes",
    [
        join_columns("\t", GENES, GENE_IDS),
        join_columns(" ", GENE_IDS, GENES),
        ["gene_id,genome,gene_name", *join_columns(",", GENE_IDS, ["hg38"] * 3, GENES)],
    ],
)
def test_read_data_ids_and_symbols_gives_symbols_as_names(tmp_path, genes):
    write_sample(tmp_path, genes=genes)
    adata = read_data(tmp_path)
    assert_counts(adata)
    assert list(adata.var["gene_ids"]) == GENE_IDS


def test_read_data_names_with_spaces_are_not_split(tmp_path):
    cells = [f"Cell {number}" for number in range(4)]
    write_sample(tmp_path, cells=cells)
    assert list(read_data(tmp_path).obs_names) == cells


def test_read_data_cell_metadata_becomes_obs(tmp_path):
    cells = ["bc_wells,sample,n_reads", *join_columns(",", CELLS, ["a", "a", "NA", "b"], "1234")]
    write_sample(tmp_path, ("count_matrix.mtx", "cell_metadata.csv", "all_genes.csv"), COUNTS, cells=cells)
    adata = read_data(tmp_path)
    assert_counts(adata)
    assert list(adata.obs["n_reads"]) == [1, 2, 3, 4]
    assert list(adata.obs["sample"].cat.codes) == [0, 0, -1, 1]


def test_read_data_peaks_file_gives_region_names(tmp_path):
    peaks = ["chr1\t10\t20", "chr1\t30\t40", "chrX\t10\t20"]
    write_sample(tmp_path, ("matrix.mtx", "barcodes.tsv", "peaks.bed"), genes=peaks)
    assert list(read_data(tmp_path).var_names) == ["chr1:10-20", "chr1:30-40", "chrX:10-20"]


@pytest.mark.parametrize("counts", [COUNTS, COUNTS.T], ids=["cells-by-genes", "genes-by-cells"])
@pytest.mark.parametrize(
    "names",
    [
        ("GSE1_count_matrix.mtx.gz", "GSE1_barcodes.txt.gz", "GSE1_genes.csv"),
        ("GSM1_Tcells_gene_counts.mtx", "GSM1_Tcells_cell_names.tsv", "GSM1_Tcells_gene_names.tsv"),
        ("cells_x_genes.mtx", "cells_x_genes.barcodes.txt", "cells_x_genes.genes.txt"),
        ("E-1.counts.mtx", "E-1.counts.mtx_cols", "E-1.counts.mtx_rows"),
    ],
)
def test_read_data_file_names_and_orientation_give_same_counts(tmp_path, names, counts):
    matrix_path = write_sample(tmp_path, names, counts)
    for name in names:
        (tmp_path / f"._{name}").write_bytes(b"\x00\x05\x16\x07")
    assert_counts(read_data(tmp_path))
    assert_counts(read_data(matrix_path))


def test_read_data_alevin_rows_are_cells(tmp_path):
    write_sample(tmp_path, ("quants_mat.mtx", "quants_mat_rows.txt", "quants_mat_cols.txt"), COUNTS)
    assert_counts(read_data(tmp_path))


def test_read_data_several_samples_requires_matrix_path(tmp_path):
    write_sample(tmp_path, ("GSM1_matrix.mtx", "GSM1_barcodes.tsv", "GSE9_features.tsv"), cells=CELLS[::-1])
    path = write_sample(tmp_path, ("GSM11_matrix.mtx", "GSM11_barcodes.tsv", "GSE9_features.tsv"), 2 * COUNTS.T)
    with pytest.raises(InputError, match=r"2 matrices: 'GSM11_matrix\.mtx', 'GSM1_matrix\.mtx'"):
        read_data(tmp_path)
    assert_counts(read_data(path), 2 * COUNTS)
    (tmp_path / "GSM11_barcodes.tsv").unlink()
    with pytest.raises(InputError, match="no barcodes"):
        read_data(path)


def test_read_data_two_equal_candidates_raises(tmp_path):
    write_sample(tmp_path, ("matrix.mtx", "a_barcodes.tsv", "genes.tsv"))
    write_lines(tmp_path / "b_barcodes.tsv", CELLS)
    with pytest.raises(InputError, match=r"'a_barcodes\.tsv', 'b_barcodes\.tsv'"):
        read_data(tmp_path)


def test_read_data_square_matrix_warns_and_reads_rows_as_genes(tmp_path):
    write_sample(tmp_path, counts=COUNTS[:3].T, cells=CELLS[:3])
    with pytest.warns(DataWarning, match="orientation is ambiguous"):
        adata = read_data(tmp_path)
    np.testing.assert_array_equal(adata.X.toarray(), COUNTS[:3])


def test_read_data_extra_barcode_is_not_skipped_as_header(tmp_path):
    write_sample(tmp_path, cells=[*CELLS, "TTTGTCATCT-1"])
    with pytest.raises(InputError, match=r"shape \(3, 4\).* 3 genes .* 5 cells"):
        read_data(tmp_path)


@pytest.mark.parametrize("name", ["matrix.mtx", "matrix.mtx.gz"])
def test_read_data_truncated_matrix_raises(tmp_path, name):
    path = write_sample(tmp_path, (name, "barcodes.tsv", "genes.tsv"))
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match=r"(?i)truncated"):
        read_data(tmp_path)
