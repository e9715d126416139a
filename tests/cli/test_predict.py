from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop.cli._summary import print_summary

PREDICT = "predict data.h5ad --model model.stp"


@pytest.fixture(autouse=True)
def model(adata):
    model = stp.tl.fit(adata.copy(), "truth")
    model.save("model.stp")
    return model


def test_predict_options_are_recorded(run_command):
    result = run_command(f"{PREDICT} -o out.h5ad --batch-key sample --max-error 0.2 --cell-types B", "CD4 T")
    assert result.status == 0
    params = anndata.read_h5ad("out.h5ad").uns["stp"]["params"]
    assert (params["adapt"], params["batch_key"], params["max_error"]) == (True, "sample", 0.2)
    assert list(params["cell_types"]) == ["B", "CD4 T"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--no-adapt --batch-key sample", "--batch-key requires --adapt"),
        ("--max-error 2", "--max-error must be"),
        ("--cell-types NK", "'NK' of --cell-types"),
    ],
)
def test_predict_invalid_option_fails_without_output(run_command, options, expected_message):
    result = run_command(f"{PREDICT} -o out.csv {options}")
    assert result.status == 1
    assert expected_message in result.stderr
    assert not Path("out.csv").exists()


def test_predict_good_match_starts_summary_with_verdict(run_command):
    result = run_command(f"{PREDICT} -o out.csv --require-match good")
    assert result.status == 0
    first_line = result.stdout.splitlines()[0]
    assert first_line.startswith("The reference fits the query (match: good): 0.0% of the cells unknown, marker score")
    assert first_line.endswith("120 of the model's 120 genes matched (120 by name).")


@pytest.mark.parametrize(
    ("options", "expected_status"), [("", 0), ("--require-match partial", 3), ("--require-match good", 3)]
)
def test_predict_poor_match_writes_outputs_and_sets_exit_status(adata, run_command, options, expected_status):
    marker_genes = adata.var_names[:30]
    adata.var_names = np.roll(adata.var_names, 60)
    adata.X = adata.X.multiply(~adata.var_names.isin(marker_genes)).tocsr()
    stp.io.write_data(adata, "data.h5ad")
    result = run_command(f"{PREDICT} -o out.csv {options}")
    assert result.status == expected_status
    assert result.stdout.startswith("The reference does not fit the query (match: poor): 100.0% of the cells unknown")
    assert "warning: The reference does not fit" in result.stderr
    assert ("error: The reference match is poor, but --require-match is" in result.stderr) == bool(options)
    assert pd.read_csv("out.csv")["stp"].isna().all()


@pytest.mark.parametrize(("required_match", "expected_status"), [("partial", 0), ("good", 3)])
def test_predict_partial_match_fails_only_if_good_is_required(adata, run_command, required_match, expected_status):
    stp.tl.fit(adata[adata.obs["truth"] != "B"].copy(), "truth").save("model.stp")
    result = run_command(f"{PREDICT} -o out.csv --require-match {required_match}")
    assert "(match: partial)" in result.stdout
    assert result.status == expected_status


def test_print_summary_counts_new_statuses_and_ambiguous_cells_with_one_type(adata, model, capsys):
    stp.tl.predict(adata, model)
    adata.obs["stp_set_size"] = 1
    adata.obs.loc[:, "stp_status"] = np.repeat(["confident", "ambiguous", "low quality", "doublet"], [294, 3, 2, 1])
    print_summary(adata, "stp")
    stdout = capsys.readouterr().out
    assert "294 confident, 3 ambiguous, 0 unknown, 0 no data, 2 low quality, 1 doublet." in stdout
    assert "3 ambiguous with one type" in stdout
    assert "with the prediction set" not in stdout
