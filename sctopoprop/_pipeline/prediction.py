"""Reference mapping: labels a query with a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.mapping.markers import find_class_markers
from sctopoprop._core.neighbors.protocol import NeighborIndex
from sctopoprop._core.neighbors.search import build_index, query_in_blocks
from sctopoprop._core.umap.projection import ProjectionParams, project_cells
from sctopoprop._core.uncertainty.error_control import ErrorControl
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.digests import hash_cell_names
from sctopoprop._domain.hierarchy import TypeHierarchy
from sctopoprop._domain.reference_match import MatchStatus
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._domain.result import Annotation, Prediction
from sctopoprop._pipeline.adaptation import AdaptationParams, annotate_adaptively
from sctopoprop._pipeline.class_restriction import restrict_classes
from sctopoprop._pipeline.group_genes import GENE_SEPARATOR
from sctopoprop._pipeline.group_summary import summarize_unknown_populations
from sctopoprop._pipeline.imputation_error import add_imputation_error
from sctopoprop._pipeline.query import Query, read_query
from sctopoprop._pipeline.scoring import QueryAnnotation, annotate_query_independently
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray

COORDINATE_TOLERANCE = 1e-5  # relative to the largest coordinate
MAX_CELLS_PER_NAME = 100  # bounds the join when names repeat


def predict_query(
    dataset: CellDataset,
    model: ReferenceModel,
    config: AnnotationConfig,
    context: ComputeContext,
    *,
    adapt: bool,
    class_indices: IndexArray | None,
) -> Prediction:
    """`class_indices` limits the result to some classes."""
    query = read_query(dataset, model, context)
    subset = query.embedding.subset
    logger.info("Labelling %d cells.", len(subset))
    index = model.scorer.build_index(context)
    usable_cells = np.flatnonzero(~query.is_low_quality)
    min_query_size = AdaptationParams().min_query_size
    is_adapted = adapt and len(usable_cells) >= min_query_size and query.has_distinct_cells
    if is_adapted:
        labeled = _annotate_usable_cells(dataset, model, index, query, usable_cells, config, context)
    else:
        if adapt:
            logger.info(
                "Adaptation requires %d distinct cells, got %d. Each is labelled independently.",
                min_query_size,
                len(usable_cells),
            )
        labeled = annotate_query_independently(model, query, config.uncertainty, context, index)

    labeled = _record_unknown_fraction(labeled, usable_cells)
    if adapt and labeled.match.get_status() == MatchStatus.POOR:
        labeled = _record_unknown_fraction(_reject_cells(labeled, config.uncertainty.find_unknown), usable_cells)
    match = labeled.match
    if query.genes is not None and model.genes is not None:
        match = replace(match, n_model_genes=len(model.genes), matched_genes=query.genes.match_counts)
    result = add_imputation_error(labeled.result, model, index, query, context)

    classes = pd.Index(model.classes)
    markers = _list_reference_markers(model, query)
    if class_indices is not None:
        result = restrict_classes(result, class_indices, config.uncertainty)
        classes = classes[class_indices]
        markers = markers and [markers[class_index] for class_index in class_indices]
    no_labels = pd.Categorical.from_codes(np.full(dataset.n_obs, -1), classes)
    annotation = Annotation(
        result.expand_rows(subset, context), classes, no_labels, TypeHierarchy(model.parents, model.terms)
    )
    is_reference_cell = _find_reference_cells(model, dataset.cell_names[subset.indices], query.embedding.coordinates)
    error_probabilities = annotation.result.error_probabilities.astype(np.float32)
    umap = None if model.umap is None else _project_to_umap(model, labeled.coordinates, context)
    return Prediction(
        annotation=annotation,
        is_adapted=is_adapted,
        temperature=labeled.temperature,
        error_control=ErrorControl(error_probabilities, config.uncertainty.max_error, is_pooled=is_adapted),
        is_reference_cell=subset.expand_rows(is_reference_cell, False),
        match=match,
        reference_markers=markers,
        unknown_populations=summarize_unknown_populations(dataset, annotation, subset.indices, config.seed, context),
        umap=None if umap is None else subset.expand_rows(umap, np.nan),
    )


def _annotate_usable_cells(
    dataset: CellDataset,
    model: ReferenceModel,
    index: NeighborIndex,
    query: Query,
    usable_cells: IndexArray,
    config: AnnotationConfig,
    context: ComputeContext,
) -> QueryAnnotation:
    """Low-quality cells would form clusters that look unknown, so they are scored apart."""
    usable = query.select_cells(usable_cells)
    batch_codes = dataset.covariates.get_batch_codes(usable.embedding.subset.indices)
    adapted = annotate_adaptively(model, index, usable, batch_codes, config, context)
    if usable is query:
        return adapted
    other_cells = np.flatnonzero(query.is_low_quality)
    others = annotate_query_independently(model, query.select_cells(other_cells), config.uncertainty, context, index)
    n_cells = len(query.embedding.subset)
    columns = np.arange(len(model.classes))
    result = adapted.result.create_uninformative(n_cells, len(columns)).insert_parts(
        [(usable_cells, columns, adapted.result), (other_cells, columns, others.result)]
    )
    coordinates = query.embedding.coordinates.copy()
    coordinates[usable_cells] = adapted.coordinates
    return replace(adapted, result=result, coordinates=coordinates)


def _project_to_umap(model: ReferenceModel, coordinates: FloatMatrix, context: ComputeContext) -> FloatMatrix:
    assert model.umap is not None
    if not len(coordinates):
        return np.empty((0, 2), np.float32)
    scorer = model.scorer
    is_mapped = np.isfinite(model.umap).all(axis=1)
    n_neighbors = ProjectionParams().n_neighbors
    index = build_index(
        scorer.reference_embedding[is_mapped], n_neighbors, scorer.metric, 0, context, scorer.search_params
    )
    return project_cells(query_in_blocks(index, coordinates, context), model.umap[is_mapped], context)


def _record_unknown_fraction(labeled: QueryAnnotation, usable_cells: IndexArray) -> QueryAnnotation:
    fraction = float(labeled.result.is_unassigned[usable_cells].mean()) if usable_cells.size else 1.0
    return replace(labeled, match=replace(labeled.match, unknown_fraction=fraction))


def _reject_cells(labeled: QueryAnnotation, find_unknown: bool) -> QueryAnnotation:
    """For a poor reference match: no cell is confident, and with `find_unknown` all are unassigned."""
    n_cells = len(labeled.result.probabilities)
    result = replace(labeled.result, error_probabilities=np.ones(n_cells, np.float32))
    if find_unknown:
        result = replace(result, is_unassigned=np.ones(n_cells, bool), population_ids=np.full(n_cells, -1))
    return replace(labeled, result=result)


def _list_reference_markers(model: ReferenceModel, query: Query) -> list[str] | None:
    """Return the markers of each class among the shared genes, under the reference's names."""
    if query.genes is None or query.gene_inputs is None or model.genes is None:
        return None
    markers, _ = find_class_markers(query.gene_inputs.profiles)
    names = model.genes[query.genes.reference_indices]
    return [GENE_SEPARATOR.join(names[genes]) for genes in markers]


def _find_reference_cells(model: ReferenceModel, names: pd.Index, query: FloatMatrix) -> BoolMask:
    """Match by name and by first coordinate, because barcodes recur in unrelated data."""
    hashes = hash_cell_names(names)
    query_cells = pd.DataFrame({"name": hashes, "row": np.arange(len(names))})[
        np.isin(hashes, model.reference_name_hashes)
    ]
    reference_cells = pd.DataFrame(
        {"name": model.reference_name_hashes, "coordinate": model.reference_first_coordinates}
    )
    pairs = query_cells.merge(reference_cells.groupby("name").head(MAX_CELLS_PER_NAME))
    tolerance = COORDINATE_TOLERANCE * np.abs(model.reference_first_coordinates).max()
    is_same = np.abs(query[pairs["row"], 0] - pairs["coordinate"]) <= tolerance
    return np.isin(np.arange(len(names)), pairs["row"][is_same])
