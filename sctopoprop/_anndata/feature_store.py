"""Stores the computed embedding and graph in the AnnData, with digests of their inputs and of their content."""

from typing import Any

import numpy as np
from anndata import AnnData

from sctopoprop._anndata.elements import read_coordinates, to_memory
from sctopoprop._anndata.format_v1 import get_run_metadata
from sctopoprop._anndata.keys import ResultKeys, get_embedding_metadata_key
from sctopoprop._anndata.transaction import SlotUpdates
from sctopoprop._backend.context import ComputeContext
from sctopoprop._domain.dataset import (
    COMPUTED_PCA_KEY,
    CORRECTED_EMBEDDING_KEY,
    JOINT_EMBEDDING_KEY,
    CellSubset,
    ComputedFeatures,
    ComputedGraph,
    Embedding,
)
from sctopoprop._domain.digests import compute_graph_content_digest
from sctopoprop._utils.hashing import compute_digest
from sctopoprop._utils.typing import CSRMatrix

KEYS = ResultKeys()  # features are stored under the default key, whatever `key_added` is
STORED_EMBEDDING_KEYS = (COMPUTED_PCA_KEY, JOINT_EMBEDDING_KEY, CORRECTED_EMBEDDING_KEY)


def load_embedding(adata: AnnData, key: str, input_digest: str | None = None) -> Embedding | None:
    """Return a stored embedding if it is unmodified and, with `input_digest`, was computed from those inputs."""
    metadata = adata.uns.get(get_embedding_metadata_key(key), {})
    if key not in adata.obsm or "origin" not in metadata or input_digest not in (None, metadata["origin"]):
        return None
    coordinates = read_coordinates(adata, key)
    if compute_digest(coordinates) != metadata["content"]:
        return None
    subset = CellSubset(np.delete(np.arange(adata.n_obs), to_memory(metadata["left_out"])), adata.n_obs)
    return Embedding(key, subset, subset.select_rows(coordinates))


def load_graph(adata: AnnData, input_digest: str | None = None) -> CSRMatrix | None:
    """Return the stored connectivities if they are unmodified and, with `input_digest`, computed from those inputs."""
    metadata = adata.uns.get(KEYS.neighbors_metadata, {})
    is_complete = KEYS.connectivities in adata.obsp and KEYS.distances in adata.obsp and "origin" in metadata
    if not is_complete or input_digest not in (None, metadata["origin"]):
        return None
    graph = CSRMatrix(to_memory(adata.obsp[KEYS.connectivities]))
    return graph if compute_graph_content_digest(graph) == metadata["content"] else None


def stage_features(
    adata: AnnData, updates: SlotUpdates, features: ComputedFeatures, context: ComputeContext, *, is_masked: bool
) -> None:
    """Add the features to `updates`, unless they would replace those of more cells or a graph from `tl.neighbors`."""
    embeddings = [embedding for embedding, _ in features.embeddings]
    if features.graph is not None:
        embeddings.append(features.graph.embedding)
    if not embeddings or (is_masked and _count_stored_cells(adata, embeddings) > len(embeddings[0].coordinates)):
        return
    for embedding, input_digest in features.embeddings:
        coordinates = embedding.subset.expand_rows(embedding.coordinates, 0, context)
        updates.obsm[embedding.key] = coordinates
        updates.uns[get_embedding_metadata_key(embedding.key)] = {
            "origin": input_digest,
            "content": compute_digest(coordinates),
            "left_out": np.flatnonzero(~embedding.subset.to_mask()),
        }
    if features.graph is not None:
        is_requested_graph = bool(get_run_metadata(adata, KEYS.neighbors_metadata))
        if not is_requested_graph or load_graph(adata) is None:
            updates.uns[KEYS.neighbors_metadata] = stage_graph(updates, features.graph, KEYS, context)


def stage_graph(
    updates: SlotUpdates, graph: ComputedGraph, keys: ResultKeys, context: ComputeContext
) -> dict[str, Any]:
    """Add the matrices to `updates`, and return their metadata in the layout of `scanpy.pp.neighbors`."""
    connectivities = graph.subset.expand_graph(graph.connectivities, context, sort_indices=True)
    updates.obsp[keys.connectivities] = connectivities
    updates.obsp[keys.distances] = graph.distances
    return {
        "connectivities_key": keys.connectivities,
        "distances_key": keys.distances,
        "params": {
            "n_neighbors": graph.n_neighbors + 1,  # scanpy counts the cell itself
            "method": "umap",
            "metric": graph.metric,
            "use_rep": graph.embedding.key,
            "n_pcs": graph.embedding.coordinates.shape[1],
        },
        "origin": graph.input_digest,
        "content": compute_graph_content_digest(connectivities),
    }


def _count_stored_cells(adata: AnnData, embeddings: list[Embedding]) -> int:
    """Return how many cells have stored features. Digests are not checked, as any subsetting invalidates them."""
    keys = [embedding.key for embedding in embeddings if embedding.key in STORED_EMBEDDING_KEYS]
    masks = [read_coordinates(adata, key).any(axis=1) for key in keys if key in adata.obsm]
    if KEYS.connectivities in adata.obsp:
        masks.append(np.diff(CSRMatrix(to_memory(adata.obsp[KEYS.connectivities])).indptr) > 0)
    return max((int(mask.sum()) for mask in masks), default=0)
