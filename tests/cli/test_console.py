import io
import os
import sys
from pathlib import Path

import pytest

from sctopoprop.cli._console import print_output, replace_parameters_with_flags


def test_main_control_characters_are_escaped(adata, run_command):
    Path("labels.csv").write_text('cell,label\ncell0,"B\x1b[2J\nx"\ncell1,T\x9b\u202e\nnone\x07,T\n', "utf-8")
    result = run_command("annotate data.h5ad --labels labels.csv -o", "out\x1b.csv")
    usage_error = run_command("demo \x1b[2J").stderr
    assert r"B\x1b[2J\nx" in result.stdout
    assert r"none\x07" in result.stderr
    assert all(line.isprintable() for line in (result.stdout + result.stderr + usage_error).split("\n"))


def test_print_output_ascii_terminal_escapes_characters(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", newline="")
    monkeypatch.setattr(sys, "stdout", terminal)
    print_output("γδ T")
    assert terminal.buffer.getvalue() == b"\\u03b3\\u03b4 T\n"


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX pipes")
def test_print_output_closed_pipe_discards_output(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        print_output("summary")
        assert os.path.samestat(os.fstat(write_descriptor), Path(os.devnull).stat())


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`batch_key` requires adapt=True.", "--batch-key requires --adapt."),
        ("Labelled again with adapt=False.", "Labelled again with --no-adapt."),
        ("Select a matrix (layer='raw').", "Select a matrix (--layer 'raw')."),
        ("Pass calibrate=False, not calibrate=True.", "Pass --no-calibrate, not calibrate=True."),
        ("See `tl.audit_labels`.", "See Python's `tl.audit_labels`."),
        ("No 'a `root` cell' in /data/root='1'.", "No 'a `root` cell' in /data/root='1'."),
        ("Call read(layer='raw').", "Call read(layer='raw')."),
    ],
)
def test_replace_parameters_with_flags_changes_only_options(message, expected):
    assert replace_parameters_with_flags(message) == expected
