import inspect
import json
import re
from pathlib import Path
from unittest.mock import create_autospec

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from openpyxl import load_workbook
from scipy.io import mmwrite

import sctopoprop as stp
from sctopoprop.cli._options import OPTIONS

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
MARKERS = {"B": ["gene0", "gene1"], "CD4 T": ["gene10", "gene11"], "CD8 T": ["gene20", "gene21"]}


def compute_accuracy(path, key="stp"):
    obs = stp.io.read_data(path).obs
    return (obs[key].astype(str) == obs["truth"].astype(str)).mean()


def read_sheet(name):
    read_table = pd.read_excel if name.endswith("xlsx") else pd.read_csv
    return read_table(name, index_col=0, dtype={"label": object})


def fill_sheet(name, labels):
    if name.endswith("xlsx"):
        workbook = load_workbook(name)
        for row in workbook.active.iter_rows(min_row=2):
            row[1].value = labels.get(row[0].value)
        workbook.save(name)
    else:
        read_sheet(name).assign(label=labels).to_csv(name)


def test_demo_default_output_writes_figure_and_accuracy(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run_command("demo")
    assert result.status == 0
    assert 50 < float(re.search(r"other 650 cells is ([\d.]+)%", result.stdout)[1]) < 100
    assert imread("sctopoprop-demo.png").std() > 0.05


def test_demo_repeated_output_writes_each_and_no_default(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_command("demo -o figure.pdf -o figure.svg").status == 0
    signatures = {path.name: path.read_bytes()[:4] for path in tmp_path.iterdir()}
    assert signatures == {"figure.pdf": b"%PDF", "figure.svg": b"<?xm"}


@pytest.mark.parametrize("name", ["plain.csv", "cellxgene.csv", "loupe.csv", "r-write-csv2.csv", "r-write-table.txt"])
def test_annotate_pbmc3k_counts_is_accurate(run_command, shared_data_directory, tmp_path, name):
    data_path = shared_data_directory / "data/pbmc3k.h5ad"
    label_path = shared_data_directory / f"inputs/labels-{name}"
    output_path = tmp_path / "output.h5ad"
    assert run_command("annotate --use-rep X --labels", label_path, "-o", output_path, data_path).status == 0
    obs = anndata.read_h5ad(output_path).obs
    assert (obs["stp_status"] == "given").sum() == 40
    assert (obs["stp"].astype(str) == obs["cell_type"].astype(str)).mean() > 0.85


@pytest.mark.parametrize("labels", ["labels.csv", "manual"])
def test_annotate_repeated_output_writes_result_of_propagate_to_each(adata, run_command, labels):
    original_content = Path("data.h5ad").read_bytes()
    result = run_command(f"annotate data.h5ad --labels {labels} -o out.h5ad -o out.zarr --output out.tsv.gz")
    stp.tl.propagate(adata, "manual")
    for name in ("out.h5ad", "out.zarr"):
        np.testing.assert_array_equal(stp.io.read_data(name).obsm["stp_probs"], adata.obsm["stp_probs"])
    assert list(pd.read_csv("out.tsv.gz", sep="\t")["stp"]) == list(adata.obs["stp"])
    assert Path("data.h5ad").read_bytes() == original_content
    assert "Read 300 cells and 120 features." in result.stderr
    assert re.search(r"CD4 T +100 ", result.stdout)
    assert re.search(r"15 given, \d+ confident, \d+ ambiguous", result.stdout)
    assert "Unknown populations: none" in result.stdout
    assert result.stdout.endswith("Wrote out.h5ad, out.zarr, out.tsv.gz.\n")


def test_annotate_text_matrix_writes_counts_and_labels(adata, run_command):
    pd.DataFrame(adata.X.toarray().T, index=adata.var_names, columns=adata.obs_names).to_csv("counts.csv.gz")
    assert run_command("annotate counts.csv.gz --labels labels.csv -o out.h5ad").status == 0
    actual = anndata.read_h5ad("out.h5ad")
    assert list(actual.obs["stp"]) == list(adata.obs["truth"])
    np.testing.assert_array_equal(actual.X.toarray(), adata.X.toarray())


def test_annotate_unlabeled_type_and_wrong_label_appear_in_summary(adata, run_command):
    labels = adata.obs["truth"].head(60)
    labels = labels[labels != "B"].astype(str)
    labels["cell1"] = "CD8 T"
    labels.rename("label").rename_axis("cell").to_csv("labels.csv")
    result = run_command("annotate data.h5ad --labels labels.csv -o out.csv --quiet")
    populations, suspect_labels = result.stdout.split("Unknown populations: 1\n")[1].split("Suspect labels: ")
    assert re.search(r"unknown 1 .* gene\d, ", populations)
    assert re.search(r"cell1 +CD8 T .* CD4 T", suspect_labels)
    assert all(line.startswith("warning: ") for line in result.stderr.splitlines())


@pytest.mark.parametrize(("layout", "header"), [("table", "cell"), ("loupe", "Barcode"), ("cellxgene", "index")])
def test_annotate_format_selects_csv_layout(adata, run_command, layout, header):
    run_command(f"annotate data.h5ad --labels manual -o out.h5ad -o out.csv --format {layout} --key-added custom")
    assert list(pd.read_csv("out.csv", index_col=header)["custom"]) == list(adata.obs["truth"])


@pytest.mark.parametrize("name", ["data.h5ad", "data.zarr"])
def test_annotate_in_place_adds_results_and_keeps_x(adata, run_command, name):
    stp.io.write_data(adata, name)
    modification_times = {path: path.stat().st_mtime_ns for path in Path(name).glob("X/**/*")}
    for _ in range(2):
        assert run_command(f"annotate {name} --labels manual --in-place").status == 0
    assert compute_accuracy(name) == 1
    assert {path: path.stat().st_mtime_ns for path in Path(name).glob("X/**/*")} == modification_times
    assert (stp.io.read_data(name).X != adata.X).nnz == 0


def test_annotate_markers_alone_is_accurate(adata, run_command):
    Path("markers.json").write_text(json.dumps(MARKERS))
    run_command("annotate data.h5ad --markers markers.json -o out.h5ad --key-added custom")
    assert compute_accuracy("out.h5ad", "custom") > 0.95


@pytest.mark.parametrize("markers", ["auto", "human_immune", "Human_Immune,human_stroma"])
def test_annotate_built_in_markers_give_types_and_verdict(adata, blood_adata, run_command, markers):
    stp.io.write_data(blood_adata, "blood.h5ad")
    result = run_command(f"annotate blood.h5ad --markers {markers} -o out.h5ad --report out.html --require-match good")
    assert result.status == 3
    assert result.stdout.startswith("The markers fit the data only in part")
    assert set(stp.io.read_data("out.h5ad").obs["stp"].dropna()) == {"B cell", "CD4 T cell", "CD8 T cell"}
    assert "the built-in sets human_immune" in Path("out.html").read_text()


def test_annotate_marker_column_flags_select_columns(adata, run_command):
    rows = [f"{gene},{cell_type},surface,2" for cell_type, genes in MARKERS.items() for gene in genes]
    Path("markers.csv").write_text("\n".join(["a,b,type,c", *rows]))
    flags = "--marker-layout long --marker-gene-column a --marker-type-column b --marker-weight-column c"
    run_command(f"annotate data.h5ad --markers markers.csv {flags} -o out.h5ad")
    assert compute_accuracy("out.h5ad") > 0.95


def test_annotate_markers_and_label_keeps_label(adata, run_command):
    Path("markers.json").write_text(json.dumps(MARKERS))
    Path("labels.csv").write_text("cell,label\ncell0,CD4 T\n")
    run_command("annotate data.h5ad --markers markers.json --labels labels.csv -o out.h5ad")
    obs = anndata.read_h5ad("out.h5ad").obs
    assert list(obs.loc["cell0", ["stp", "stp_status"]]) == ["CD4 T", "given"]
    assert compute_accuracy("out.h5ad") > 0.95


def test_annotate_groupby_reads_cluster_labels(adata, run_command):
    Path("clusters.csv").write_text("0,B\n1,CD4 T\n2,CD8 T\n")
    run_command("annotate data.h5ad --labels clusters.csv --groupby leiden -o out.h5ad")
    assert compute_accuracy("out.h5ad") > 0.95


def test_annotate_parents_resolves_coarse_labels(adata, run_command):
    Path("parents.csv").write_text("CD4 T,T\nCD8 T,T\n")
    Path("mixed.csv").write_text(Path("labels.csv").read_text() + "cell16,T\ncell17,T\n")
    run_command("annotate data.h5ad --labels mixed.csv --parents parents.csv -o out.h5ad")
    assert compute_accuracy("out.h5ad") == 1


def test_annotate_within_keeps_coarse_type_without_labels(adata, run_command):
    run_command("annotate data.h5ad --labels manual --unlabelled B --within lineage -o out.h5ad")
    assert compute_accuracy("out.h5ad") == 1


def test_annotate_options_are_passed_to_propagate(adata, run_command):
    keywords = {
        "batch_key": "sample",
        "mask_obs": "selected",
        "mask_var": "selected",
        "time_key": "time",
        "method": "stdd",
        "n_modes": 20,
        "coverage": 0.8,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in keywords.items()]
    run_command("annotate data.h5ad --labels manual -o out.h5ad --seed 3 --n-jobs 1 --no-calibrate", *flags)
    stp.tl.propagate(adata, "manual", rng=3, calibrate=False, **keywords)
    actual = anndata.read_h5ad("out.h5ad")
    assert actual.uns["stp"]["params"] == adata.uns["stp"]["params"]
    np.testing.assert_array_equal(actual.obsm["stp_probs"], adata.obsm["stp_probs"])


def test_annotate_repeated_report_writes_each(adata, run_command):
    result = run_command("annotate data.h5ad --labels manual -o out.csv --report a.html --report b.htm --key-added x")
    assert result.status == 0
    for name in ("a.html", "b.htm"):
        assert "CD8 T" in Path(name).read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["annotate", "suggest", "fit", "predict"])
def test_options_of_command_cover_function_parameters(command):
    function = getattr(stp.tl, "propagate" if command == "annotate" else command)
    parameters = inspect.signature(function).parameters.values()
    expected = {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY}
    actual = {option.parameter for option in OPTIONS if command in option.commands}
    assert expected - actual <= {"seeds_key"}  # --markers replaces it


def test_fit_species_and_repeated_output_writes_each_model(adata, run_command):
    rows = [f"{cell_type},{gene},human" for cell_type, genes in MARKERS.items() for gene in genes]
    Path("markers.csv").write_text("\n".join(["type,gene,species", *rows, "other,gene2,mouse"]))
    run_command("fit data.h5ad --markers markers.csv --species human -o model -o copy.stp")
    for name in ("model", "copy.stp"):
        assert stp.Model.load(name).classes == list(MARKERS)


def test_fit_existing_model_is_replaced(adata, run_command):
    run_command("fit data.h5ad --labels manual -o model.stp")
    run_command("fit data.h5ad --labels lineage -o model.stp")
    assert stp.Model.load("model.stp").classes == ["B", "T"]


@pytest.mark.parametrize("adapt_flag", ["", "--adapt", "--no-adapt"])
def test_predict_reordered_genes_is_accurate(adata, run_command, adapt_flag):
    assert "3 cell types" in run_command("fit data.h5ad --labels labels.csv -o model.stp").stdout
    stp.io.write_data(adata[100:, ::-1].copy(), "query.zarr")
    result = run_command(f"predict query.zarr --model model.stp -o out.h5ad -o out.csv {adapt_flag}")
    assert "Suspect labels: none" in result.stdout
    assert compute_accuracy("out.h5ad") > 0.95
    actual = anndata.read_h5ad("out.h5ad")
    assert actual.uns["stp"]["params"]["adapt"] == (adapt_flag != "--no-adapt")
    assert list(pd.read_csv("out.csv")["stp"]) == list(actual.obs["stp"])


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_suggest_several_rounds_keep_rows_and_labels(adata, run_command, name):
    for n_rows in (8, 16):  # the sheet has no labels in the second round
        assert run_command(f"suggest data.h5ad -n 8 -o {name}").status == 0
        assert len(read_sheet(name)) == n_rows
    first_cells = read_sheet(name).index
    labels = adata.obs["truth"].astype(str)[first_cells[:12]]
    fill_sheet(name, labels)
    for n_rows, option in [(24, ""), (32, "--labels manual"), (40, f"--labels {name}"), (48, "--labels labels.csv")]:
        assert "12 labels" in run_command(f"suggest data.h5ad -n 8 -o {name} {option}").stdout
        assert read_sheet(name).index.nunique() == n_rows
    sheet = read_sheet(name)
    assert list(sheet.index[:16]) == list(first_cells)
    assert sheet["label"].dropna().to_dict() == labels.to_dict()
    assert sheet["guess"][16:].notna().all()
    assert not sheet.index[24:32].isin(adata.obs["manual"].dropna().index).any()
    run_command(f"annotate data.h5ad --labels {name} -o out.h5ad")
    assert compute_accuracy("out.h5ad") == 1


def test_suggest_groupby_lists_each_cluster_once(adata, run_command):
    run_command("suggest data.h5ad -n 3 --groupby leiden -o sheet.csv")
    fill_sheet("sheet.csv", pd.Series(list(MARKERS) * 2))
    run_command("suggest data.h5ad -n 9 --groupby leiden -o sheet.csv")
    assert sorted(read_sheet("sheet.csv").index) == list(range(6))
    assert "Added 0 clusters" in run_command("suggest data.h5ad --groupby leiden -o sheet.csv --labels manual").stdout
    run_command("annotate data.h5ad --labels sheet.csv --groupby leiden -o out.h5ad")
    assert compute_accuracy("out.h5ad") > 0.95


@pytest.mark.parametrize(
    ("options", "function_name", "expected"),
    [
        ("--size full --seed 2", "run", {"size": "full", "seed": 2, "data": [Path("data.h5ad")]}),
        ("--speed --cells 300 600 --cells 900", "run_speed", {"sizes": [300, 600, 900], "data": Path("data.h5ad")}),
    ],
)
def test_benchmark_options_are_passed_to_function(adata, run_command, monkeypatch, options, function_name, expected):
    from sctopoprop import benchmark

    mock_function = create_autospec(getattr(benchmark, function_name))
    monkeypatch.setattr(benchmark, function_name, mock_function)
    assert run_command(f"benchmark -o results --truth truth {options} --data data.h5ad").status == 0
    mock_function.assert_called_once_with(Path("results"), truth="truth", **expected)


@pytest.mark.parametrize("name", ["data.h5ad", "data.zarr"])
def test_annotate_in_place_after_edit_saves_edited_column(adata, run_command, name):
    stp.tl.propagate(adata, "manual")
    expected = ["edited", *adata.obs["stp"].iloc[1:]]
    adata.obs["stp"] = pd.Categorical(expected)
    stp.io.write_data(adata, name)
    assert "stp_edited" in run_command(f"annotate {name} --labels manual --in-place").stderr
    run_command(f"annotate {name} --labels manual --in-place")
    assert list(stp.io.read_data(name).obs["stp_edited"]) == expected


def test_annotate_output_in_mtx_directory_is_written(adata, run_command):
    mmwrite("matrix.mtx", adata.X.T)
    Path("barcodes.tsv").write_text("\n".join(adata.obs_names))
    Path("genes.tsv").write_text("\n".join(adata.var_names))
    assert run_command("annotate . --labels labels.csv -o out.h5ad").status == 0
    assert anndata.read_h5ad("out.h5ad").shape == adata.shape
    assert "same file as the input" in run_command("annotate . --labels labels.csv -o barcodes.tsv").stderr


def test_annotate_repeated_batch_key_stores_all_columns(adata, run_command):
    result = run_command("annotate data.h5ad --labels labels.csv --batch-key sample --batch-key selected -o out.h5ad")
    assert result.status == 0
    assert list(stp.io.read_data("out.h5ad").uns["stp"]["params"]["batch_key"]) == ["sample", "selected"]
