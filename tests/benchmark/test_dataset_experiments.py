import json


def test_get_metadata_has_stem_and_citation_but_no_directory(summary, dataset_path):
    assert [(record["data"], record["citation"]) for record in summary["data"]] == [("study", "Simulated cells")]
    assert dataset_path.parent.name not in json.dumps(summary)


def test_measure_holdout_splits_uses_available_columns(summary):
    assert {record["split"] for record in summary["results"]["held_out"]} == {"condition", "time"}
