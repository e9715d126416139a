"""The stored reference match as one sentence, for the command line and the report."""

from collections.abc import Mapping
from typing import Any

from sctopoprop._domain.reference_match import MatchStatus

VERDICTS = {
    MatchStatus.GOOD: "The reference fits the query",
    MatchStatus.PARTIAL: "The reference fits the query only in part",
    MatchStatus.POOR: "The reference does not fit the query",
}
MARKER_VERDICTS = {
    MatchStatus.GOOD: "The markers fit the data",
    MatchStatus.PARTIAL: "The markers fit the data only in part",
    MatchStatus.POOR: "The markers do not fit most of the data",
}
MARKER_SOURCE = "markers"
SCORE_NAMES = ("marker_score", "structure_score", "log_distance_ratio")


def get_reference_match(metadata: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the entry of a run's metadata, or an empty mapping. `anndata.concat` can drop any of its keys."""
    match = metadata.get("reference_match", {})
    return match if "status" in match else {}


def format_reference_match(match: Mapping[str, Any]) -> str:
    """Return the verdict, followed by the figures that are stored with it."""
    figures = [f"{name.replace('_', ' ')} {match[name]:.2f}" for name in SCORE_NAMES if name in match]
    status = MatchStatus(match["status"])
    is_of_markers = match.get("source") == MARKER_SOURCE
    verdict = (MARKER_VERDICTS if is_of_markers else VERDICTS)[status]
    if status == MatchStatus.GOOD and not figures:
        verdict = "No score is available to test whether the reference fits the query"
    if "unknown_fraction" in match:
        adjective = "undescribed" if is_of_markers else "unknown"
        figures.insert(0, f"{match['unknown_fraction']:.1%} of the cells {adjective}")
    if {"n_matched_genes", "n_model_genes"} <= match.keys():
        figures.append(_format_matched_genes(match))
    return f"{verdict} (match: {status})" + (f": {', '.join(figures)}." if figures else ".")


def _format_matched_genes(match: Mapping[str, Any]) -> str:
    text = f"{match['n_matched_genes']:,} of the model's {match['n_model_genes']:,} genes matched"
    counts = sorted(match.get("matched_by", {}).items(), key=lambda item: -item[1])
    methods = ", ".join(f"{count:,} by {method}" for method, count in counts)
    return f"{text} ({methods})" if methods else text
