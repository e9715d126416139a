import re
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pandas as pd
import pytest
from openpyxl import load_workbook

from sctopoprop import InputError
from sctopoprop.io import read_labels, read_suggested, write_suggestions


def make_suggestions(cell_names, **columns):
    return pd.DataFrame(columns, index=pd.Index(cell_names, name="cell"))


FIRST_ROUND = make_suggestions(["=x", "c2"], stands_for=[5, 3], genes=["SEPT2", "A, B"])
SECOND_ROUND = make_suggestions(["=x", "c3"], guess=["T", "B"], genes=["C", "D"])


def test_write_suggestions_new_csv_is_escaped(tmp_path):
    path = tmp_path / "sheet.csv"
    write_suggestions(FIRST_ROUND, path)
    assert path.read_text("utf-8-sig") == "cell,label,stands_for,genes\n'=x,,5,'SEPT2\nc2,,3,\"A, B\"\n"
    assert read_suggested(path) == ["=x", "c2"]


def test_write_suggestions_edited_csv_is_preserved(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("Round 1\nCell;Label;notes;genes\n'=x;T;checked;'SEPT2;extra\nc2;;;A, B\n;;;\n")
    write_suggestions(SECOND_ROUND, path)
    assert path.read_text("utf-8-sig").splitlines() == [
        "Round 1",
        "Cell;Label;notes;genes;;guess",
        "'=x;T;checked;'SEPT2;extra;",
        "c2;;;A, B;;",
        "c3;;;D;;B",
    ]
    assert read_labels(path).to_dict() == {"=x": "T"}


@pytest.mark.parametrize("title", ["suggestions", "renamed"])
def test_write_suggestions_edited_workbook_is_preserved(tmp_path, title):
    path = tmp_path / "sheet.xlsx"
    write_suggestions(FIRST_ROUND, path)
    workbook = load_workbook(path)
    worksheet = workbook["suggestions"]
    worksheet.title = title
    worksheet["B2"] = "T"
    worksheet["E1"] = "custom"
    worksheet["E3"] = "=C3*2"
    workbook.create_sheet("notes", 0).append(["tissue", "blood"])
    workbook.save(path)

    write_suggestions(SECOND_ROUND, path)
    workbook = load_workbook(path)
    assert list(workbook[title].values) == [
        ("cell", "label", "stands_for", "genes", "custom", "guess"),
        ("=x", "T", 5, "SEPT2", None, None),
        ("c2", None, 3, "A, B", "=C3*2", None),
        ("c3", None, None, "D", None, "B"),
    ]
    assert workbook[title]["A2"].data_type == "s"
    assert workbook[title]["B4"].number_format == "@"
    assert workbook["notes"]["A1"].value == "tissue"
    assert read_labels(path).to_dict() == {"=x": "T"}


def test_write_suggestions_label_from_formula_is_preserved(tmp_path):
    original_path = tmp_path / "original.xlsx"
    edited_path = tmp_path / "edited.xlsx"
    write_suggestions(SECOND_ROUND, original_path)
    formula_with_cached_result = b'<c r="B2" t="str"><f>C2</f><v>T</v></c>'
    with ZipFile(original_path) as source, ZipFile(edited_path, "w") as target:
        for name in source.namelist():
            content = re.sub(rb'<c r="B2"[^>]*(/>|></c>)', formula_with_cached_result, source.read(name))
            target.writestr(name, content)
    write_suggestions(FIRST_ROUND, edited_path)
    assert read_labels(edited_path).to_dict() == {"=x": "T"}


@pytest.mark.parametrize("character", ["\x00", "\x0b", "\x1b", "\uffff"])
def test_write_suggestions_illegal_xml_character_becomes_space(tmp_path, character):
    path = tmp_path / "sheet.xlsx"
    write_suggestions(make_suggestions(["c1"], **{f"p{character}T": [f"T{character}cell"]}), path)
    assert list(load_workbook(path).active.values) == [("cell", "label", "p T"), ("c1", None, "T cell")]


def test_write_suggestions_control_character_in_cell_name_raises(tmp_path):
    path = tmp_path / "sheet.xlsx"
    with pytest.raises(InputError, match=r"control characters.*\.csv"):
        write_suggestions(make_suggestions(["c\x011"], genes=["A"]), path)
    assert not path.exists()


def test_write_suggestions_listed_cluster_is_not_repeated(tmp_path):
    path = tmp_path / "sheet.tsv"
    table = pd.DataFrame({"genes": ["A"]}, index=pd.Index([3], name="cluster"))
    write_suggestions(table, path)
    write_suggestions(table, path)
    assert path.read_text("utf-8-sig") == "cluster\tlabel\tgenes\n3\t\tA\n"


def test_write_suggestions_unrelated_file_is_not_overwritten(tmp_path):
    path = tmp_path / "budget.csv"
    path.write_text("item,cost\n1,2")
    with pytest.raises(InputError, match="not a suggestion sheet"):
        write_suggestions(FIRST_ROUND, path)
    assert path.read_text() == "item,cost\n1,2"


@pytest.mark.parametrize("name", ["sheet.xls", "sheet.ods", "sheet.xlsx.gz"])
def test_write_suggestions_unsupported_suffix_raises(tmp_path, name):
    with pytest.raises(InputError, match="requires the suffix"):
        write_suggestions(FIRST_ROUND, tmp_path / name)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_write_suggestions_concurrent_calls_keep_all_rows(tmp_path, name):
    expected = [f"cell{index}" for index in range(8)]
    path = tmp_path / name
    with ThreadPoolExecutor(len(expected)) as executor:
        futures = [executor.submit(write_suggestions, make_suggestions([cell], rank=[1]), path) for cell in expected]
    assert [future.exception() for future in futures] == [None] * len(expected)
    assert sorted(read_suggested(path)) == expected
    assert list(tmp_path.iterdir()) == [path]
