import pandas as pd
import pytest


def test_fit_and_predict_ontology_exports_term_ids(adata, run_command):
    arguments = "--parents ontology --tissue blood --term-id B=CL:0000788"
    assert run_command(f"fit data.h5ad --labels labels.csv {arguments} -o model.stp").status == 0
    assert run_command("predict data.h5ad --model model.stp -o out.csv").status == 0
    table = pd.read_csv("out.csv").dropna(subset="stp")
    expected = {"B": "CL:0000788", "CD4 T": "CL:0000624", "CD8 T": "CL:0000625"}
    assert dict(zip(table["stp"], table["stp_ontology_term_id"], strict=True)) == expected
    assert "stp_sure_ontology_term_id" in table


def test_annotate_ontology_writes_data_and_report(adata, run_command):
    result = run_command("annotate data.h5ad --labels manual --parents ontology -o out.h5ad --report out.html")
    assert result.status == 0
    assert "CL:0000236 (B cell)" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--tissue blood", "--tissue requires a file in --markers, or --parents"),
        ("--term-id CL:0000236", "expected TYPE=ID"),
        ("--term-id B=CL:0000236 --term-id B=CL:0000084", "two different terms"),
        ("--parents ontology --parent-sheet first", "--parent-sheet applies to a parent file"),
    ],
)
def test_annotate_invalid_term_option_reports_cause(adata, run_command, arguments, expected_message):
    result = run_command(f"annotate data.h5ad --labels manual {arguments} -o out.csv")
    assert result.status != 0
    assert expected_message in result.stderr
