"""The genes that a query shares with a model, and the model's projection for them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sctopoprop._core.preprocessing.count_scale import infer_count_scale, recover_counts
from sctopoprop._core.preprocessing.intensities import is_on_fitted_scale
from sctopoprop._core.preprocessing.normalization import DETECTION, NormalizationState, validate_chunk
from sctopoprop._core.preprocessing.pca import PCAProjection
from sctopoprop._domain.feature_kinds import find_peaks
from sctopoprop._domain.gene_matching import align_genes
from sctopoprop._domain.modality import FEATURE_NOUNS, Modality
from sctopoprop._domain.peak_matching import match_peaks
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._utils.arrays import EPSILON, to_dense
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import CSRMatrix, FloatVector, IndexArray, Matrix


@dataclass(frozen=True)
class GeneOverlapParams:
    min_shared_genes: Chosen[int] = 10
    # Without metacells, a model needs these fractions of the genes of its projection.
    min_overlap: Chosen[float] = 1 / 3
    warning_overlap: Chosen[float] = 0.7
    min_loading_fraction: Chosen[float] = 0.2  # limits how far a component is scaled up for its missing genes


@dataclass(frozen=True, eq=False)
class SharedGenes:
    """Converts chunks of a query to matrices with one column per shared gene."""

    reference_indices: IndexArray  # sorted
    selection: CSRMatrix  # (n_query_features, n_shared_genes); it sums the repeats of a gene
    validation_weights: FloatVector  # 0 for a query feature that is not used
    normalization: NormalizationState  # of the query; the kind "counts" is converted to molecules
    projection: PCAProjection  # of what `read` returns
    loading_fraction: float  # of the projection's squared loadings, on the shared genes
    match_counts: Mapping[str, int]

    def read(self, chunk: Matrix) -> Matrix:
        chunk = validate_chunk(chunk, self.normalization, self.validation_weights)
        if self.normalization.kind != "counts":
            return chunk @ self.selection
        n_features = chunk.shape[1]
        if self.selection.shape == (n_features, n_features) and (self.selection.diagonal() == 1).all():
            return recover_counts(chunk, self.normalization)
        return CSRMatrix(recover_counts(chunk, self.normalization) @ self.selection)


def find_shared_genes(
    model: ReferenceModel, query: Modality, params: GeneOverlapParams = GeneOverlapParams()
) -> SharedGenes:
    """Match the genes and the scales. The projection imputes a missing gene by its mean."""
    projection = model.projection
    assert projection is not None
    assert model.genes is not None
    genes = pd.Index(model.genes.tolist())
    columns = np.flatnonzero(query.feature_mask)
    reference_indices, query_indices, match_counts = _match_features(model, genes, query.feature_names[columns])
    shared, shared_columns = np.unique(reference_indices, return_inverse=True)
    is_present = np.isin(projection.gene_indices, shared)
    _check_overlap(model, query, genes, shared, params)
    methods = ", ".join(f"{count:,} by {method}" for method, count in match_counts.items())
    logger.info(
        "The query has %s of the model's %s %s: %s.",
        f"{len(shared):,}",
        f"{len(genes):,}",
        FEATURE_NOUNS[query.assay],
        methods,
    )

    normalization = _match_normalization(query, projection.normalization)
    if model.assay == "intensity" and not is_on_fitted_scale(
        projection, to_dense(query.sample_chunk[:, columns[query_indices]])
    ):
        raise InputError(
            f"The intensities in the query's {query.source} are not on the model's scale: one side has raw values, and "
            "the other has transformed ones. Name a matrix on the model's scale in `layer`."
        )
    shape = (len(query.feature_names), len(shared))
    selection = CSRMatrix((np.ones(len(shared_columns), np.float32), (columns[query_indices], shared_columns)), shape)
    # The library size and the components are scaled up for what the missing genes would have contributed.
    shared_fraction = max(projection.mean_count_fractions[shared].sum(), EPSILON)
    squared_loadings = projection.loadings**2
    loading_fractions = squared_loadings[is_present].sum(axis=0) / squared_loadings.sum(axis=0)
    return SharedGenes(
        reference_indices=shared,
        selection=selection,
        validation_weights=selection @ np.ones(len(shared), np.float32),
        normalization=normalization,
        projection=replace(
            projection,
            normalization=NormalizationState(normalization.kind),
            library_size_weights=np.full(len(shared), 1 / shared_fraction, np.float32),
            mean_count_fractions=projection.mean_count_fractions[shared],
            gene_indices=np.searchsorted(shared, projection.gene_indices[is_present]),
            means=projection.means[is_present],
            loadings=projection.loadings[is_present] / np.maximum(loading_fractions, params.min_loading_fraction),
        ),
        loading_fraction=float(loading_fractions.mean()),
        match_counts=match_counts,
    )


def _match_features(
    model: ReferenceModel, reference: pd.Index, query: pd.Index
) -> tuple[IndexArray, IndexArray, Mapping[str, int]]:
    """Return the reference index and the query index of each match, and the number of matches of each method."""
    assert model.projection is not None
    if model.assay == "atac" and find_peaks(reference).any():
        reference_indices, query_indices = match_peaks(reference, query)
        return reference_indices, query_indices, {"overlap": len(np.unique(reference_indices))}
    alignment = align_genes(reference, query, model.projection.mean_count_fractions)
    query_indices = np.flatnonzero(alignment.reference_indices >= 0)
    return alignment.reference_indices[query_indices], query_indices, alignment.match_counts


def _check_overlap(
    model: ReferenceModel, query: Modality, genes: pd.Index, shared: IndexArray, params: GeneOverlapParams
) -> None:
    assert model.projection is not None
    if model.metacells is None:
        required = model.projection.gene_indices
        min_count = len(required) * (1 if model.projection.normalization.kind == "features" else params.min_overlap)
    else:
        required = np.arange(len(genes))
        min_count = min(params.min_shared_genes, len(genes))
    is_present = np.isin(required, shared)
    overlap = f"The query has only {is_present.sum():,} of the model's {len(required):,} {FEATURE_NOUNS[query.assay]}"
    if is_present.sum() < min_count:
        remedy = "If a var column has matching names, give it as `gene_symbols`."
        if model.assay == "atac":
            remedy = "Check that both sides have peaks of the same genome assembly."
        raise InputError(
            f"{overlap}, too few to tell the types apart. It lacks {format_examples(genes[required[~is_present]])}, "
            f"and has {format_examples(query.feature_names)}. {remedy}"
        )
    if model.metacells is None and is_present.mean() < params.warning_overlap:
        emit_warning(f"{overlap}, so its labels are less reliable.")


def _match_normalization(query: Modality, reference: NormalizationState) -> NormalizationState:
    """Return the state to assume for the query so that its values end on the scale of the reference."""
    detected = query.normalization
    if query.assay == "atac" and detected.is_non_negative:  # only the nonzero pattern is used
        return detected
    if reference.kind != "counts" and detected.kind == reference.kind:
        return detected
    if reference.kind == "features" and len(query.feature_names) < DETECTION.min_gene_count:
        return reference
    if reference.kind == "log" and detected.log_base == np.e:
        return reference
    state = infer_count_scale(query.sample_chunk[:, query.feature_mask], detected, is_expression=True)
    if state is None or not reference.is_non_negative:
        raise InputError(
            f"The model was fitted on {reference}, but the query's {query.source} holds {detected}, which can't be "
            "converted. Name a matrix on the model's scale in `layer`."
        )
    return state
