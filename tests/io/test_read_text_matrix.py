import csv
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from sctopoprop import DataWarning, InputError
from sctopoprop.io import read_data

CELLS = ["AAACCTGAGA-1", "AAACCTGCAT-1", "AAACGGGTCA-1", "AAAGATGAGC-1", "AAAGCAAGTT-1"]
GENES = ["CD3D", "nan", "MS4A1"]  # "nan" is a Drosophila gene
GENE_IDS = ["ENSG00000167286", "ENSG00000000002", "ENSG00000156738"]
EXPECTED = pd.DataFrame([[1.5, 0, 2], [0, 3, 0], [4, 0, 0], [0, 5.25, 6], [0, 0, 7]], index=CELLS, columns=GENES)


def read_text(directory, text):
    path = directory / "counts.txt"
    path.write_text(text, encoding="utf-8", newline="")
    return read_data(path)


def assert_expected_values(adata):
    assert list(adata.obs_names) == CELLS
    assert list(adata.var_names) == GENES
    assert adata.X.format == "csr"
    assert adata.X.nnz == np.count_nonzero(EXPECTED)
    np.testing.assert_array_equal(adata.X.toarray(), EXPECTED)


@pytest.mark.parametrize("table", [EXPECTED, EXPECTED.T], ids=["cells-by-genes", "genes-by-cells"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pandas.csv", {}),
        ("geo.tsv.gz", {"sep": "\t", "index_label": "Cell", "float_format": "%g"}),
        ("write-table.txt", {"sep": " ", "index_label": False, "quoting": csv.QUOTE_NONNUMERIC}),
        ("write-table.tsv", {"sep": "\t", "index_label": False}),
        ("write-csv2.csv", {"sep": ";", "decimal": ","}),
        ("quoted.csv", {"decimal": ",", "quoting": csv.QUOTE_ALL}),
        ("excel.csv", {"encoding": "utf-8-sig", "lineterminator": "\r\n", "float_format": "%.2E"}),
    ],
)
def test_read_data_dialect_and_orientation_give_same_values(tmp_path, table, name, options):
    path = tmp_path / name
    table.to_csv(path, **options)
    assert_expected_values(read_data(path))


@pytest.mark.parametrize(
    "title", ["Counts of 5 cells\n\n", "Table 1,,,,,\n,,,,,\n", "# version 2, 2024, run 7\n####\n", "Exported,2024\n"]
)
def test_read_data_title_rows_are_skipped(tmp_path, title):
    assert_expected_values(read_text(tmp_path, title + EXPECTED.T.to_csv() + "\n# end\n"))


@pytest.mark.parametrize("name", ["Total", "__no_feature"])
def test_read_data_summary_row_is_skipped(tmp_path, name):
    assert_expected_values(read_text(tmp_path, f"{EXPECTED.T.to_csv()}{name},9,9,9,9,9\n"))


def test_read_data_trailing_separators_are_ignored(tmp_path):
    assert_expected_values(read_text(tmp_path, EXPECTED.to_csv(lineterminator="\n").replace("\n", ",,\n")))


@pytest.mark.parametrize("names", [("gene_id", "gene_name"), ("", "")])
def test_read_data_id_and_symbol_columns_give_symbols_as_names(tmp_path, names):
    table = EXPECTED.T.set_axis(pd.MultiIndex.from_arrays([GENE_IDS, GENES]))
    adata = read_text(tmp_path, table.to_csv(index_label=names))
    assert_expected_values(adata)
    assert list(adata.var["gene_ids"]) == GENE_IDS


def test_read_data_missing_symbol_gives_id_as_name(tmp_path):
    adata = read_text(tmp_path, f"id,symbol,a,b\n{GENE_IDS[0]},CD3D,1,2\n{GENE_IDS[1]},NA,3,4\n")
    assert list(adata.var_names) == ["CD3D", GENE_IDS[1]]


def test_read_data_featurecounts_annotation_is_not_expression(tmp_path):
    annotation = pd.DataFrame({"Chr": "1", "Start": 10, "End": 90, "Strand": "+", "Length": 81}, index=GENES)
    text = annotation.join(EXPECTED.T).to_csv(sep="\t", index_label="Geneid")
    adata = read_text(tmp_path, f"# Program:featureCounts\n{text}")
    assert_expected_values(adata)
    assert list(adata.var["Length"]) == [81] * 3


