"""Topological summaries."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.format_v1 import encode_config
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.results_reader import find_type_labels
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._core.features import CONNECTIVITY_GRAPH
from sctopoprop._core.topology.null_model import NullParams, simulate_noise_thresholds
from sctopoprop._core.topology.persistence import PersistenceParams, compute_h0_deaths, compute_h1_diagram
from sctopoprop._core.topology.tomato import DensityParams
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._pipeline.basins import tabulate_basins
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.logging import logger
from sctopoprop._utils.validation import check_integer, check_interval


@document_parameters
def persistence(
    adata: AnnData,
    *,
    prominence: float = DensityParams.min_prominence,
    loops: bool = False,
    n_simulations: int = NullParams.n_simulations,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    metric: str | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Compute the persistent homology of the embedding, and its density clusters (basins) by ToMATo.

    A rare state is a small cluster of high prominence. Intervals that are no longer than those of simulated data
    without structure are noise. See :doc:`/trajectories`.

    Parameters
    ----------
    prominence
        The log density by which a peak must exceed its saddle to keep its own cluster.
    loops
        Also compute degree 1, for loops such as the cell cycle, on 400 landmark cells. It requires the `loops` extra.
    n_simulations
        The number of simulated Gaussian data sets. The longest interval among them is the noise threshold, which such
        data exceed with probability `1 / (n_simulations + 1)`. With 0, no threshold is computed.
    key
        The obs column of cell types by which the basins are described, if it exists.

    Returns
    -------
    `None`. It writes each cell's cluster to `obs["stp_basin"]`. `uns["stp_persistence"]` holds the degree-0 diagram
    by Euclidean distance (`h0`), whether that is `exact` (up to 20,000 cells), the table of `basins` with their cell
    types and marker genes, with `loops` the degree-1 diagram (`h1`), and the noise `thresholds` of these three.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> stp.tl.persistence(adata)
    >>> adata.uns["stp_persistence"]["h0"].shape
    (300, 2)
    """
    config = create_config(
        batch_key=batch_key,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        neighbors_key=neighbors_key,
        n_neighbors=n_neighbors,
        metric=metric,
        gene_symbols=gene_symbols,
        rng=rng,
    )
    check_key_added(adata, key_added)
    check_interval("prominence", prominence, 0, np.inf)
    check_integer("n_simulations", n_simulations, 0)
    labels = find_type_labels(adata, key)
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    metadata: dict[str, Any] = {
        "params": {**encode_config(pipeline.config), "prominence": prominence, "n_simulations": n_simulations}
    }
    with pipeline.context as context:
        features = pipeline.get_features()
        if loops:
            metadata["h1"] = compute_h1_diagram(features.embedding, config.seed, context)
        clusters = features.get_density_clusters(prominence)
        deaths = np.append(compute_h0_deaths(features.embedding, config.seed, context), np.inf)
        if n_simulations:
            metadata["thresholds"] = simulate_noise_thresholds(
                features.embedding,
                features.get_neighbor_count(CONNECTIVITY_GRAPH),
                features.get_metric(CONNECTIVITY_GRAPH),
                config.seed,
                context,
                NullParams(n_simulations),
                with_loops=loops,
            )
        basins = tabulate_basins(features, clusters, labels, metadata.get("thresholds", {}).get("basins"))
    max_exact_points = PersistenceParams.max_exact_points
    metadata["h0"] = np.column_stack([np.zeros(len(deaths)), deaths])
    metadata["exact"] = len(deaths) <= max_exact_points
    if not metadata["exact"]:
        logger.warning(
            "Above %d cells, the degree-0 diagram uses the kNN graph, so a bar can be too long.", max_exact_points
        )

    metadata["basins"] = basins
    keys = ResultKeys(key_added)
    transaction = pipeline.create_transaction(keys.persistence_metadata)
    codes = features.subset.expand_rows(clusters.cluster_indices, -1)
    transaction.results.obs[keys.density_cluster] = pd.Categorical.from_codes(codes, basins.index.rename(None))
    transaction.commit(metadata)
