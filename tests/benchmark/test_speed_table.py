from sctopoprop.benchmark._speed_table import render_speed_table


def test_render_speed_table_shows_ratios_growth_and_failures(make_speed_record):
    records = [
        make_speed_record("propagate", 1000, seconds=1, peer={"name": "other", "seconds": 4, "peak_gb": 0.5}),
        make_speed_record(
            "propagate", 100_000, seconds=144, peak_gb=9, peer={"name": "other", "failed": "MemoryError"}
        ),
        make_speed_record("relabel", 100_000, seconds=36),
    ]
    table = render_speed_table(records)
    assert "other: 4.0× the time, 0.5× the memory" in table
    assert "| 12.0×, 3.0× | other: failed (MemoryError) |" in table
    assert "25% of the first call" in table
