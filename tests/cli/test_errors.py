import errno
import os
import signal
import sys
from pathlib import Path

import pytest
import scipy.io

import sctopoprop as stp

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
ANNOTATE = "annotate data.h5ad -o out.h5ad"


def read_working_directory():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_single_line_error(run_command, command_line, expected_fragments, expected_statuses=(1, 2)):
    original_files = read_working_directory()
    result = run_command(f"{command_line} --quiet")
    assert result.status in expected_statuses
    assert result.stderr.startswith("error: ")
    assert result.stderr.count("\n") == 1
    for fragment in expected_fragments:
        assert fragment in result.stderr
    assert read_working_directory() == original_files


@pytest.mark.parametrize(
    ("command_line", "expected_fragments"),
    [
        (ANNOTATE, ["--labels, --markers or both are required."]),
        (f"{ANNOTATE} --labels absent.csv", ["--labels 'absent.csv' is neither a file nor an obs column"]),
        (f"{ANNOTATE} --labels manual --labels truth", ["--labels: can be given only once"]),
        (f"{ANNOTATE} --labels manual --use-rep absent", ["'absent'"]),
        (f"{ANNOTATE} --labels manual --coverage 90", ["--coverage", "90"]),
        (f"{ANNOTATE} --labels manual --coverage high", ["--coverage", "'high'"]),
        (f"{ANNOTATE} --labels manual --root Z", ["--root", "'Z'"]),
        (f"{ANNOTATE} --labels manual --root B --time-key time", ["--time-key", "--root"]),
        (f"{ANNOTATE} --labels manual --mask-obs time", ["--mask-obs"]),
        (f"{ANNOTATE} --labels manual --key-added manual", ["--key-added", "'manual'"]),
        (f"{ANNOTATE} --labels manual --seed -1", ["--seed", "-1"]),
        (f"{ANNOTATE} --labels manual --n-jobs 0", ["--n-jobs", "0"]),
        (f"{ANNOTATE} --markers blood", ["'blood' is not a built-in marker set", "human_immune"]),
        (f"{ANNOTATE} --markers auto --species human", ["--species applies to a marker file"]),
        (f"{ANNOTATE} --markers auto", ["No built-in marker set fits"]),
        (f"{ANNOTATE} --labels manual --require-match good", ["--require-match requires --markers"]),
        (f"{ANNOTATE} --labels manual --species human", ["--species requires --markers"]),
        (f"{ANNOTATE} --labels manual --format loupe", ["--format applies to label tables"]),
        (f"{ANNOTATE} --labels manual --label-column x", ["apply to a label file"]),
        (f"{ANNOTATE} --labels labels.csv --label-column x", ["--label-column", "'x'"]),
        (f"{ANNOTATE} --labels wide.csv", ["--label-column", "'first'", "'second'"]),
        (f"{ANNOTATE} --labels clusters.csv", ["--groupby"]),
        (f"{ANNOTATE} --labels blank.csv", ["blank.csv", "no labels"]),
        (f"{ANNOTATE} --labels utf-16.csv", ["UTF-8"]),
        (f"{ANNOTATE} --labels cp1252.csv", ["UTF-8"]),
        ("annotate labels.csv --labels manual -o out.h5ad", ["is not an h5ad file"]),
        ("annotate absent.h5ad --labels manual -o out.h5ad", ["absent.h5ad"]),
        ("annotate absent.h5ad --labels manual --in-place", ["no such file"]),
        ("annotate labels.csv --labels manual --in-place", ["--in-place requires an h5ad file or a zarr store"]),
        ("predict data.h5ad --model labels.csv -o out.csv", ["labels.csv", "model"]),
        ("predict data.h5ad --model absent -o out.csv", ["absent"]),
        ("suggest data.h5ad -n 0 -o sheet.csv", ["-n must be an integer"]),
        ("suggest data.h5ad -o wide.csv", ["wide.csv", "suggestion sheet"]),
        ("suggest data.h5ad -o conflict.csv --labels manual", ["'cell0'"]),
        ("suggest data.h5ad -o first.csv -o second.csv", ["--output: can be given only once"]),
        ("benchmark -o first -o second", ["--output: can be given only once"]),
        ("benchmark --data absent.h5ad", ["no such file"]),
        ("benchmark --speed --size full", ["--cells"]),
    ],
)
def test_main_invalid_input_prints_one_line(adata, run_command, command_line, expected_fragments):
    Path("wide.csv").write_text("cell,first,second\ncell0,B,T\n")
    Path("clusters.csv").write_text("cluster,label\n0,B\n")
    Path("blank.csv").write_text("cell,label\ncell0,\n")
    Path("conflict.csv").write_text("cell,label\ncell0,CD4 T\n")
    for encoding in ("utf-16", "cp1252"):
        Path(f"{encoding}.csv").write_text("cell,label\ncell0,naïve\n", encoding)
    assert_single_line_error(run_command, command_line, expected_fragments)


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("annotate data.h5ad --labels manual -o data.h5ad", "--in-place"),
        ("annotate data.h5ad --labels manual -o symlink.h5ad", "--in-place"),
        ("annotate symlink.h5ad --labels manual -o data.h5ad", "--in-place"),
        ("annotate data.h5ad --labels manual -o hardlink.h5ad", "--in-place"),
        ("annotate data.zarr --labels manual -o symlink/", "--in-place"),
        ("annotate data.h5ad --labels labels.csv -o ./labels.csv", "same file as the input"),
        ("label data.h5ad -o data.h5ad", "same file as the input"),
        ("annotate data.h5ad --markers labels.csv -o labels.csv", "same file as the input"),
        ("annotate labels.csv --labels manual -o labels.csv", "same file as the input"),
        ("annotate matrix.mtx --labels labels.csv -o barcodes.tsv", "same file as the input"),
        ("annotate data.zarr --labels manual -o data.zarr/obs/out.csv", "inside"),
        ("annotate data.zarr --labels manual -o symlink/X/out.zarr", "inside"),
        ("annotate data.h5ad --labels data.zarr/labels.csv -o data.zarr", "inside"),
        ("annotate data.zarr --labels manual --in-place --report data.zarr/report.html", "inside"),
        ("annotate data.h5ad --labels manual -o out.csv -o ./out.csv", "same file as the output"),
        ("annotate data.h5ad --labels manual -o data.zarr -o symlink", "same file as the output"),
        ("annotate data.h5ad --labels manual -o data.zarr/out.csv -o data.zarr", "inside"),
        ("annotate data.h5ad --labels manual -o out.csv --report symlink.html", "same file as the input"),
        ("annotate data.h5ad --labels manual -o out.csv --report absent/report.html", "does not exist"),
        ("annotate data.h5ad --labels manual -o absent/out.h5ad -o out.csv", "does not exist"),
        ("annotate data.h5ad --labels manual -o out.csv -o out.loom", ".h5ad, .zarr, .csv, .tsv"),
        ("annotate data.h5ad --labels manual -o out.h5ad.gz", ".h5ad, .zarr, .csv, .tsv"),
        ("annotate data.h5ad --labels manual -o directory.zarr", "would replace a directory"),
        ("annotate data.zarr --labels manual -o out.csv --report symlink.html", "would replace an h5ad file"),
        ("annotate data.h5ad --labels manual --parents absent.csv -o out.csv", "absent.csv"),
        ("annotate data.h5ad --markers absent.csv -o out.csv", "absent.csv"),
        ("fit data.h5ad --labels manual -o data.h5ad", "same file as the input"),
        ("fit data.zarr --labels manual -o model.stp -o data.h5ad", "would replace an h5ad file"),
        ("fit data.h5ad --labels manual -o labels.csv", "would replace a text file"),
        ("fit data.h5ad --labels manual -o directory.zarr", "would replace a directory"),
        ("predict data.h5ad --model labels.csv -o labels.csv", "same file as the input"),
        ("suggest data.h5ad --parents labels.csv -o labels.csv", "same file as the input"),
        ("demo -o symlink.png", "would replace an h5ad file"),
        ("benchmark -o data.zarr", "would replace an AnnData zarr store"),
    ],
)
def test_main_invalid_path_fails_before_reading_data(adata, run_command, monkeypatch, command_line, expected_message):
    stp.io.write_data(adata, "data.zarr")
    Path("data.zarr/labels.csv").write_text("cell,label\ncell0,B\n")
    Path("directory.zarr/content").mkdir(parents=True)
    for name in ("symlink.h5ad", "symlink.html", "symlink.png"):
        Path(name).symlink_to("data.h5ad")
    Path("symlink").symlink_to("data.zarr")
    Path("hardlink.h5ad").hardlink_to("data.h5ad")
    scipy.io.mmwrite("matrix.mtx", adata.X.T)
    Path("barcodes.tsv").write_text("\n".join(adata.obs_names))
    Path("genes.tsv").write_text("\n".join(adata.var_names))
    monkeypatch.setattr(stp.io, "read_data", lambda *_, **__: pytest.fail("read_data was called"))
    monkeypatch.setattr(stp.datasets, "pbmc68k", lambda: pytest.fail("pbmc68k was called"))
    assert_single_line_error(run_command, command_line, [expected_message])


def test_main_missing_extra_prints_install_command(adata, run_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert_single_line_error(run_command, f"{ANNOTATE} --labels manual --device cpu", ["pip install"])


@pytest.mark.parametrize(
    ("signal_number", "expected_status", "expected_message"),
    [(signal.SIGINT, 130, "Interrupted."), (signal.SIGTERM, 143, "Terminated.")],
)
def test_main_signal_during_write_leaves_no_file(
    adata, run_command, monkeypatch, signal_number, expected_status, expected_message
):
    original_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    monkeypatch.setattr(Path, "replace", lambda *_: signal.raise_signal(signal_number))
    try:
        assert_single_line_error(run_command, f"{ANNOTATE} --labels manual", [expected_message], [expected_status])
    finally:
        signal.signal(signal.SIGINT, original_handler)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("command_line", [ANNOTATE, "annotate data.h5ad -o out.csv", "fit data.h5ad -o model.stp"])
def test_main_full_disk_prints_one_line(adata, run_command, monkeypatch, command_line):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", raise_no_space)
    expected_fragments = ["error: Cannot write", os.strerror(errno.ENOSPC)]
    assert_single_line_error(run_command, f"{command_line} --labels manual", expected_fragments, [1])
