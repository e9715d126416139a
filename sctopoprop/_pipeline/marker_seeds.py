"""Weak labels from marker genes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sctopoprop._core.markers.calling import TypeCalls, select_seed_cells
from sctopoprop._domain.reference_match import ReferenceMatch
from sctopoprop._domain.signatures import MatchedMarkers
from sctopoprop._pipeline.marker_calls import call_marker_types, get_marker_clusters
from sctopoprop._pipeline.pipeline import AnnotationPipeline
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import BoolMask, IndexArray


@dataclass(frozen=True, eq=False)
class MarkerSeeds:
    labels: pd.Categorical  # one per cell
    is_undescribed: BoolMask  # the cells that no type's markers describe
    match: ReferenceMatch
    missing_genes: pd.Index
    missing_types: pd.Index  # neither they nor a subtype got a cell


def select_marker_seeds(pipeline: AnnotationPipeline, table: pd.DataFrame, *, is_automatic: bool) -> MarkerSeeds:
    """`table` has the columns `type`, `gene` and `weight`, and can have `parent`."""
    expression = pipeline.dataset.get_expression()
    # Outside RNA data, single markers suffice only if the user has selected the marker set.
    markers = MatchedMarkers.from_table(table, expression, is_strict=is_automatic and expression.assay != "rna")
    if not (markers.signatures.weights > 0).any():
        raise InputError(
            f"No marker is among the genes. The markers are {format_examples(table['gene'].unique())}, and the genes "
            f"are {format_examples(expression.display_names)}. Name a var column that matches in `gene_symbols`."
        )
    features = pipeline.get_features()
    calls = call_marker_types(features, markers)
    if (calls.type_indices < 0).all():
        raise InputError(
            "The markers do not fit the data: no group of cells expresses most markers of any listed type "
            f"({format_examples(markers.cell_types)}). {len(markers.missing_genes):,} of the "
            f"{table['gene'].nunique():,} markers are not among the genes."
        )
    clusters = get_marker_clusters(features)
    codes = features.subset.expand_rows(select_seed_cells(calls, clusters.codes, features.seed), -1)
    return MarkerSeeds(
        labels=pd.Categorical.from_codes(codes, markers.cell_types).remove_unused_categories(),
        is_undescribed=features.subset.expand_rows(calls.is_undescribed[clusters.codes], False),
        match=_assess_match(calls, np.bincount(clusters.codes)),
        missing_genes=markers.missing_genes,
        missing_types=markers.cell_types[~_find_present_types(calls, markers.signatures.parent_indices)],
    )


def _assess_match(calls: TypeCalls, sizes: IndexArray) -> ReferenceMatch:
    return ReferenceMatch(
        marker_score=float(np.average(calls.coarse_scores.clip(0), weights=sizes)),
        matched_fraction=float(np.average(calls.coarse_indices >= 0, weights=sizes)),
        unknown_fraction=float(np.average(calls.is_undescribed, weights=sizes)),
    )


def _find_present_types(calls: TypeCalls, parent_indices: IndexArray) -> BoolMask:
    is_present = np.zeros(len(parent_indices), bool)
    type_indices = calls.type_indices
    while (type_indices := type_indices[type_indices >= 0]).size:
        is_present[type_indices] = True
        type_indices = parent_indices[type_indices]
    return is_present
