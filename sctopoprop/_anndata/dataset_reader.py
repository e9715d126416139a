"""From an AnnData to a `CellDataset`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial

from anndata import AnnData

from sctopoprop._anndata.covariates import read_covariates
from sctopoprop._anndata.elements import read_edge_weights, read_mask
from sctopoprop._anndata.embeddings import COMPUTED, EmbeddingSource, read_embedding
from sctopoprop._anndata.expression import (
    compute_expression_fingerprint,
    has_expression,
    read_antibodies,
    read_expression,
)
from sctopoprop._anndata.feature_store import load_embedding, load_graph
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._domain.config import AnnotationConfig
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples


def read_dataset(adata: AnnData, config: AnnotationConfig, source: EmbeddingSource) -> CellDataset:
    if adata.n_obs == 0:
        raise InputError("The data have no cells.")
    if source.key != COMPUTED and config.data.mask_var is not None:
        raise InputError(f"`mask_var` can't remove genes from obsm[{source.key!r}]. Use it with use_rep='X'.")
    cell_mask = read_mask(adata.obs, config.data.mask_obs, "obs")
    load_expression = None
    data = replace(config.data, layer=source.layer, assay=source.assay or config.data.assay)
    if has_expression(adata, source.layer):
        load_expression = cache(partial(read_expression, adata, data))
    neighbors_key = config.graph.neighbors_key
    transitions_key = config.direction.transitions_key
    return CellDataset(
        cell_names=adata.obs_names,
        cell_mask=cell_mask,
        embedding=None if source.key == COMPUTED else read_embedding(adata, source),
        load_expression=load_expression,
        load_expression_fingerprint=partial(compute_expression_fingerprint, adata, source.layer),
        load_antibodies=None if data.protein_key is None else cache(partial(read_antibodies, adata, data)),
        connectivities=None if neighbors_key is None else read_edge_weights(adata, _find_graph(adata, neighbors_key)),
        transitions=None if transitions_key is None else read_edge_weights(adata, transitions_key),
        covariates=read_covariates(adata, config, cell_mask),
        load_stored_embedding=partial(load_embedding, adata),
        load_stored_graph=partial(load_graph, adata),
    )


def _find_graph(adata: AnnData, neighbors_key: str) -> str:
    """Return the obsp key for a key of uns, as scanpy resolves it, or for a key of obsp."""
    metadata = adata.uns.get(neighbors_key)
    if isinstance(metadata, Mapping) and "connectivities_key" in metadata:
        return str(metadata["connectivities_key"])
    default_key = "connectivities" if neighbors_key == "neighbors" else ResultKeys(neighbors_key).connectivities
    for key in (default_key, neighbors_key):
        if key in adata.obsp:
            return key
    raise InputError(
        f"There is no graph for neighbors_key={neighbors_key!r}; obsp has {format_examples(adata.obsp, 20)}."
    )
