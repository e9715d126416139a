"""Selects the built-in marker sets that fit a data set."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from sctopoprop._core.markers.calling import TypeCalls
from sctopoprop._domain.gene_names import parse_gene_names
from sctopoprop._domain.genomes import detect_species
from sctopoprop._domain.marker_sets import get_marker_set_names, load_marker_set
from sctopoprop._domain.modality import Modality
from sctopoprop._domain.signatures import MatchedMarkers
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray

UBIQUITOUS_TISSUES = ("immune", "stroma")  # their types occur in any organ


@dataclass(frozen=True)
class SetSelectionParams:
    """An organ's set needs several types that no other set has, or one that is most of the cells and scores high."""

    min_exclusive_types: Chosen[int] = 2
    min_type_score: Chosen[float] = 0.6
    min_single_type_fraction: Chosen[float] = 0.5
    min_single_type_score: Chosen[float] = 0.75


def select_marker_sets(
    expression: Modality,
    call_markers: Callable[[MatchedMarkers], TypeCalls],
    sizes: IndexArray,
    params: SetSelectionParams = SetSelectionParams(),
) -> list[str]:
    """Score the coarse types of all the species' sets together. Organ sets come first, as they take precedence.

    `call_markers` calls the types on clusters of the given `sizes`.
    """
    gene_names = expression.feature_names[expression.feature_mask]
    species = detect_species(parse_gene_names(tuple(gene_names.tolist())))
    if species is None:
        raise InputError(
            "No built-in marker set fits: the sets are for human and mouse, and the genes are of neither "
            f"({format_examples(gene_names)}). Give your own markers, or a var column of symbols in `gene_symbols`."
        )
    names = [name for name in get_marker_set_names() if name.startswith(f"{species}_")]
    markers = pd.concat({name: load_marker_set(name) for name in names}, names=["set", "row"]).reset_index()
    is_shared = markers.groupby("term_id")["set"].transform("nunique") > 1
    markers = markers.assign(is_shared=is_shared, type=markers["set"] + " " + markers["type"])[markers["parent"].isna()]
    calls = call_markers(MatchedMarkers.from_table(markers, expression, is_strict=True))
    is_called = calls.coarse_indices >= 0
    clusters = markers.drop_duplicates("type").iloc[calls.coarse_indices[is_called]]
    clusters = clusters.assign(fraction=sizes[is_called] / sizes.sum(), score=calls.coarse_scores[is_called])

    def has_exclusive_types(name: str) -> bool:
        rows = clusters[(clusters["set"] == name) & ~clusters["is_shared"]]
        types = rows.groupby("type").agg({"fraction": "sum", "score": "mean"})
        is_dominant = (types["fraction"] > params.min_single_type_fraction) & (
            types["score"] > params.min_single_type_score
        )
        return bool((types["score"] > params.min_type_score).sum() >= params.min_exclusive_types or is_dominant.any())

    def has_further_types(name: str) -> bool:
        organ_terms = markers["term_id"][markers["set"].isin(organ_sets)]
        set_terms = markers["term_id"][markers["set"] == name]
        return bool((clusters["term_id"].isin(set_terms) & ~clusters["term_id"].isin(organ_terms)).any())

    ubiquitous_sets = [name for name in names if name.endswith(UBIQUITOUS_TISSUES)]
    organ_sets = [name for name in names if name not in ubiquitous_sets and has_exclusive_types(name)]
    selected = organ_sets + [name for name in ubiquitous_sets if has_further_types(name)]
    if not selected:
        raise InputError(
            f"None of the built-in {species} marker sets fits ({', '.join(names)}). Give your own markers."
        )
    logger.info("Selected the built-in marker sets %s.", ", ".join(selected))
    return selected
