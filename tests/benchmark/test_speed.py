import json

import pytest

import sctopoprop as stp
from sctopoprop import benchmark
from sctopoprop.benchmark import _speed
from sctopoprop.benchmark._speed_cases import MAX_COMPARISON_CELLS, SPEED_CASES
from sctopoprop.benchmark._speed_table import render_speed_table


def test_run_speed_existing_results_are_merged(tmp_path, make_speed_record):
    other_record = make_speed_record("suggest", 200, seconds=7)
    outdated_record = make_speed_record("spectral_modes", 200, seconds=-1)
    (tmp_path / "speed.json").write_text(json.dumps([other_record, outdated_record]))
    benchmark.run_speed(tmp_path, sizes=[200], cases=["spectral_modes"])

    records = json.loads((tmp_path / "speed.json").read_bytes())
    new_record, kept_record = records
    assert kept_record == other_record
    assert set(new_record["ours"]) == {"seconds", "peak_gb"}
    assert set(new_record["peer"]) == {"name", "seconds", "peak_gb"}
    assert new_record["ours"] != outdated_record["ours"]
    assert (tmp_path / "speed.md").read_text(encoding="utf-8") == render_speed_table(records)


def test_measure_in_subprocess_error_is_recorded(tmp_path):
    missing_path = tmp_path / "missing.h5ad"
    actual = _speed._measure_in_subprocess("spectral_modes", missing_path, missing_path, is_competitor=True)
    assert actual == {"failed": "FileNotFoundError"}


def test_run_speed_large_size_skips_competitors_and_slow_cases(monkeypatch, tmp_path, make_speed_record):
    def record_call(case_name, n_cells, *_, include_competitor):
        return make_speed_record(case_name, n_cells, seconds=1, include_competitor=include_competitor)

    monkeypatch.setattr(_speed, "_run_case", record_call)
    records = benchmark.run_speed(tmp_path, sizes=[MAX_COMPARISON_CELLS, MAX_COMPARISON_CELLS + 1])
    fast_cases = {name for name, case in SPEED_CASES.items() if not case.is_slow}
    assert {record["case"] for record in records if record["include_competitor"]} == set(SPEED_CASES)
    assert {record["case"] for record in records if not record["include_competitor"]} == fast_cases


@pytest.mark.parametrize(
    ("options", "expected_message"), [({"cases": ["missing_case"]}, "missing_case"), ({"sizes": [200]}, "speed.json")]
)
def test_run_speed_invalid_input_raises_and_keeps_file(tmp_path, options, expected_message):
    (tmp_path / "speed.json").write_text("user content")
    with pytest.raises(stp.InputError, match=expected_message):
        benchmark.run_speed(tmp_path, **options)
    assert (tmp_path / "speed.json").read_text() == "user content"
