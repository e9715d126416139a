import gzip
from zipfile import ZipFile

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from sctopoprop import DataWarning, InputError
from sctopoprop.io import read_data, read_labels

BARCODE = "AAACATACAACCAC"
CELLS = (f"{BARCODE}-1", "AAACATTGAGCTAC-1", "AAACATTGATCAGC-1")
HEADER = ("cell", "label")


def make_adata(cell_names=CELLS, **obs):
    return ad.AnnData(obs=pd.DataFrame(obs, index=list(cell_names)))


def generate_barcodes(n_barcodes, seed):
    bases = np.random.default_rng(seed).choice(list("ACGT"), size=(n_barcodes, 16))
    return ["".join(row) for row in bases]


@pytest.fixture
def read_csv_text(tmp_path):
    """Provide a function that reads labels from text in which {0}, {1} and {2} stand for CELLS."""

    def read_text(text, adata=None, **options):
        path = tmp_path / "labels.csv"
        path.write_text(text.format(*CELLS), encoding="utf-8", newline="")
        return read_labels(path, adata, **options).to_dict()

    return read_text


@pytest.fixture
def write_workbook(tmp_path):
    """Provide a function that writes one worksheet per keyword argument, and returns the path."""

    def write_sheets(**sheets):
        workbook = Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            worksheet = workbook.create_sheet(title)
            for row in rows:
                worksheet.append(row)
        path = tmp_path / "labels.xlsx"
        workbook.save(path)
        return path

    return write_sheets


def test_read_labels_shared_files_give_same_labels(shared_data_directory):
    adata = read_data(shared_data_directory / "data/pbmc3k.h5ad")
    expected = pd.read_csv(shared_data_directory / "inputs/labels-plain.csv", index_col=0)["label"].to_dict()
    paths = (shared_data_directory / "inputs").glob("labels-*")
    assert len(expected) == 40
    assert [read_labels(path, adata).to_dict() for path in paths] == [expected] * 5


@pytest.mark.parametrize("adata", [None, make_adata()], ids=["without_data", "with_data"])
@pytest.mark.parametrize(
    "text",
    [
        "cell,label\n{0},T #1\n{1},B cell\n",
        "{0},T #1\n{1},B cell",
        "{0}\tT #1\r{1}\tB cell\r",
        "my cells|what\n{0}|T #1\n{1}|B cell\n",
        "LABEL;CELL\nT #1;{0}\nB cell;{1}\n",
        "T #1,{0}\nB cell,{1}\n",
        "Labels, round 1\n\ncell, label\n\n{0}, T #1\n,\n{1}, B cell \n{2}\n",
        "My labels\n{0},T #1\n{1},B cell\n",
        "# made by cellxgene\n# from x, today\nindex,custom\n{0},T #1\n{1},B cell\n{2},unassigned\n",
        "\ufeffBarcode,Custom,Empty\r\n{0},T #1,\r\n{1},B cell,\r\n{2},,\r\n",
        '"","x"\n"{0}","T #1"\n"{1}","B cell"\n"{2}",NA\n',
        '"";"x"\n"{0}";"T #1"\n"{1}";"B cell"\n"{2}";NA\n',
        '"","cell","x"\n"1","{0}","T #1"\n"2","{1}","B cell"\n',
        '"x"\n"{0}" "T #1"\n"{1}" "B cell"\n"{2}" NA\n',
        '"cell" "x"\n"1" "{0}" "T #1"\n"2" "{1}" "B cell"\n',
        "Barcode,Custom,Remarks\n{0},T #1,checked\n{1},B cell,\n",
        "cell,label\n{0},T #1\n{1},B\N{NO-BREAK SPACE}cell\n",
        "cell,label\n{0},T #1\n{1},B cell\n{2},#N/A\n",
    ],
)
def test_read_labels_common_layouts_give_same_labels(read_csv_text, text, adata):
    assert read_csv_text(text, adata) == {CELLS[0]: "T #1", CELLS[1]: "B cell"}


