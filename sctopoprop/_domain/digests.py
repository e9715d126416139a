"""The digests that results of format 1 store. The order, dtypes and `repr` of their inputs are part of the format."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sctopoprop._core.preprocessing.pca import PAPER_RECIPE, PCAParams
from sctopoprop._domain.config import GraphConfig
from sctopoprop._domain.dataset import Embedding
from sctopoprop._domain.modality import Assay, Modality
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.typing import BoolMask, CSRMatrix, FloatVector, IndexArray


def compute_pca_input_digest(
    matrix_digest: str,
    feature_mask: BoolMask,
    cell_mask: BoolMask,
    n_components: int,
    recipe: PCAParams,
    gene_indices: IndexArray | None,
    seed: int,
    assay: Assay,
) -> str:
    recipe_id = recipe.is_paper_recipe if recipe in (PCAParams(), PAPER_RECIPE) else recipe
    digest = compute_digest(matrix_digest, feature_mask, cell_mask, n_components, recipe_id, gene_indices, seed)
    return digest if assay == "rna" else compute_digest(digest, assay)


def compute_joint_input_digest(rna: Embedding, antibodies: Modality, matrix_digest: str, seed: int) -> str:
    names = antibodies.feature_names[antibodies.feature_mask].tolist()
    return compute_digest(compute_embedding_digest(rna, seed), matrix_digest, antibodies.feature_mask, names)


def compute_correction_input_digest(embedding: Embedding, batch_codes: list[IndexArray], seed: int) -> str:
    return compute_digest(embedding.coordinates, embedding.subset.indices, *batch_codes, seed)


def compute_embedding_digest(embedding: Embedding, seed: int) -> str:
    return compute_digest(embedding.coordinates, embedding.subset.indices, seed)


def compute_graph_input_digest(embedding_digest: str, embedding_key: str, n_neighbors: int, metric: str) -> str:
    return compute_digest(embedding_digest, embedding_key, n_neighbors, metric)


def mark_bounded_search(digest: str) -> str:
    """Return the digest of the same inputs, for a neighbor search with a bounded number of candidates."""
    return compute_digest(digest, "bounded search")


def compute_graph_content_digest(graph: CSRMatrix) -> str:
    return compute_digest(graph.data, graph.indices, graph.indptr.astype(np.int64))


def compute_features_digest(embedding_digest: str, config: GraphConfig, precomputed_graph: CSRMatrix | None) -> str:
    return compute_digest(embedding_digest, config.n_neighbors, config.metric, precomputed_graph)


def compute_classifier_digest(
    features_digest: str, given_time: FloatVector | None, given_transitions: CSRMatrix | None
) -> str:
    """Return a digest of all inputs of a classifier other than its labels and parameters."""
    return compute_digest(features_digest, given_time, given_transitions)


def hash_cell_names(names: pd.Index) -> NDArray[np.uint64]:
    return pd.util.hash_array(np.asarray(names, dtype=object), categorize=False)
