import pandas as pd
import pytest

from sctopoprop import Model

FIRST_TABLES = {
    "label": {"cell": ["cell0", "cell1"], "label": ["first1", "first2"]},
    "marker": {"type": ["first1", "first2"], "gene": ["gene0", "gene10"]},
    "parent": {"fine": ["CD4 T", "CD8 T"], "coarse": ["first1", "first1"]},
}
SECOND_TABLES = {
    "label": {"cell": ["cell0", "cell1", "cell2"], "label": ["B", "CD4 T", "CD8 T"]},
    "marker": {"type": ["B", "CD4 T", "CD8 T"], "gene": ["gene0", "gene10", "gene20"]},
    "parent": {"fine": ["CD4 T", "CD8 T"], "coarse": ["T", "T"]},
}


@pytest.fixture(params=FIRST_TABLES)
def table_kind(request):
    return request.param


@pytest.fixture
def fit_command(adata, table_kind):
    """Write a workbook with two sheets, and return a command line that reads it."""
    with pd.ExcelWriter("book.xlsx") as writer:
        pd.DataFrame(FIRST_TABLES[table_kind]).to_excel(writer, sheet_name="first", index=False)
        pd.DataFrame(SECOND_TABLES[table_kind]).to_excel(writer, sheet_name="second", index=False)
    command = f"fit data.h5ad -o model.stp --{table_kind}s book.xlsx"
    if table_kind != "parent":
        return command
    labels = adata.obs["manual"].dropna().astype(object)
    labels["cell16"] = "T"  # a class of its own, unless the second sheet is read
    labels.to_csv("coarse.csv")
    return f"{command} --labels coarse.csv"


def test_fit_sheet_option_selects_worksheet(fit_command, table_kind, run_command):
    result = run_command(fit_command, f"--{table_kind}-sheet", "second")
    assert "ignoring" not in result.stderr
    assert Model.load("model.stp").classes == ["B", "CD4 T", "CD8 T"]


def test_fit_ignored_worksheet_warning_names_flag(fit_command, table_kind, run_command):
    assert f"Select one with --{table_kind}-sheet," in run_command(fit_command).stderr


def test_fit_missing_worksheet_error_names_flag(fit_command, table_kind, run_command):
    result = run_command(fit_command, f"--{table_kind}-sheet", "third")
    assert result.status == 1
    assert f"error: --{table_kind}-sheet 'third' is not in book.xlsx" in result.stderr


def test_suggest_sheet_option_without_file_fails(adata, table_kind, run_command):
    result = run_command(f"suggest data.h5ad -o sheet.csv --{table_kind}-sheet first")
    assert result.stderr == f"error: --{table_kind}-sheet requires --{table_kind}s.\n"


def test_suggest_label_sheet_of_output_extends_it(adata, run_command):
    run_command("suggest data.h5ad -n 3 -o sheet.xlsx")
    run_command("suggest data.h5ad -n 2 -o sheet.xlsx --labels sheet.xlsx --label-sheet suggestions")
    assert len(pd.read_excel("sheet.xlsx")) == 5
