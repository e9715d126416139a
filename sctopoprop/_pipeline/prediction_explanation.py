"""Explains a label from a reference model by the query's own cells, because a model holds no cell names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.features import CONNECTIVITY_GRAPH
from sctopoprop._core.graph.paths import find_most_probable_paths
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.neighbors.search import find_neighbors, infer_metric
from sctopoprop._domain.dataset import CellDataset, Embedding
from sctopoprop._domain.gene_catalog import GeneOptions, remove_ribo_mito_genes
from sctopoprop._pipeline.explanation import (
    MAX_PATHS_PER_TYPE,
    Explanation,
    create_no_scores_error,
    find_separating_genes,
)
from sctopoprop._pipeline.group_genes import create_gene_catalog
from sctopoprop._utils.arrays import compute_squared_norms, normalize_rows
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class NeighborhoodParams:
    max_cells: Chosen[int] = 1000  # the graph is built on the cells nearest to the explained one


@dataclass(frozen=True, eq=False)
class LabeledQuery:
    """The stored result of a prediction. Its arrays have a row for every cell."""

    dataset: CellDataset
    embedding: Embedding
    classes: pd.Index
    probabilities: FloatMatrix
    label_codes: IndexArray  # -1: unassigned
    reference_markers: list[list[str]] | None  # per class


@dataclass(frozen=True, eq=False)
class _Walk:
    """The most probable walk from the explained cell to another one, as row indices from the latter."""

    path: list[int]
    probability: float


def explain_prediction(
    query: LabeledQuery, cell_index: int, options: GeneOptions, seed: int, context: ComputeContext
) -> Explanation:
    probabilities = query.probabilities[cell_index]
    top_classes = np.argsort(-probabilities, kind="stable")[:2]
    names = query.classes[top_classes].tolist()
    walks = _find_walks(query, cell_index, seed, context)
    tables = []
    for class_index in top_classes:
        class_walks = [walk for walk in walks if query.label_codes[walk.path[0]] == class_index]
        if not class_walks and class_index == top_classes[0]:
            class_walks = [_Walk([cell_index], 1.0)]
        if class_walks:
            tables.append(_tabulate_walks(query, class_walks[:MAX_PATHS_PER_TYPE], class_index, probabilities))
    has_runner_up = len(top_classes) == 2
    return Explanation(
        cell=str(query.dataset.cell_names[cell_index]),
        position=cell_index,
        label=names[0],
        runner_up=names[1] if has_runner_up else None,
        score=float(probabilities[top_classes[0]]),
        labels=pd.concat(tables),
        genes=_find_genes(query, top_classes, options, seed, context) if has_runner_up else {},
    )


def _find_walks(query: LabeledQuery, cell_index: int, seed: int, context: ComputeContext) -> list[_Walk]:
    """Return a walk to each other cell that the local graph connects to `cell_index`, by descending probability."""
    embedding = query.embedding
    position = embedding.subset.find_position(cell_index)
    if position is None:
        raise create_no_scores_error(query.dataset.cell_names[cell_index])
    if len(embedding.subset) == 1:
        return []
    metric = infer_metric(embedding.coordinates)
    positions = _find_neighborhood(embedding.coordinates, position, metric)
    neighbors = find_neighbors(embedding.coordinates[positions], CONNECTIVITY_GRAPH.n_neighbors, metric, seed, context)
    transition_matrix = compute_transition_matrix(CONNECTIVITY_GRAPH.from_neighbors(neighbors, context))
    paths = find_most_probable_paths(transition_matrix, 0, np.arange(1, len(positions)))
    step_probabilities = transition_matrix.toarray()
    cell_indices = embedding.subset.indices[positions]
    walks = [
        _Walk(cell_indices[path].tolist(), step_probabilities[path[1:], path[:-1]].prod(dtype=float))
        for path in paths
        if len(path)
    ]
    return sorted((walk for walk in walks if walk.probability > 0), key=lambda walk: -walk.probability)


def _find_neighborhood(
    coordinates: FloatMatrix, position: int, metric: str, params: NeighborhoodParams = NeighborhoodParams()
) -> IndexArray:
    """Return `position`, followed by the rows nearest to it."""
    points = normalize_rows(coordinates) if metric == "cosine" else coordinates
    distances = compute_squared_norms(points - points[position])
    distances[position] = -1  # first, also among duplicates
    return np.argsort(distances, kind="stable")[: params.max_cells]


def _tabulate_walks(
    query: LabeledQuery, walks: list[_Walk], class_index: int, probabilities: FloatVector
) -> pd.DataFrame:
    cell_indices = np.array([walk.path[0] for walk in walks])
    weights = np.array([walk.probability for walk in walks])
    columns = {
        "position": cell_indices,
        "label": query.classes[class_index],
        "share": float(probabilities[class_index]) * weights / weights.sum(),
        "path": [walk.path for walk in walks],
    }
    return pd.DataFrame(columns, index=query.dataset.cell_names[cell_indices].rename("cell"))


def _find_genes(
    query: LabeledQuery, class_pair: IndexArray, options: GeneOptions, seed: int, context: ComputeContext
) -> dict[Any, list[str]]:
    names = query.classes[class_pair]
    if query.reference_markers is not None:
        markers = [query.reference_markers[class_index] for class_index in class_pair]
        if not options.show_ribo_mito:
            markers = list(map(remove_ribo_mito_genes, markers))
        return {
            name: [gene for gene in own if gene not in other]
            for name, own, other in zip(names, markers, markers[::-1], strict=True)
        }
    cell_indices = query.embedding.subset.indices
    groups = [cell_indices[query.label_codes[cell_indices] == class_index] for class_index in class_pair]
    if not all(map(len, groups)):
        return {name: [] for name in names}
    return find_separating_genes(create_gene_catalog(query.dataset, options), groups, names, seed, context)