def test_read_labels_result_is_named_categorical(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("cell,type\nc1,T\nc2,unknown\nc3,B")
    index = pd.Index(["c1", "c3"], name="cell")
    expected = pd.Series(pd.Categorical(["T", "B"]), index=index, name="type")
    pd.testing.assert_series_equal(read_labels(path), expected)


def test_read_labels_decomposed_accents_are_composed(read_csv_text):
    assert read_csv_text("{0},nai\N{COMBINING DIAERESIS}ve") == {CELLS[0]: "naïve"}


def test_read_labels_gzipped_file_is_read(tmp_path):
    path = tmp_path / "labels.tsv.gz"
    path.write_bytes(gzip.compress(f"{CELLS[0]}\t3".encode()))
    assert read_labels(path).to_dict() == {CELLS[0]: "3"}


@pytest.mark.parametrize("header", ["", "who,what\n"])
def test_read_labels_without_barcodes_detects_header(read_csv_text, header):
    assert read_csv_text(header + "c1,T\nc2,B") == {"c1": "T", "c2": "B"}
    assert read_csv_text(header + "x,T\ny,B", make_adata(["x", "y"])) == {"x": "T", "y": "B"}


def test_read_labels_column_options_select_columns(read_csv_text):
    text = "Barcode,Coarse,Fine\n{0},T,unknown\n{1},B,NA"
    assert read_csv_text(text, column="fine", unlabelled=()) == {CELLS[0]: "unknown"}
    assert read_csv_text(text, column="Barcode", cell_column="Coarse") == {"T": CELLS[0], "B": CELLS[1]}
    assert read_csv_text("{0},T,CD4", column="3") == {CELLS[0]: "CD4"}


@pytest.mark.parametrize("adata", [None, make_adata()], ids=["without_data", "with_data"])
def test_read_labels_allow_empty_returns_no_labels(read_csv_text, adata):
    assert read_csv_text("cell,label\n{0},\n", adata, allow_empty=True) == {}


@pytest.mark.parametrize("name", ["", "#REF!"])
def test_read_labels_missing_name_warns(read_csv_text, name):
    with pytest.warns(DataWarning, match="without a name.*rows '3'"):
        assert read_csv_text("cell,label\n{0},T\n" + f"{name},B") == {CELLS[0]: "T"}


@pytest.mark.parametrize("template", ["{}", "s1_{}-1", "s1_{}", "{}-1_1", "{}.1", "sample7:{}x", "{}x"])
def test_read_labels_different_affixes_match(read_csv_text, template, caplog):
    caplog.set_level("INFO", "sctopoprop")
    name = template.format(BARCODE)
    assert read_csv_text(f"{name},T", make_adata()) == {CELLS[0]: "T"}
    assert read_csv_text("{0},T", make_adata([name])) == {name: "T"}
    assert "Matched 1 of 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "cell_names"),
    [
        (f"{BARCODE},T", [f"{BARCODE}-1", f"{BARCODE}-2"]),
        (f"{BARCODE}-2,T", CELLS),
        (f"s1_{BARCODE},T\ns2_{BARCODE},", CELLS),
        (f"s1_{BARCODE},T", [f"s2_{BARCODE}"]),
        (f"{BARCODE}-1,T", [f"s1:{BARCODE}x", f"s2:{BARCODE}x"]),
    ],
)
def test_read_labels_ambiguous_or_different_sample_raises(read_csv_text, text, cell_names):
    with pytest.raises(InputError, match=f"file has .*{BARCODE}.*data has .*{BARCODE}"):
        read_csv_text(text, make_adata(cell_names))


@pytest.mark.parametrize("template", ["{}-1", "{}_1", "{}", "s1_{}-1"])
def test_read_labels_barcode_collisions_do_not_match(read_csv_text, template):
    data_barcodes = generate_barcodes(200, seed=0)
    file_barcodes = data_barcodes[:2] + generate_barcodes(198, seed=1)
    text = "\n".join(f"{template.format(barcode)},T" for barcode in file_barcodes)
    with pytest.raises(InputError, match="labels are for this sample"):
        read_csv_text(text, make_adata(f"{barcode}-1" for barcode in data_barcodes))


