import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp
from sctopoprop._utils.file_kinds import detect_file_kind
from sctopoprop.cli._summary import print_summary

ANNOTATE = "annotate study.h5ad --labels manual -o out.h5ad"


@pytest.fixture(autouse=True)
def study(adata):
    """Four donors in two conditions. Their names are formulas to a spreadsheet program."""
    codes = np.random.default_rng(0).integers(8, size=adata.n_obs)
    adata.obs["mouse"] = [f"=m{code % 4}" for code in codes]
    adata.obs["Treatment"] = np.where(codes < 4, "control", "drug")
    adata.obs["held_out"] = adata.obs["truth"][200:]
    stp.io.write_data(adata, "study.h5ad")
    return adata


def test_annotate_summary_is_strict_json_that_agrees_with_data(run_command):
    assert run_command(f"{ANNOTATE} --summary out.json --sample-key mouse --mask-obs selected").status == 0
    summary = json.loads(Path("out.json").read_bytes(), parse_constant=pytest.fail)
    obs = anndata.read_h5ad("out.h5ad").obs
    assert (summary["name"], summary["verdict"], summary["n_cells"]) == ("study", "good", 300)
    assert summary["status_counts"] == obs["stp_status"].value_counts().to_dict()
    assert {row["type"]: row["n_cells"] for row in summary["cell_types"]} == obs["stp"].value_counts().to_dict()
    assert (summary["design"]["condition_key"], summary["design"]["pair_key"]) == ("Treatment", "mouse")
    assert len(summary["comparison"]) == 3


def test_annotate_tables_equal_python_results_and_escape_formulas(run_command):
    options = "--sample-key mouse --baseline drug --composition samples.tsv --comparison tests.csv"
    assert run_command(f"{ANNOTATE} {options}").status == 0
    result = anndata.read_h5ad("out.h5ad")
    expected = stp.tl.compare_composition(result, "mouse", "Treatment", baseline="drug", pair_key="mouse")
    pd.testing.assert_frame_equal(pd.read_csv("tests.csv"), expected)
    counts = pd.read_csv("samples.tsv", sep="\t").set_index(["sample", "condition", "type"])["n_cells"]
    for (mouse, condition, cell_type), count in result.obs.value_counts(["mouse", "Treatment", "stp"]).items():
        assert counts[f"'{mouse}", condition, cell_type] == count


@pytest.mark.parametrize("file_format", ["png", "pdf", "svg"])
def test_annotate_figures_are_written_in_format(run_command, file_format):
    options = f"--sample-key mouse --figures . --figure-format {file_format} --fates --time-key time"
    assert run_command(f"{ANNOTATE} {options} --terminal-states B", "CD4 T", "CD8 T").status == 0
    kinds = {path.stem: detect_file_kind(path) for path in Path().glob(f"*.{file_format}")}
    names = ["annotation", "markers", "composition", "composition_changes", "fate_probabilities"]
    assert kinds == dict.fromkeys(names, file_format)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--summary out.txt", "Use one of .json"),
        ("--summary out.json --sample-key missing", "no 'missing' in obs"),
        ("--comparison tests.csv --baseline placebo", "--baseline 'placebo' is not in"),
        ("--composition same.csv --comparison same.csv", "same file"),
        ("--figures labels.csv", "would replace a text file"),
        ("--figure-format pdf", "--figure-format requires --figures"),
        ("--fates", "--fates requires --time-key"),
    ],
)
def test_annotate_invalid_summary_option_fails_before_writing(run_command, options, expected_message):
    result = run_command(f"{ANNOTATE} {options}")
    assert result.status == 1
    assert expected_message in result.stderr
    assert not Path("out.h5ad").exists()


def test_annotate_comparison_without_replicates_fails_and_keeps_annotation(run_command):
    result = run_command(f"{ANNOTATE} --comparison tests.csv --sample-key Treatment")
    assert result.status == 1
    assert "requires replicates" in result.stderr
    assert Path("out.h5ad").exists()


@pytest.mark.parametrize("flag", ["--calibration", "--labels"])
def test_conformal_in_place_equals_python_result(run_command, flag):
    run_command(ANNOTATE)
    expected = anndata.read_h5ad("out.h5ad")
    stp.tl.conformal(expected, "held_out", coverage=0.8, per_class=True)
    expected.obs["held_out"].dropna().to_csv("held_out.csv")
    result = run_command(
        f"conformal out.h5ad {flag} held_out.csv --coverage 0.8 --per-class --in-place --summary s.json"
    )
    assert result.status == 0
    actual = anndata.read_h5ad("out.h5ad")
    assert actual.uns["stp"]["calibration"] == expected.uns["stp"]["calibration"]
    np.testing.assert_array_equal(actual.obsm["stp_sets"], expected.obsm["stp_sets"])
    assert json.loads(Path("s.json").read_bytes())["calibration"]["kind"] == "split conformal per type"


def test_conformal_model_output_calibrates_later_queries(run_command, study):
    stp.tl.fit(study[:150].copy(), "truth").save("model.stp")
    run_command("predict study.h5ad --model model.stp -o out.h5ad")
    command = "conformal out.h5ad --calibration held_out --model model.stp -o labels.tsv"
    assert "--model requires --model-output" in run_command(command).stderr
    assert run_command(f"{command} --model-output calibrated.stp").status == 0
    stp.tl.predict(study, stp.Model.load("calibrated.stp"))
    assert study.uns["stp"]["calibration"]["kind"] == "split conformal"


def test_conformal_removed_batch_column_is_ignored(run_command, study):
    stp.tl.propagate(study, "manual", batch_key="mouse")
    del study.obs["mouse"]
    stp.io.write_data(study, "out.h5ad")
    assert run_command("conformal out.h5ad --calibration held_out -o labels.tsv").status == 0


def test_conformal_training_labels_fail(run_command):
    run_command(ANNOTATE)
    result = run_command("conformal out.h5ad --calibration manual -o calibrated.h5ad")
    assert result.status == 1
    assert "cells in --calibration were used for training" in result.stderr


def test_annotate_summary_counts_doublets(adata, capsys):
    stp.tl.propagate(adata, "manual")
    adata.obs.loc["cell20", "stp_status"] = "doublet"
    print_summary(adata, "stp")
    assert "1 doublet." in capsys.readouterr().out
