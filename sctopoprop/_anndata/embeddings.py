"""Selects the embedding, and reads it if it is precomputed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData
from anndata.acc import A, LayerAcc, MultiAcc
from scipy import sparse

from sctopoprop._anndata.covariates import read_sample_codes
from sctopoprop._anndata.elements import read_coordinates
from sctopoprop._anndata.expression import has_antibody_features, has_expression
from sctopoprop._core.preprocessing.normalization import DETECTION
from sctopoprop._core.preprocessing.separate_pca import has_separate_pca
from sctopoprop._domain.config import MATRIX_PROTEIN_KEY, AnnotationConfig
from sctopoprop._domain.dataset import UNINTEGRATED_PCA_KEYS, CellDataset, PrecomputedEmbedding
from sctopoprop._domain.modality import Assay
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger
from sctopoprop._utils.typing import BoolMask

COMPUTED = "X"  # the value of `use_rep` that requests a computed embedding
PROTEIN_KEY_PATTERN = re.compile(r"^(?!X_).*(?:protein|adt|antibod)", re.IGNORECASE)
INTEGRATED_KEY_PATTERN = re.compile(r"harmony|scvi|scanvi|scanorama|mnn|integrat|totalvi|scpoli|cca", re.IGNORECASE)


@dataclass(frozen=True)
class EmbeddingSource:
    key: str  # an obsm key, or COMPUTED
    n_pcs: int | None
    layer: str | None
    assay: Assay | None = None  # if a method or a model fixes it


def select_embedding_source(adata: AnnData, config: AnnotationConfig, *, inductive: bool = False) -> EmbeddingSource:
    """Apply the rules of `docs/options.md`. An `inductive` use prefers genes, as a query can be projected from them."""
    source = _select_representation(adata, config, inductive)
    if config.method.spec.embedding_recipe.is_paper_recipe and config.data.assay is None:
        return replace(source, assay="rna")  # its paper defines one preprocessing
    return source


def select_protein_key(adata: AnnData, config: AnnotationConfig, source: EmbeddingSource) -> str | None:
    """By default, antibody features are added to a plain PCA. Another embedding or a graph may include them already."""
    data = config.data
    if data.protein_key is not None or data.assay or source.assay or config.graph.neighbors_key:
        return data.protein_key
    if keys := [key for key in adata.obsm if PROTEIN_KEY_PATTERN.search(key)]:
        logger.info("These may be antibody counts, and `protein_key` adds one to the RNA: %s.", format_examples(keys))
    is_plain_pca = source.key == COMPUTED or (source.key in UNINTEGRATED_PCA_KEYS and data.use_rep is None)
    has_antibodies = is_plain_pca and has_antibody_features(adata, replace(data, layer=source.layer))
    return MATRIX_PROTEIN_KEY if has_antibodies else None


def _select_representation(adata: AnnData, config: AnnotationConfig, inductive: bool) -> EmbeddingSource:
    data = config.data
    if data.use_rep is not None:
        return EmbeddingSource(data.use_rep, data.n_pcs, data.layer)
    computed = EmbeddingSource(COMPUTED, data.n_pcs, data.layer)
    # A precomputed embedding was made from other features, by another recipe, or from other cells.
    if data.mask_var is not None or ((inductive or data.within or data.assay) and has_expression(adata, data.layer)):
        return computed

    params = _get_neighbors_params(adata, config.graph.neighbors_key or "neighbors")
    key, layer = _parse_representation(adata, params)
    if layer is not None and layer in adata.layers:
        return EmbeddingSource(COMPUTED, data.n_pcs, data.layer or layer)
    if key == COMPUTED and adata.n_vars:
        return computed
    pca_key = next((name for name in UNINTEGRATED_PCA_KEYS if name in adata.obsm), None)
    key = key or pca_key  # scanpy's default
    if key is not None and key in adata.obsm:
        return EmbeddingSource(key, data.n_pcs or int(params.get("n_pcs") or 0) or None, data.layer)
    return computed if pca_key is None else EmbeddingSource(pca_key, data.n_pcs, data.layer)


def read_embedding(adata: AnnData, source: EmbeddingSource) -> PrecomputedEmbedding:
    coordinates = read_coordinates(adata, source.key)[:, : source.n_pcs]
    return PrecomputedEmbedding(source.key, coordinates, _find_cells_with_data(adata))


def replace_separate_pca(
    adata: AnnData, config: AnnotationConfig, source: EmbeddingSource, dataset: CellDataset
) -> tuple[EmbeddingSource, CellDataset]:
    """Switch to a computed embedding if the PCA was computed per sample, unless `use_rep` names it."""
    cause = describe_separate_pca(adata, config, dataset.embedding)
    if cause is None:
        return source, dataset
    if config.data.use_rep is not None:
        logger.warning("%s. It is used because `use_rep` names it; use_rep='X' computes a joint one.", cause)
        return source, dataset
    if dataset.load_expression is None:
        raise InputError(
            f"{cause}, and the data have no genes from which to compute a joint PCA. Name a joint embedding in "
            f"`use_rep`, or pass use_rep={source.key!r} to use this one regardless."
        )
    logger.warning("%s. A joint embedding is computed from the expression instead.", cause)
    return replace(source, key=COMPUTED), replace(dataset, embedding=None)


def describe_separate_pca(
    adata: AnnData, config: AnnotationConfig, embedding: PrecomputedEmbedding | None
) -> str | None:
    """Return a clause for a message if `embedding` is a PCA that was computed per sample."""
    if embedding is None or embedding.key not in UNINTEGRATED_PCA_KEYS:
        return None
    if not has_separate_pca(embedding.coordinates, read_sample_codes(adata, config.data.batch_keys)):
        return None
    return f"obsm[{embedding.key!r}] was computed for each sample separately, so its axes differ between the samples"


def log_integrated_embeddings(adata: AnnData, source: EmbeddingSource) -> None:
    if keys := [key for key in adata.obsm if key != source.key and INTEGRATED_KEY_PATTERN.search(key)]:
        logger.info("These embeddings appear to be integrated, and `use_rep` selects one: %s.", format_examples(keys))


def create_no_embedding_error(adata: AnnData) -> InputError:
    return InputError(
        f"The data have no genes and no X_pca. Name an embedding in `use_rep`; obsm has {format_examples(adata.obsm)}."
    )


def _get_neighbors_params(adata: AnnData, neighbors_key: str) -> Mapping[str, Any]:
    metadata = adata.uns.get(neighbors_key)
    params = metadata.get("params") if isinstance(metadata, Mapping) else None
    return params if isinstance(params, Mapping) else {}


def _parse_representation(adata: AnnData, params: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """Return the obsm key (or COMPUTED) and the layer on which scanpy computed a graph. At most one is set."""
    if params.get("layer") is not None:
        return None, str(params["layer"])
    representation = params.get("use_rep")
    if representation is None:
        return (COMPUTED if params.get("n_pcs") == 0 else None), None
    if isinstance(representation, str) and (representation == COMPUTED or representation in adata.obsm):
        return representation, None
    try:
        if isinstance(representation, str):
            representation = A.resolve(representation, vec=False)
        elif isinstance(representation, list | np.ndarray):
            representation = A.from_json(list(representation), vec=False)
    except ValueError:  # for example the key of an obsm entry that was deleted
        return str(representation), None
    match representation:
        case LayerAcc(k=None):
            return COMPUTED, None
        case LayerAcc(k=layer):
            return None, layer
        case MultiAcc(k=key):
            return key, None
    return str(representation), None


def _find_cells_with_data(adata: AnnData) -> BoolMask:
    """Mark the rows of X that have a nonzero value, if that can be seen without reading from disk."""
    has_data = np.zeros(adata.n_obs, bool)
    matrix: Any = adata.X if adata.n_vars >= DETECTION.min_gene_count and not adata.isbacked else None
    if sparse.issparse(matrix) and matrix.format == "csr":
        has_data = np.diff(matrix.indptr) > 0
        starts_with_zero = np.flatnonzero(has_data)[matrix.data[matrix.indptr[:-1][has_data]] == 0]
        has_data[starts_with_zero] = abs(matrix[starts_with_zero]) @ np.ones(matrix.shape[1]) != 0
    elif sparse.issparse(matrix):
        has_data[matrix.nonzero()[0]] = True
    elif isinstance(matrix, np.ndarray):
        has_data = np.asarray(matrix.any(axis=1)).ravel()
    return has_data if has_data.any() else ~has_data  # an X of only zeros is a placeholder
