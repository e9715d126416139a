"""Describes suggested and selected cells by their genes, and explains labels."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from sctopoprop._core.markers.ranking import GeneRanker, Moments, RankingParams
from sctopoprop._domain.gene_catalog import GeneCatalog, GeneOptions
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.group_genes import create_ranker
from sctopoprop._pipeline.group_sample import Background, GroupSample
from sctopoprop._pipeline.name_proposals import propose_names
from sctopoprop._pipeline.suggestion import build_suggestion_table, create_suggestion_request, find_populations
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import IndexArray
from sctopoprop.app._annotator import Annotator
from sctopoprop.app._label_state import NO_TYPE


@dataclass(frozen=True)
class InspectionParams:
    n_suggestions: Chosen[int] = 10  # per round
    n_genes: Chosen[int] = 24
    n_supporting_labels: Chosen[int] = 5  # per type


def suggest_cells(
    annotator: Annotator,
    catalog: GeneCatalog | None,
    scope_id: int,
    skipped_cells: Collection[int],
    params: InspectionParams = InspectionParams(),
) -> dict[str, Any]:
    pipeline = annotator.get_session(len(annotator.state.get_path(scope_id))).pipeline
    split_types = None if scope_id == NO_TYPE else [annotator.state.types[scope_id].name]
    count = params.n_suggestions + len(skipped_cells)
    request = create_suggestion_request(pipeline.config.data, count, split_types=split_types)
    with annotator.use_features(scope_id) as features:
        table = build_suggestion_table(pipeline.list_partition_states(split_types), request, None)
        table["cell"] = pipeline.dataset.cell_names.get_indexer(table.index)
        table = table[~table["cell"].isin(skipped_cells)].head(params.n_suggestions)
        groups = [_find_neighborhood(features, cell) for cell in table["cell"]]
        descriptions = _describe_groups(features, catalog, groups, features.subset.indices, params)
    items = [
        {"cell": int(row.cell), "name": str(row.Index), "reason": row.reason, "regionSize": int(row.stands_for)}
        | {"neighbors": group.tolist(), **description}
        for row, group, description in zip(table.itertuples(), groups, descriptions, strict=True)
    ]
    return {"items": items, "isSettled": table.attrs["settled"]}


def describe_cells(
    annotator: Annotator,
    catalog: GeneCatalog | None,
    scope_id: int,
    cells: IndexArray,
    params: InspectionParams = InspectionParams(),
) -> dict[str, Any]:
    """Compare a group, or the neighborhood of one cell, with the other cells of the scope."""
    with annotator.use_features(scope_id) as features:
        group = _find_neighborhood(features, cells[0]) if len(cells) == 1 else cells
        is_other = np.ones(features.subset.n_obs, bool)
        is_other[group] = False
        others = features.subset.indices[is_other[features.subset.indices]]
        (description,) = _describe_groups(features, catalog, [group], others if len(others) else group, params)
    if len(cells) > 1:
        return {"name": "", "neighbors": [], **description}
    return {"name": str(features.dataset.cell_names[cells[0]]), "neighbors": group.tolist(), **description}


def explain_cell(annotator: Annotator, cell: int, params: InspectionParams = InspectionParams()) -> dict[str, Any]:
    """Explain the finest level at which the cell was classified."""
    if not annotator.results:
        raise InputError("No cell has a label yet.")
    state = annotator.state
    level = max([0, *(len(state.get_path(int(result.type_ids[cell]))) - 1 for result in annotator.results)])
    pipeline = annotator.get_session(level).pipeline
    with pipeline.context:
        explanation = pipeline.explain(cell, GeneOptions())
    is_manual = pipeline.labels.is_manual
    return {
        "types": [
            {
                "name": str(name),
                "genes": explanation.genes.get(name, []),
                "labels": [
                    {
                        "cell": int(row.position),
                        "name": str(row.Index),
                        "isManual": bool(is_manual[row.position]),
                        "fraction": float(row.share / (rows["share"].sum() or 1)),
                        "path": row.path,
                    }
                    for row in rows.head(params.n_supporting_labels).itertuples()
                ],
            }
            for name, rows in explanation.labels.groupby("label", sort=False)
        ]
    }


def _find_neighborhood(features: FeatureCache, cell: int) -> IndexArray:
    position = features.subset.find_position(cell)
    if position is None:
        return np.array([cell])
    neighbors = features.get_smoothed_embedding().transition_matrix[[position]].indices
    return features.subset.indices[np.union1d(position, neighbors)]


def _describe_groups(
    features: FeatureCache,
    catalog: GeneCatalog | None,
    groups: list[IndexArray],
    background_cells: IndexArray,
    params: InspectionParams,
) -> list[dict[str, Any]]:
    if catalog is None or not groups:
        return [{"genes": [], "absentGenes": [], "proposal": ""} for _ in groups]
    population_codes = features.subset.expand_rows(find_populations(features), -1)[background_cells]
    background = Background(background_cells, population_codes)
    sample = GroupSample(catalog.expression, groups, background, features.seed, features.context)
    marker_ranker = GeneRanker(sample.background, [], catalog.is_shown, RankingParams(n_genes=params.n_genes))
    local_ranker = create_ranker(catalog, sample)
    other_fractions = sample.compute_gene_fractions(sample.background_rows)

    def describe_group(rows: IndexArray) -> dict[str, Any]:
        moments = Moments.from_values(sample.values[rows])
        fractions = sample.compute_gene_fractions(rows)
        genes = [
            {
                "name": str(catalog.readable_names[column]),
                "fraction": float(fractions[column]),
                "otherFraction": float(other_fractions[column]),
            }
            for column in marker_ranker.rank_markers(moments)
        ]
        _, absent_columns = local_ranker.compare_with_neighbors(moments, fractions)
        return {"genes": genes, "absentGenes": list(map(str, catalog.readable_names[absent_columns]))}

    proposals = zip(sample.group_rows, propose_names(sample), strict=True)
    return [describe_group(rows) | {"proposal": proposal.name} for rows, proposal in proposals]
