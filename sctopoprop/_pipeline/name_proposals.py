"""Proposes a cell type for each group of cells, from the built-in marker sets that fit the data."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._core.markers.calling import TypeCalls, call_types
from sctopoprop._domain.marker_sets import combine_marker_sets
from sctopoprop._domain.modality import TRANSCRIPT_ASSAYS
from sctopoprop._domain.signatures import MatchedMarkers
from sctopoprop._pipeline.group_sample import GroupSample, average_row_groups
from sctopoprop._pipeline.marker_calls import scale_marker_levels
from sctopoprop._pipeline.marker_set_selection import select_marker_sets
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatVector


@dataclass(frozen=True)
class ProposalParams:
    min_detected_fraction: Chosen[float] = 0.2  # of a group's cells, for a marker to support a type
    min_markers: Chosen[int] = 2
    max_negative_fraction: Chosen[float] = 0.5  # the mean over a type's negative markers
    max_listed_markers: Chosen[int] = 3  # per level of the hierarchy


@dataclass(frozen=True, eq=False)
class Proposal:
    name: str  # "" for none
    marker_columns: list[int]


def propose_names(sample: GroupSample, params: ProposalParams = ProposalParams()) -> list[Proposal]:
    """Call the types on the groups together with the background's populations, which show each marker's range."""
    expression = sample.expression
    groups = sample.group_rows
    no_proposals = [Proposal("", [])] * len(groups)
    if expression.assay not in TRANSCRIPT_ASSAYS:
        return no_proposals
    clusters = [*groups, *sample.population_rows]
    sizes = np.array(list(map(len, clusters)))

    def call_markers(markers: MatchedMarkers) -> TypeCalls:
        marker_values = sample.values[:, markers.columns]
        levels = scale_marker_levels(expression, average_row_groups(marker_values, clusters), marker_values)
        # The groups do not partition the graph, so no score is diffused between them.
        return call_types(levels, sizes, np.eye(len(sizes), dtype=np.float32), markers.signatures)

    try:
        set_names = select_marker_sets(expression, call_markers, sizes)
    except InputError as error:
        logger.info("No names are proposed. %s", error)
        return no_proposals
    markers = MatchedMarkers.from_table(combine_marker_sets(set_names), expression)
    calls = call_markers(markers)
    type_indices = np.where(calls.type_indices >= 0, calls.type_indices, calls.coarse_indices)[: len(groups)]
    fractions = sample.compute_positive_fractions(markers.columns)
    return [_verify_call(markers, *arguments, params) for arguments in zip(type_indices, fractions, strict=True)]


def _verify_call(markers: MatchedMarkers, type_index: int, fractions: FloatVector, params: ProposalParams) -> Proposal:
    """Return the finest ancestor of the called type up to which every level has its own markers in the cells."""
    if type_index < 0:
        return Proposal("", [])
    signatures = markers.signatures
    parent_index = signatures.parent_indices[type_index]
    parent = _verify_call(markers, parent_index, fractions, params)
    weights = signatures.weights[:, type_index]
    detected = np.flatnonzero((weights > 0) & (fractions >= params.min_detected_fraction))
    is_subtype = parent_index >= 0
    n_listed = int(np.count_nonzero(weights > 0))
    is_supported = len(detected) >= (min(params.min_markers, n_listed) if is_subtype else params.min_markers)
    is_contradicted = fractions[weights < 0].sum() > params.max_negative_fraction * (weights < 0).sum()
    if not is_supported or is_contradicted or (is_subtype and parent.name != markers.cell_types[parent_index]):
        return parent
    listed = detected[np.argsort(-fractions[detected], kind="stable")[: params.max_listed_markers]]
    return Proposal(markers.cell_types[type_index], [*parent.marker_columns, *markers.columns[listed]])
