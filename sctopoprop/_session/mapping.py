"""Labels an AnnData with a reference model, and writes the result."""

from collections.abc import Collection

import numpy as np
from anndata import AnnData

from sctopoprop._anndata.dataset_reader import read_dataset
from sctopoprop._anndata.embeddings import COMPUTED, EmbeddingSource, describe_separate_pca
from sctopoprop._anndata.expression import has_antibody_features
from sctopoprop._anndata.format_v1 import encode_prediction
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_writer import commit_annotation, stage_prediction
from sctopoprop._anndata.transaction import WriteTransaction, check_key_added
from sctopoprop._backend.context import ComputeContext
from sctopoprop._domain.config import MATRIX_PROTEIN_KEY, AnnotationConfig, DataConfig
from sctopoprop._domain.label_table import get_type_indices
from sctopoprop._domain.reference_match import MatchStatus, ReferenceMatch
from sctopoprop._domain.reference_model import ReferenceModel
from sctopoprop._pipeline.prediction import predict_query
from sctopoprop._utils.exceptions import InputError, emit_warning
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import IndexArray


def map_query(
    query: AnnData,
    model: ReferenceModel,
    config: AnnotationConfig,
    *,
    adapt: bool,
    cell_types: Collection[object] | None,
    prob_columns: bool | None,
    key: str,
    context: ComputeContext,
) -> None:
    check_key_added(query, key, config.input_columns)
    if config.data.batch_keys and not adapt:
        raise InputError("`batch_key` requires adapt=True, because otherwise each cell is labelled independently.")
    class_indices = None if cell_types is None else _find_classes(model, cell_types)
    if _lacks_metacells(model):
        logger.info(
            "This model is of format 1, which has no expression profiles. A new fit would add gene panels, the "
            "gene-level correction and test for unknown types, and the detection of doublets and empty droplets."
        )
    config = config.with_options(protein_key=_select_query_protein_key(query, model, config.data))
    dataset = read_dataset(query, config, _select_query_source(model, config.data.use_rep, config.data.layer))
    if cause := describe_separate_pca(query, config, dataset.embedding):
        logger.warning("%s, and from the reference's. Fit on genes, or embed both data sets together.", cause)
    with context:
        prediction = predict_query(dataset, model, config, context, adapt=adapt, class_indices=class_indices)

    keys = ResultKeys(key)
    transaction = WriteTransaction(query, key, config.input_keys)
    stage_prediction(transaction.results, keys, prediction, prob_columns)
    metadata = encode_prediction(prediction, model, config, is_restricted=cell_types is not None)
    commit_annotation(transaction, keys, metadata, dict(zip(model.classes, model.colors or (), strict=False)))
    _report_match(prediction.match, None if dataset.embedding is None else dataset.embedding.key)


def _lacks_metacells(model: ReferenceModel) -> bool:
    """Return whether a model was fitted on transcript counts and has no metacells, which only format 1 allows."""
    has_counts = model.projection is not None and model.projection.normalization.is_non_negative
    return model.assay == "rna" and has_counts and model.metacells is None


def _find_classes(model: ReferenceModel, cell_types: Collection[object]) -> IndexArray:
    names = [cell_types] if np.isscalar(cell_types) else list(cell_types)
    if not names:
        raise InputError("`cell_types` must name at least one of the model's types, got none.")
    indices = get_type_indices(names, model.classes)
    if (indices < 0).any():
        missing_names = [name for name, index in zip(names, indices, strict=True) if index < 0]
        raise InputError(
            f"The model lacks {format_examples(missing_names)} of `cell_types`. "
            f"Its types are {format_examples(model.classes, 20)}."
        )
    return np.unique(indices)


def _report_match(match: ReferenceMatch, embedding_key: str | None) -> None:
    status = match.get_status()
    logger.info("The reference match is %s, and %.1f%% of the cells are unknown.", status, 100 * match.unknown_fraction)
    if embedding_key is not None and not match.is_close():
        emit_warning(
            f"Most of the query lies far from the reference, so its obsm[{embedding_key!r}] may not be the same space. "
            "Separately computed principal components are not: fit on genes, or embed both data sets together."
        )
    elif status == MatchStatus.POOR:
        emit_warning(
            f"The reference does not fit the query, and {match.unknown_fraction:.0%} of the cells are unknown. "
            "Use a reference of the same tissue, and check that the gene names belong to the columns."
        )


def _select_query_source(model: ReferenceModel, use_rep: str | None, layer: str | None) -> EmbeddingSource:
    if model.use_rep is None:
        if use_rep not in (None, COMPUTED):
            raise InputError(f"This model reads genes, so it takes no `use_rep`, got {use_rep!r}.")
        return EmbeddingSource(COMPUTED, None, layer, model.assay)
    if use_rep == COMPUTED:
        raise InputError(
            f"This model reads obsm[{model.use_rep!r}], so `use_rep` must be an obsm key, got {use_rep!r}."
        )
    return EmbeddingSource(use_rep or model.use_rep, model.n_input_dimensions, layer)


def _select_query_protein_key(query: AnnData, model: ReferenceModel, data: DataConfig) -> str | None:
    if model.antibodies is None:
        if data.protein_key is not None:
            raise InputError(
                f"This model has no antibodies beside its features, so it takes no `protein_key`, got "
                f"{data.protein_key!r}. Give `protein_key` to `tl.fit` too."
            )
        return None
    if data.protein_key is not None:
        return data.protein_key
    if model.antibodies.protein_key in query.obsm:
        return model.antibodies.protein_key
    return MATRIX_PROTEIN_KEY if has_antibody_features(query, data) else None
