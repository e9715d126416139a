"""The constants of active learning."""

from dataclasses import dataclass
from enum import StrEnum

from sctopoprop._utils.params import Chosen


class Reason(StrEnum):
    """Why a cell or cluster is suggested. Users filter on the values."""

    TYPICAL = "typical of its region"
    RARE = "rare state"
    UNKNOWN = "unknown population"
    NEAR_SUSPECT_LABEL = "near a doubtful label"
    BOUNDARY = "between types"
    ENTROPY = "high entropy or isolation"


@dataclass(frozen=True)
class SelectionParams:
    # The facility location problem.
    n_candidates: Chosen[int] = 4000
    max_labeled_facilities: Chosen[int] = 5000
    distance_exponent: Chosen[float] = 0.8  # below 1, a facility lies inside a group instead of between two
    density_bandwidth_fraction: Chosen[float] = 0.15  # of the mean squared distance
    density_exponent: Chosen[float] = -0.4
    n_swap_iterations: Chosen[int] = 2
    batch_balance_exponent: Chosen[float] = 0.5

    # The representative of each region, without labels.
    n_lloyd_iterations: Chosen[int] = 3
    lloyd_sample_size: Chosen[int] = 40_000
    n_retention_steps: Chosen[int] = 2  # of a random walk

    # The weight of an uncertain cell.
    rarity_offset: Chosen[float] = 0.01
    rarity_exponent: Chosen[float] = 1.2
    uncertainty_floor_label_count: Chosen[int] = 7  # the floor is this divided by the number of labels per class
    boundary_probability: Chosen[float] = 0.8

    # Groups that get a suggestion whatever their size.
    priority_period: Chosen[int] = 3  # they get one in this many suggestions
    candidates_per_priority_group: Chosen[int] = 10
    priority_candidate_weight: Chosen[float] = 1e-3
    review_threshold: Chosen[float] = 0.7  # of the label error score
    max_reviewed_labels: Chosen[int] = 20
    max_rare_fraction: Chosen[float] = 0.01
    min_rare_prominence: Chosen[float] = 0.5
    min_rare_size: Chosen[int] = 8
    max_rare_groups: Chosen[int] = 100

    max_region_labels: Chosen[int] = 1000  # labeled cells that bound the region of a suggestion


@dataclass(frozen=True)
class ClusterRankingParams:
    uncertainty_floor: Chosen[float] = 0.05
    min_unknown_fraction: Chosen[float] = 0.5
    min_boundary_uncertainty: Chosen[float] = 0.2


@dataclass(frozen=True)
class StoppingParams:
    max_expected_error: Chosen[float] = 0.05
    min_labels_per_class: Chosen[int] = 3
