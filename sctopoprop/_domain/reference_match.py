"""The scores and the status of the match between a reference and a query."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from sctopoprop._utils.params import Chosen


class MatchStatus(StrEnum):
    """The values are part of the stored format."""

    GOOD = "good"
    PARTIAL = "partial"
    POOR = "poor"


@dataclass(frozen=True)
class MatchParams:
    # The higher of the marker score and the structure score.
    min_partial_score: Chosen[float] = 0.4
    min_good_score: Chosen[float] = 0.6
    # The log distance ratio, for a model that has no metacells.
    max_good_log_distance_ratio: Chosen[float] = 0.5
    max_partial_log_distance_ratio: Chosen[float] = 1.0
    min_matched_fraction: Chosen[float] = 0.1  # from this fraction of matched cells, low scores give `partial`
    max_good_unknown_fraction: Chosen[float] = 0.05
    max_partial_unknown_fraction: Chosen[float] = 0.9


@dataclass(frozen=True)
class ReferenceMatch:
    """A score is None if the model or the call does not provide it."""

    marker_score: float | None = None
    structure_score: float | None = None
    log_distance_ratio: float | None = None
    matched_fraction: float | None = None  # of the cells, in clusters that clearly have their type's markers
    shift: float | None = None
    unknown_fraction: float = 0.0
    n_model_genes: int | None = None
    matched_genes: Mapping[str, int] = field(default_factory=dict)  # by the rule that matched them

    def get_status(self, params: MatchParams = MatchParams()) -> MatchStatus:
        has_matched_part = (self.matched_fraction or 0) >= params.min_matched_fraction
        if (
            not (self.is_related(params) or has_matched_part)
            or self.unknown_fraction > params.max_partial_unknown_fraction
        ):
            return MatchStatus.POOR
        is_complete = self.unknown_fraction <= params.max_good_unknown_fraction
        return MatchStatus.GOOD if self.is_close(params) and is_complete else MatchStatus.PARTIAL

    def is_related(self, params: MatchParams = MatchParams()) -> bool:
        return self._is_within(params.min_partial_score, params.max_partial_log_distance_ratio)

    def is_close(self, params: MatchParams = MatchParams()) -> bool:
        return self._is_within(params.min_good_score, params.max_good_log_distance_ratio)

    def _is_within(self, min_score: float, max_log_distance_ratio: float) -> bool:
        score = max((score for score in (self.marker_score, self.structure_score) if score is not None), default=1)
        return score >= min_score and (self.log_distance_ratio or 0) <= max_log_distance_ratio
