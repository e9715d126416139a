"""Adds the antibodies of CITE-seq data to an embedding of their RNA."""

from collections.abc import Collection
from functools import partial

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.fusion import (
    AntibodyProjection,
    FusionParams,
    find_related_antibodies,
    fit_antibody_projection,
)
from sctopoprop._core.preprocessing.intensities import is_on_fitted_scale
from sctopoprop._domain.antibody_model import AntibodyModel
from sctopoprop._domain.config import MATRIX_PROTEIN_KEY, AnnotationConfig
from sctopoprop._domain.dataset import JOINT_EMBEDDING_KEY, CellDataset, Embedding
from sctopoprop._domain.feature_kinds import exclude_controls
from sctopoprop._domain.modality import Modality
from sctopoprop._utils.arrays import subsample, to_dense
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray, Matrix


def fit_joint_embedding(
    antibodies: Modality,
    rna: Embedding,
    training_mask: BoolMask,
    config: AnnotationConfig,
    context: ComputeContext,
    params: FusionParams = FusionParams(),
) -> tuple[AntibodyModel | None, Embedding]:
    """Fit on a sample of the cells in `training_mask`. With no usable antibody, return no model and `rna`."""
    protein_key = config.data.protein_key
    assert protein_key is not None
    cells = rna.sort_cells()
    sample = subsample(np.flatnonzero(training_mask[cells.subset.indices]), params.max_training_cells, config.seed)
    columns = np.flatnonzero(exclude_controls(antibodies.feature_names, antibodies.feature_mask, antibodies.source))
    values = antibodies.matrix.load_rows(cells.subset.indices[sample], context, partial(_read_columns, columns))
    is_used = ~np.isnan(values).all(axis=0)
    is_complete = ~np.isnan(values[:, is_used]).any(axis=1)
    values = values[is_complete]
    coordinates = cells.coordinates[sample[is_complete]]
    if protein_key != MATRIX_PROTEIN_KEY and not (is_used.any() and is_complete.any()):
        raise InputError(f"No selected cell has values of all antibodies in {antibodies.source}.")

    is_related = is_used.copy()
    is_related[is_used] = find_related_antibodies(values[:, is_used], coordinates, params)
    if is_related.any() or protein_key == MATRIX_PROTEIN_KEY:  # an obsm key is an explicit request
        is_used = is_related
    if not is_used.all():
        names = _describe_antibodies(antibodies.feature_names[columns[~is_used]])
        logger.info("Leaving out the antibodies of %s that don't vary with the RNA: %s.", antibodies.source, names)
    if not is_used.any():
        return None, rna
    logger.info("Adding %d antibodies of %s to the embedding.", is_used.sum(), antibodies.source)
    model = AntibodyModel(
        protein_key=protein_key,
        names=np.asarray(antibodies.feature_names[antibodies.feature_mask], dtype=str),
        indices=np.searchsorted(np.flatnonzero(antibodies.feature_mask), columns[is_used]),
        projection=fit_antibody_projection(values[:, is_used], coordinates, context, params),
    )
    return model, _append_antibodies(model, antibodies, columns[is_used], rna, context)


def append_query_antibodies(
    model: AntibodyModel, dataset: CellDataset, rna: Embedding, context: ComputeContext
) -> tuple[Embedding, BoolMask]:
    """Return the joint embedding, and which antibodies the query lacks. These are predicted from its RNA."""
    n_antibodies = len(model.indices)
    if dataset.load_antibodies is None:
        emit_warning(
            f"The query lacks the model's {n_antibodies} antibodies, so they are predicted from the RNA, and the "
            "labels are less reliable. Name them in `protein_key`, or fit a model on the RNA alone."
        )
        coordinates = model.projection.predict_coordinates(rna.coordinates)
        return _join_coordinates(rna, coordinates), np.ones(n_antibodies, bool)
    antibodies = dataset.load_antibodies()
    columns = model.find_columns(antibodies)
    if (columns < 0).all():
        raise InputError(
            f"The query's {antibodies.source} has none of the model's antibodies. It has "
            f"{_describe_antibodies(antibodies.feature_names[antibodies.feature_mask])}, and the model has "
            f"{_describe_antibodies(model.names)}."
        )
    if not is_on_fitted_scale(model.projection.projection, to_dense(antibodies.sample_chunk[:, columns[columns >= 0]])):
        raise InputError(
            f"The antibodies in the query's {antibodies.source} are not on the model's scale: one side has raw counts, "
            "and the other has transformed values. Name a matrix on the model's scale in `protein_key` or `layer`."
        )
    if (columns < 0).any():
        emit_warning(
            f"The query lacks {(columns < 0).sum()} of the model's {n_antibodies} antibodies, so they are predicted "
            f"from the RNA: {format_examples(model.names[model.indices[columns < 0]].tolist())}."
        )
    return _append_antibodies(model, antibodies, columns, rna, context), columns < 0


def _append_antibodies(
    model: AntibodyModel, antibodies: Modality, columns: IndexArray, rna: Embedding, context: ComputeContext
) -> Embedding:
    job = (model.projection, columns, rna.subset.expand_rows(rna.coordinates, 0))
    coordinates = np.concatenate(antibodies.matrix.map_chunks(_project_chunk, job, context, "Projecting antibodies"))
    return _join_coordinates(rna, rna.subset.select_rows(coordinates))


def _read_columns(columns: IndexArray, chunk: Matrix) -> FloatMatrix:
    """Return NaN for the column -1, and for a cell with many zeros and no other value."""
    is_present = columns >= 0
    values = np.full((chunk.shape[0], len(columns)), np.nan, np.float32)
    values[:, is_present] = to_dense(chunk[:, columns[is_present]])
    if n_infinite := np.isinf(values).sum():
        raise InputError(f"The antibody matrix contains inf: {n_infinite:,} values in {len(values):,} cells.")
    if is_present.sum() >= FusionParams().min_unmeasured_zeros:
        values[~(np.abs(values) > 0).any(axis=1)] = np.nan  # as `anndata.concat` fills a sample without antibodies
    return values


def _project_chunk(job: tuple[AntibodyProjection, IndexArray, FloatMatrix], chunk: Matrix, rows: slice) -> FloatMatrix:
    projection, columns, rna_coordinates = job
    return projection.transform(_read_columns(columns, chunk), rna_coordinates[rows])


def _join_coordinates(rna: Embedding, antibody_coordinates: FloatMatrix) -> Embedding:
    return Embedding(JOINT_EMBEDDING_KEY, rna.subset, np.hstack([rna.coordinates, antibody_coordinates]))


def _describe_antibodies(names: Collection[str]) -> str:
    return format_examples(list(map(str, names))) if any(names) else f"{len(names)} columns with no names"