def test_read_data_text_column_becomes_obs(tmp_path):
    labels = ["T", "B", "T", "B", "B"]
    adata = read_text(tmp_path, EXPECTED.assign(annotation=labels).to_csv())
    assert_expected_values(adata)
    assert list(adata.obs["annotation"]) == labels


@pytest.mark.parametrize("line_index", [0, 1])
def test_read_data_second_header_row_becomes_obs(tmp_path, line_index):
    lines = EXPECTED.T.to_csv().splitlines()
    lines.insert(line_index, "donor,P1,P1,P2,P2,P2")
    adata = read_text(tmp_path, "\n".join(lines))
    assert_expected_values(adata)
    assert list(adata.obs["donor"]) == ["P1", "P1", "P2", "P2", "P2"]


@pytest.mark.parametrize(
    ("text", "expected_cells"),
    [
        ("Cell_Index,Xa,Xb\n731,1,2\n86,3,4\n", ["731", "86"]),
        ("gene,0,1\nXa,1,3\nXb,2,4\n", ["0", "1"]),
        ("Xa,Xb\n1,2\n3,4\n", ["0", "1"]),
    ],
)
def test_read_data_numbered_cells_are_not_values(tmp_path, text, expected_cells):
    adata = read_text(tmp_path, text)
    assert list(adata.obs_names) == expected_cells
    assert adata.to_df().to_dict("list") == {"Xa": [1, 3], "Xb": [2, 4]}


def test_read_data_ambiguous_orientation_warns_and_reads_rows_as_genes(tmp_path):
    with pytest.warns(DataWarning, match=r"ambiguous.*'u', 'v'.* as genes"):
        adata = read_text(tmp_path, ",a,b,c\nu,1,2,3\nv,4,5,6\n")
    assert adata.to_df().to_dict("list") == {"u": [1, 2, 3], "v": [4, 5, 6]}


def test_read_data_missing_values_warns_and_reads_zero(tmp_path):
    with pytest.warns(DataWarning, match=r"3 missing values .* 'NA' in line 2"):
        adata = read_text(tmp_path, "gene,a,b,c\nu,1,NA,3\nv,NaN,5,\n")
    assert adata.to_df().to_dict("list") == {"u": [1, 0, 3], "v": [0, 5, 0]}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("gene,a,b\nu,1,2\nv,3,4\nw,5", "line 4: expected 3 fields as in the header, got 2"),
        ("gene,a,b\nu,1,2,9\nv,3,4\nw,5,6\n", "line 2: expected 3 fields as in the header, got 4"),
        ("gene,a,b\nu,1,2\nv,3,high\nw,5,6\n", "line 3: expected a number, got 'high'"),
        ("gene\ta\tb\nu\t1\t2\nv\t1,234\t4\n", "'1,234' in line 3 can be a decimal or a thousands separator"),
        ("gene;a;b\nu;1,5;2\nv;1.234;4\n", "'1,5' in line 2.*'1.234' in line 3"),
        ("gene;a;b\nu;1;2\nv;1.234;4\n", "'1.234' in line 3 can be a decimal or a thousands separator"),
        (f"{CELLS[0]},{CELLS[1]}\n1,2\n3,4\n", "no column of gene names"),
        ("u,0,0,1\nv,3,4,0\nw,5,6,0\n", "no header"),
        ("cell,label\nc1,B\nc2,T\n", "not an h5ad file"),
        ("", "not an h5ad file"),
    ],
)
def test_read_data_invalid_matrix_names_cause(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_text(tmp_path, text)


def test_read_data_sparse_text_is_never_dense(tmp_path):
    n_genes = 3000
    n_cells = 1500
    path = tmp_path / "counts.csv"
    with path.open("w") as file:
        file.write(",".join(["gene", *(f"c{index}" for index in range(n_cells))]) + "\n")
        file.writelines(f"g{index},1{',0' * (n_cells - 1)}\n" for index in range(n_genes))
    tracemalloc.start()
    try:
        adata = read_data(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert adata.shape == (n_cells, n_genes)
    assert peak_bytes < n_cells * n_genes * np.float32().itemsize / 4