def test_read_labels_merged_table_matches_only_sample_of_data(read_csv_text):
    data_barcodes = generate_barcodes(200, seed=0)
    other_barcodes = data_barcodes[:2] + generate_barcodes(198, seed=1)
    rows = [f"s1_{barcode},B" for barcode in other_barcodes]
    rows += [f"s2_{barcode},T" for barcode in data_barcodes]
    with pytest.warns(DataWarning, match="200 of 400 labels.*s1_"):
        actual = read_csv_text("\n".join(rows), make_adata(data_barcodes))
    assert actual == dict.fromkeys(data_barcodes, "T")


def test_read_labels_subset_with_few_labelled_cells_matches(read_csv_text):
    barcodes = generate_barcodes(400, seed=0)
    text = "\n".join(f"{barcode},T" for barcode in barcodes[:100])
    with pytest.warns(DataWarning, match="95 of 100 labels"):
        actual = read_csv_text(text, make_adata(barcodes[95:]))
    assert actual == dict.fromkeys(barcodes[95:100], "T")


def test_read_labels_unmatched_name_warns(read_csv_text):
    with pytest.warns(DataWarning, match="1 of 2 labels.*GGGGGGGGGG"):
        assert read_csv_text("GGGGGGGGGG,B\n{0},T", make_adata()) == {CELLS[0]: "T"}


@pytest.mark.filterwarnings("ignore:Observation names")
def test_read_labels_duplicate_cell_names_raise_only_if_labelled(read_csv_text):
    adata = make_adata([CELLS[0], CELLS[1], CELLS[1]])
    assert read_csv_text("{0},T\n{0},t\n{0},", adata) == {CELLS[0]: "T"}
    with pytest.raises(InputError, match=f"more than once in the data: '{CELLS[1]}'"):
        read_csv_text("{1},T", adata)


@pytest.mark.parametrize("header", ["", "cluster,type\n", "leiden,x\n"])
@pytest.mark.parametrize("rows", ["0,T\n1,B", "0.0,T\n1.0,B"])
@pytest.mark.parametrize("clusters", [[0, 1, 1], [0.0, 1.0, np.nan], ["0", "1", "1"], ["0.0", "1.0", "1.0"]])
def test_read_labels_integer_clusters_match_by_value(read_csv_text, header, rows, clusters):
    actual = read_csv_text(header + rows, make_adata(leiden=clusters), groupby="leiden")
    assert actual == {clusters[0]: "T", clusters[1]: "B"}


def test_read_labels_subcluster_names_match_exactly(read_csv_text):
    adata = make_adata(leiden=["1.0", "1.1", "2"])
    with pytest.warns(DataWarning, match="file has '1', '1.10'"):
        assert read_csv_text("1,T\n1.10,NK\n2,B", adata, groupby="leiden") == {"2": "B"}


def test_read_labels_two_spellings_of_cluster_conflict(read_csv_text):
    with pytest.raises(InputError, match="conflicting labels for '1'"):
        read_csv_text("1,T\n1.0,B", make_adata(leiden=[0, 1, 1]), groupby="leiden")


def test_read_labels_cluster_table_without_groupby_raises(read_csv_text):
    with pytest.raises(InputError, match="groupby"):
        read_csv_text("cluster,type\n0,T", make_adata(["0"]))


def test_read_labels_lazy_data_matches(read_csv_text, tmp_path):
    pytest.importorskip("xarray")
    make_adata(leiden=pd.Categorical(["0", "1", None])).write_zarr(tmp_path / "cells.zarr")
    adata = ad.experimental.read_lazy(tmp_path / "cells.zarr")
    assert read_csv_text(f"{BARCODE},T", adata) == {CELLS[0]: "T"}
    assert read_csv_text("0,T\n1,B", adata, groupby="leiden") == {"0": "T", "1": "B"}


