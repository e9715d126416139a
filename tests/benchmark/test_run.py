import json

import pytest

import sctopoprop as stp
from sctopoprop import benchmark


def test_run_repeated_gives_same_summary_and_keeps_other_files(summary, dataset_path, tmp_path):
    (tmp_path / "notes.txt").write_text("user content")
    benchmark.run(tmp_path, size="tiny", data=[dataset_path], truth="truth")
    actual = json.loads((tmp_path / "summary.json").read_bytes())
    assert actual | {"provenance": None} == summary | {"provenance": None}
    assert (tmp_path / "notes.txt").read_text() == "user content"


def test_render_saved_summary_reproduces_all_files(results_directory, summary):
    rendered_files = benchmark.render(summary)
    assert {path.name for path in results_directory.iterdir()} == {"summary.json", *rendered_files}
    for name, content in rendered_files.items():
        expected = content if isinstance(content, bytes) else content.encode()
        assert (results_directory / name).read_bytes() == expected


@pytest.mark.parametrize(
    ("size", "n_files", "expected_message"), [("huge", 0, "huge"), ("tiny", 1, "cell_type"), ("tiny", 2, "names")]
)
def test_run_invalid_argument_raises_and_writes_nothing(tmp_path, dataset_path, size, n_files, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        benchmark.run(tmp_path / "out", size=size, data=[dataset_path] * n_files)
    assert not any(tmp_path.iterdir())


def test_run_output_directory_below_file_raises(dataset_path):
    with pytest.raises(stp.InputError, match="is a file"):
        benchmark.run(dataset_path / "out")
