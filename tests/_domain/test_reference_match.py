import pytest

from sctopoprop._domain.reference_match import MatchStatus, ReferenceMatch


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "good"),
        ({"marker_score": 0.6}, "good"),
        ({"marker_score": 0.59}, "partial"),
        ({"marker_score": 0.4}, "partial"),
        ({"marker_score": 0.39}, "poor"),
        ({"marker_score": 0.0}, "poor"),
        ({"marker_score": 0.1, "structure_score": 0.7}, "good"),
        ({"marker_score": 0.5, "structure_score": -0.2}, "partial"),
        ({"log_distance_ratio": -2}, "good"),
        ({"log_distance_ratio": 0.5}, "good"),
        ({"log_distance_ratio": 1}, "partial"),
        ({"log_distance_ratio": 1.01}, "poor"),
        ({"marker_score": 1, "unknown_fraction": 0.05}, "good"),
        ({"marker_score": 1, "unknown_fraction": 0.06}, "partial"),
        ({"marker_score": 1, "unknown_fraction": 0.9}, "partial"),
        ({"marker_score": 1, "unknown_fraction": 0.91}, "poor"),
    ],
    ids=str,
)
def test_get_status_follows_thresholds(fields, expected):
    assert ReferenceMatch(**fields).get_status() is MatchStatus(expected)


def test_is_close_ignores_unknown_fraction():
    assert ReferenceMatch(marker_score=0.8, unknown_fraction=1).is_close()
    assert not ReferenceMatch(marker_score=0.5).is_close()
