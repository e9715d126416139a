"""Computes the embedding of an expression matrix, by the recipe of its assay."""

from dataclasses import dataclass, replace

import numpy as np

from sctopoprop._backend.chunks import ChunkedMatrix
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.cell_transforms import LogNormalization
from sctopoprop._core.preprocessing.intensities import fit_intensity_projection
from sctopoprop._core.preprocessing.lsi import compute_max_training_cells, fit_lsi
from sctopoprop._core.preprocessing.pca import PCAParams, PCAProjection, fit_pca
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import COMPUTED_PCA_KEY, PrecomputedEmbedding
from sctopoprop._domain.digests import compute_pca_input_digest
from sctopoprop._domain.feature_kinds import exclude_controls
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop._utils.typing import BoolMask, FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class FittedEmbedding:
    projection: PCAProjection
    cells: PrecomputedEmbedding
    first_coordinates: FloatVector  # of all cells, as `projection` gives them in a query


def fit_embedding(
    expression: Modality, cell_mask: BoolMask, config: AnnotationConfig, context: ComputeContext
) -> FittedEmbedding:
    """Fit a projection on a sample of the selected cells, and apply it to all cells."""
    recipe = _get_recipe(config)
    logger.info("Computing the embedding of %d cells.", cell_mask.sum())
    is_atac = expression.assay == "atac"
    if is_atac and not expression.normalization.is_non_negative:
        raise InputError(
            f"The assay 'atac' requires peak counts, but {expression.source} has negative values. "
            "Name a matrix of counts in `layer`, an embedding in `use_rep`, or another `assay`."
        )
    max_cells = recipe.max_training_cells
    if is_atac:
        max_cells = compute_max_training_cells(expression.matrix.count_nonzero(context)[cell_mask])
    training_cells = sample_training_cells(expression.matrix, cell_mask, max_cells, config, context)
    sample = expression.matrix.load_rows(training_cells, context)
    state = expression.normalization
    feature_mask = expression.feature_mask
    training_factors = np.ones((1, 1), np.float32)
    if is_atac:
        projection, training_factors = fit_lsi(sample, state, feature_mask, recipe.n_components)
    elif expression.assay == "intensity":
        marker_mask = exclude_controls(expression.feature_names, feature_mask, expression.source)
        projection = fit_intensity_projection(sample, marker_mask, recipe.n_components, context)
    else:
        # A panel has few molecules, so a target as high as a transcriptome's would amplify single ones.
        transform = LogNormalization(float(feature_mask.sum())) if expression.assay == "panel" else LogNormalization()
        flagged_genes = _get_flagged_genes(expression, config)
        projection = fit_pca(sample, state, feature_mask, context, recipe, flagged_genes, transform, len(cell_mask))

    coordinates, has_data = projection.transform(expression.matrix, context)
    first_coordinates = coordinates[:, 0].copy()
    coordinates[training_cells] *= training_factors
    return FittedEmbedding(projection, PrecomputedEmbedding(COMPUTED_PCA_KEY, coordinates, has_data), first_coordinates)


def sample_training_cells(
    matrix: ChunkedMatrix, cell_mask: BoolMask, max_count: int, config: AnnotationConfig, context: ComputeContext
) -> IndexArray:
    """Return the same cells in the same order for any permutation of the rows."""
    cell_indices = np.flatnonzero(cell_mask) if config.keeps_row_order else matrix.sort_rows(cell_mask, context)
    return subsample(cell_indices, max_count, config.seed)


def compute_input_digest(
    expression: Modality, cell_mask: BoolMask, config: AnnotationConfig, context: ComputeContext
) -> str:
    """Return a digest of all that `fit_embedding` depends on."""
    return compute_pca_input_digest(
        matrix_digest=expression.matrix.compute_digest(context),
        feature_mask=expression.feature_mask,
        cell_mask=cell_mask,
        n_components=_get_recipe(config).n_components,
        recipe=config.method.spec.embedding_recipe,
        gene_indices=_get_flagged_genes(expression, config),
        seed=config.seed,
        assay=expression.assay,
    )


def _get_recipe(config: AnnotationConfig) -> PCAParams:
    recipe = config.method.spec.embedding_recipe
    return replace(recipe, n_components=config.data.n_pcs or recipe.n_components)


def _get_flagged_genes(expression: Modality, config: AnnotationConfig) -> IndexArray | None:
    if not config.method.spec.embedding_recipe.is_paper_recipe or expression.highly_variable_mask is None:
        return None
    genes = np.flatnonzero(expression.highly_variable_mask & expression.feature_mask)
    return genes if genes.size else None
