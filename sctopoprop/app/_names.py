"""Validates, completes and ranks the names of cell types."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import pandas as pd

from sctopoprop._domain.cell_types import find_unlabelled, normalize_type_name
from sctopoprop._domain.marker_sets import combine_marker_sets, get_marker_set_names
from sctopoprop._domain.ontology.graph import load_ontology
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray
from sctopoprop.app._annotator import LevelResult
from sctopoprop.app._label_state import NO_TYPE, LabelState

MAX_NAME_LENGTH = 200
MAX_COMPLETIONS = 8


@dataclass(frozen=True)
class NameRankingParams:
    max_predictions: Chosen[int] = 4
    min_probability: Chosen[float] = 0.02
    max_averaged_cells: Chosen[int] = 5000
    max_unassigned_fraction: Chosen[float] = 0.5  # above it, the name that the markers propose comes first


@dataclass(frozen=True)
class KnownType:
    name: str
    term_id: str
    origin: str
    parent_name: str | None = None


def parse_type_name(text: str, unlabelled: Collection[object]) -> str:
    name = " ".join(text.split())
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"A name must have at most {MAX_NAME_LENGTH} characters, all of them printable.")
    if find_unlabelled(pd.Series([name]), unlabelled)[0]:
        raise InputError(f"{name!r} means unlabelled, so it cannot name a type. Use a name such as 'Other'.")
    return name


def find_term_id(name: str, origin: str) -> str | None:
    """Return the term ID of a known name, or None. Only `origin="ontology"` loads the ontology, which is slow."""
    known_types = _load_ontology_types() if origin == "ontology" else _load_built_in_types()
    known_type = known_types.get(normalize_type_name(name))
    return known_type.term_id if known_type else None


def complete_name(text: str) -> list[dict[str, str]]:
    """Return the shortest known names in which each word of `text` begins a word, built-in ones first."""
    patterns = [re.compile(rf"(?<!\w){re.escape(word)}") for word in normalize_type_name(text).split()]
    known_types = _load_ontology_types() | _load_built_in_types()
    matches = [item for key, item in known_types.items() if all(pattern.search(key) for pattern in patterns)]
    matches.sort(key=lambda item: (item.origin, len(item.name), item.name))
    return [{"name": item.name, "origin": item.origin} for item in matches[:MAX_COMPLETIONS]]


def rank_names(
    state: LabelState,
    levels: Sequence[LevelResult],
    scope_id: int,
    cells: IndexArray,
    proposal: str,
    params: NameRankingParams = NameRankingParams(),
) -> list[dict[str, Any]]:
    """Return the likely names of some cells: their predicted types, and the one that their markers propose."""
    scope_path = state.get_path(scope_id)
    predictions: list[dict[str, Any]] = []
    is_unknown = True
    if len(scope_path) < len(levels):
        level = levels[len(scope_path)]
        result = level.propagation.annotation.result
        cells = subsample(cells, params.max_averaged_cells, 0)
        is_unknown = bool(result.is_unassigned[cells].mean() > params.max_unassigned_fraction)
        probabilities = pd.Series(result.probabilities[cells].mean(axis=0), level.class_ids)
        predictions = [
            {"name": state.types[type_id].name, "origin": "predicted", "probability": float(probability)}
            for type_id, probability in probabilities.nlargest(params.max_predictions).items()
            if probability >= params.min_probability and type_id in state.types and type_id not in scope_path
        ]
    predictions_by_name = {item["name"]: item for item in predictions}
    proposals = [
        predictions_by_name.get(name, {"name": name, "origin": "markers"})
        for name in _select_proposed_names(state, scope_path, proposal)
    ]
    # A predicted type with a custom name can be the proposed type. It comes first, so that no duplicate is created.
    built_in_keys = map(_simplify_name, _load_built_in_types())
    has_custom_name = bool(predictions) and _simplify_name(predictions[0]["name"]) not in built_in_keys
    is_prediction_first = has_custom_name and not is_unknown and len(state.types) > 1
    items = [*predictions[:1], *proposals] if is_prediction_first else proposals
    return list({item["name"]: item for item in [*items, *predictions]}.values())


def _select_proposed_names(state: LabelState, scope_path: list[int], proposal: str) -> list[str]:
    """Return the finest type on the path of `proposal` that the scope has, or else the coarsest two below it."""
    id_by_key = {_simplify_name(item.name): type_id for type_id, item in state.types.items()}
    path: list[str] = []
    name: str | None = proposal
    while name and id_by_key.get(_simplify_name(name)) not in scope_path:
        path.insert(0, name)
        known_type = _load_built_in_types().get(normalize_type_name(name))
        name = known_type.parent_name if known_type else None
    if name is None and scope_path and len(path) > 1:  # the scope is probably its coarse type, under another name
        path = path[1:]
    scope_id = scope_path[-1] if scope_path else NO_TYPE
    existing_types = [state.types[id_by_key[key]] for key in map(_simplify_name, path) if key in id_by_key]
    child_names = [item.name for item in existing_types if item.parent_id == scope_id]
    return child_names[-1:] or path[:2]


def _simplify_name(name: str) -> str:
    """Return a key that "B", "B cell" and "B cells" share."""
    return re.sub(r" cells?$|s$", "", normalize_type_name(name))


@cache
def _load_built_in_types() -> dict[str, KnownType]:
    table = combine_marker_sets(get_marker_set_names()).drop_duplicates("type")
    return {
        normalize_type_name(row.type): KnownType(row.type, row.term_id, "built-in", row.parent or None)
        for row in table.fillna("").itertuples()
    }


@cache
def _load_ontology_types() -> dict[str, KnownType]:
    if find_spec("cellxgene_ontology_guide") is None:
        return {}
    terms = load_ontology().terms.items()
    return {normalize_type_name(term.label): KnownType(term.label, term_id, "ontology") for term_id, term in terms}
