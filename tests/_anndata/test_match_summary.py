import pytest

from sctopoprop._anndata.match_summary import format_reference_match, get_reference_match


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        (
            {
                "status": "partial",
                "unknown_fraction": 0.125,
                "marker_score": 0.5,
                "n_model_genes": 2000,
                "n_matched_genes": 1200,
                "matched_by": {"letter case": 100, "ortholog": 1100},
            },
            "The reference fits the query only in part (match: partial): 12.5% of the cells unknown, marker score "
            "0.50, 1,200 of the model's 2,000 genes matched (1,100 by ortholog, 100 by letter case).",
        ),
        ({"status": "poor"}, "The reference does not fit the query (match: poor)."),
        ({"status": "good"}, "No score is available to test whether the reference fits the query (match: good)."),
    ],
)
def test_format_reference_match_names_stored_figures(match, expected):
    assert format_reference_match(match) == expected


@pytest.mark.parametrize("metadata", [{}, {"reference_match": {"n_model_genes": 10}}])
def test_get_reference_match_without_status_is_empty(metadata):
    assert get_reference_match(metadata) == {}
