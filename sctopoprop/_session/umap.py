"""The UMAP of an AnnData."""

from anndata import AnnData

from sctopoprop._anndata.elements import read_coordinates
from sctopoprop._anndata.feature_store import STORED_EMBEDDING_KEYS
from sctopoprop._anndata.format_v1 import encode_config, get_run_metadata
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._anndata.results_reader import read_config
from sctopoprop._domain.config import create_config
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.exceptions import InputError


def write_umap(pipeline: BoundPipeline, key: str) -> None:
    keys = ResultKeys(key)
    with pipeline.context:
        coordinates = pipeline.get_umap()
    transaction = pipeline.create_transaction(keys.umap_metadata)
    transaction.results.obsm[keys.umap] = coordinates
    transaction.commit({"params": encode_config(pipeline.config)})


def restore_pipeline(adata: AnnData, key: str, n_jobs: int | None = None, device: str | None = None) -> BoundPipeline:
    """Return a pipeline with the options of the annotation under `key`, so that its graph is the annotation's.

    If cells or slots were removed since, and the options no longer apply, it reads the embedding that remains.
    """
    metadata = get_run_metadata(adata, key)
    config = read_config(adata, key)
    if metadata.get("source") in adata.obsm:
        config = config.with_options(use_rep=metadata["source"])
    try:
        return BoundPipeline(adata, config, n_jobs, device)
    except InputError:
        candidates = [metadata.get("chosen", {}).get("use_rep"), config.data.use_rep, *reversed(STORED_EMBEDDING_KEYS)]
        use_rep = next((name for name in candidates if name in adata.obsm), None)
    # A stored embedding has zeros for the cells that were masked.
    mask = read_coordinates(adata, use_rep).any(axis=1) if use_rep in STORED_EMBEDDING_KEYS else None
    return BoundPipeline(adata, create_config(use_rep=use_rep, mask_obs=mask, rng=config.seed), n_jobs, device)