@pytest.mark.parametrize(
    ("text", "options", "expected_message"),
    [
        ("{0},T\n{0},B", {}, f"conflicting labels for '{BARCODE}"),
        ("Barcode,X,Y\n{0},T,B", {}, "'X', 'Y'. Select one with `column`"),
        ("cell,label\n{0},\n", {}, "no labels"),
        ("", {}, "no data rows"),
        ("{0}\n{1}", {}, "got 1 column"),
        ("x,T\ny,B", {}, "is a header"),
        ("cell,label\n{0},T\n{1},B, naive", {}, "row 3"),
        ('cell,label\n{0},"T\n{1},B', {}, "row 2.*quotation"),
        ("cell,label\n{0},T", {"column": "fine"}, "column='fine'.*'cell', 'label'"),
        ("cell,label\n{0},T", {"sheet": "Sheet1"}, "requires an xlsx workbook"),
        ("0,T", {"adata": make_adata(), "groupby": "leiden"}, "not an obs column"),
    ],
)
def test_read_labels_invalid_input_raises(read_csv_text, text, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_csv_text(text, **options)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_read_labels_other_encoding_raises(tmp_path, encoding):
    path = tmp_path / "labels.csv"
    path.write_text(f"{BARCODE},naïve", encoding=encoding)
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_labels(path)


def test_read_labels_offset_worksheet_with_error_value_is_read(write_workbook):
    rows = [["Title"], [], [None, "Cell", "Type"], [None, CELLS[0], 3], [None, CELLS[1], "#DIV/0!"]]
    assert read_labels(write_workbook(first=rows), unlabelled=()).to_dict() == {CELLS[0]: "3"}


@pytest.mark.parametrize("adata", [None, make_adata()], ids=["without_data", "with_data"])
def test_read_labels_sheets_without_labels_are_skipped(write_workbook, adata):
    path = write_workbook(
        notes=[("Source", "blood"), ("Version", 2)],
        suggestions=[HEADER, (CELLS[1], None)],
        typed=[HEADER, (CELLS[0], "T")],
    )
    assert read_labels(path, adata).to_dict() == {CELLS[0]: "T"}


def test_read_labels_consistent_sheets_are_combined(write_workbook):
    path = write_workbook(first=[HEADER, (CELLS[0], "T")], second=[HEADER, (CELLS[0], "t"), (CELLS[1], "B")])
    assert read_labels(path, make_adata()).to_dict() == {CELLS[0]: "T", CELLS[1]: "B"}


@pytest.mark.parametrize(
    ("second_sheet", "adata"),
    [
        pytest.param([HEADER, (CELLS[0], "B")], make_adata(), id="conflict"),
        pytest.param([("cell", "donor"), (CELLS[1], "A")], make_adata(), id="other_header"),
        pytest.param([HEADER, (CELLS[1], "B"), ("GGGGGGGGGG", "B")], make_adata(), id="unmatched_name"),
        pytest.param([("cell", "x", "y"), (CELLS[1], "B", "C")], make_adata(), id="ambiguous_columns"),
        pytest.param([HEADER, (CELLS[1], "B")], None, id="without_data"),
    ],
)
def test_read_labels_inconsistent_sheet_is_named_in_warning(write_workbook, second_sheet, adata):
    path = write_workbook(first=[HEADER, (CELLS[0], "T")], second=second_sheet)
    with pytest.warns(DataWarning, match="ignoring 'second'.*`sheet`"):
        assert read_labels(path, adata).to_dict() == {CELLS[0]: "T"}


def test_read_labels_sheet_option_selects_worksheet(write_workbook):
    path = write_workbook(first=[HEADER, (CELLS[0], "T"), (CELLS[0], "NK")], second=[HEADER, (CELLS[0], "B")])
    assert read_labels(path, sheet="second").to_dict() == {CELLS[0]: "B"}
    with pytest.raises(InputError, match=r"sheet 'first'.*conflicting.*`sheet` to one of 'first', 'second'"):
        read_labels(path)
    with pytest.raises(InputError, match="Available sheets: 'first', 'second'"):
        read_labels(path, sheet="third")


def test_read_labels_truncated_worksheet_raises(write_workbook, tmp_path):
    corrupt_path = tmp_path / "corrupt.xlsx"
    with ZipFile(write_workbook(first=[HEADER, (CELLS[0], "T")])) as source, ZipFile(corrupt_path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content[:-20] if "worksheets" in name else content)
    with pytest.raises(InputError, match="not a valid xlsx workbook"):
        read_labels(corrupt_path)
