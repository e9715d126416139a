"""Weak labels from marker genes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sctopoprop._anndata.format_v1 import SEEDS_TOOL, encode_config, encode_reference_match, encode_terms
from sctopoprop._anndata.keys import DEFAULT_KEY, ResultKeys
from sctopoprop._anndata.match_summary import MARKER_SOURCE, format_reference_match
from sctopoprop._anndata.transaction import check_key_added
from sctopoprop._docs import document_parameters
from sctopoprop._domain.config import BatchKey, Mask, Rng, create_config
from sctopoprop._domain.marker_sets import AUTOMATIC_SET_NAME, combine_marker_sets
from sctopoprop._domain.marker_table import parse_marker_table
from sctopoprop._domain.reference_match import MatchStatus
from sctopoprop._domain.type_terms import TypeTerms
from sctopoprop._pipeline.marker_calls import call_marker_types, get_marker_clusters
from sctopoprop._pipeline.marker_seeds import MarkerSeeds, select_marker_seeds
from sctopoprop._pipeline.marker_set_selection import select_marker_sets
from sctopoprop._session.binding import BoundPipeline
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples, logger


@document_parameters
def seed_from_markers(
    adata: AnnData,
    markers: str | Sequence[str] | Mapping[Any, Any] | pd.DataFrame,
    *,
    species: str | None = None,
    tissue: str | list[str] | None = None,
    batch_key: BatchKey = None,
    mask_obs: Mask = None,
    mask_var: Mask = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    assay: str | None = None,
    protein_key: str | None = None,
    gene_symbols: str | None = None,
    neighbors_key: str | None = None,
    n_neighbors: int | None = None,
    metric: str | None = None,
    key_added: str = DEFAULT_KEY,
    rng: Rng = 0,
    n_jobs: int | None = None,
    device: str | None = None,
) -> None:
    """Give weak labels to the cells that clearly express a type's markers, as input for :func:`propagate`.

    `propagate(adata, "stp_seeds")` can overrule them. `propagate(adata, labels, seeds_key="stp_seeds")` combines them
    with manual labels, which take precedence. :doc:`/markers` describes the scores.

    Parameters
    ----------
    markers
        The name of a built-in set, such as `"human_immune"`, a list of such names, or `"auto"` for the sets that fit.
        Or a mapping from cell type to genes, or to `{gene: weight}` with a negative weight for a negative marker. Or a
        table, as from :func:`sctopoprop.io.read_markers`.
    species
        Keep the rows of this species, if the table has such a column.
    tissue
        Keep the rows of these tissues, if the table has such a column.

    Returns
    -------
    `None`. It writes the following to `adata`. If no type has evidence, it raises :class:`~sctopoprop.InputError`.

    - `obs["stp_seeds"]`: the labels.
    - `obs["stp_seeds_unknown"]`: the cells that no type's markers describe, which `propagate` leaves unassigned.
    - `uns["stp_seeds"]`: the `missing_genes`, the `missing_types` that got no cell, the verdict `reference_match`, and
      any built-in `marker_sets`.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.pbmc68k()
    >>> stp.tl.seed_from_markers(adata, {"B": ["CD79A", "MS4A1"], "NK": ["GNLY", "NKG7"]})
    >>> list(adata.obs["stp_seeds"].cat.categories)
    ['B', 'NK']
    """
    config = create_config(
        batch_key=batch_key,
        mask_obs=mask_obs,
        mask_var=mask_var,
        use_rep=use_rep,
        n_pcs=n_pcs,
        layer=layer,
        assay=assay,
        protein_key=protein_key,
        gene_symbols=gene_symbols,
        neighbors_key=neighbors_key,
        n_neighbors=n_neighbors,
        metric=metric,
        rng=rng,
    )
    check_key_added(adata, key_added)
    set_names = _get_set_names(markers)
    if set_names and (species or tissue):
        raise InputError("`species` and `tissue` select rows of a marker table, and don't apply to built-in sets.")
    is_automatic = set_names == [AUTOMATIC_SET_NAME]
    table = None
    if not is_automatic:
        table = (
            combine_marker_sets(set_names) if set_names else parse_marker_table(markers, species=species, tissue=tissue)
        )
    pipeline = BoundPipeline(adata, config, n_jobs, device)
    with pipeline.context:
        if table is None:
            features = pipeline.get_features()
            set_names = select_marker_sets(
                features.dataset.get_expression(),
                partial(call_marker_types, features),
                get_marker_clusters(features).sizes,
            )
            table = combine_marker_sets(set_names)
        seeds = select_marker_seeds(pipeline, table, is_automatic=is_automatic)
    _log_seeds(seeds, is_built_in=bool(set_names))

    keys = ResultKeys(key_added)
    transaction = pipeline.create_transaction(keys.seeds)
    transaction.results.obs[keys.seeds] = seeds.labels
    transaction.results.obs[keys.is_undescribed] = seeds.is_undescribed
    transaction.commit(_encode_seeds(seeds, table, set_names) | {"params": encode_config(pipeline.config)})


def _get_set_names(markers: object) -> list[str]:
    if isinstance(markers, str):
        return [markers]
    return list(markers) if isinstance(markers, list | tuple) and all(isinstance(name, str) for name in markers) else []


def _log_seeds(seeds: MarkerSeeds, *, is_built_in: bool) -> None:
    """A built-in set lists many more types than any one data set has, so missing ones are no surprise."""
    log_missing = logger.info if is_built_in else logger.warning
    for kind, names in (("genes", seeds.missing_genes), ("types", seeds.missing_types)):
        if len(names):
            log_missing("%d listed %s were not found in the data: %s.", len(names), kind, format_examples(names, 10))
    log_match = logger.info if seeds.match.get_status() == MatchStatus.GOOD else logger.warning
    log_match("%s", format_reference_match(_encode_match(seeds)))


def _encode_match(seeds: MarkerSeeds) -> dict[str, Any]:
    return {**encode_reference_match(seeds.match), "source": MARKER_SOURCE}


def _encode_seeds(seeds: MarkerSeeds, table: pd.DataFrame, set_names: list[str]) -> dict[str, Any]:
    name_lists = {"missing_genes": seeds.missing_genes, "missing_types": seeds.missing_types}
    if set_names:
        name_lists["marker_sets"] = pd.Index(set_names)
    term_ids = dict(table[["type", "term_id"]].dropna().to_numpy()) if "term_id" in table else {}
    return {
        "tool": SEEDS_TOOL,
        "reference_match": _encode_match(seeds),
        **{key: np.array([str(name) for name in names], dtype=object) for key, names in name_lists.items()},
        **encode_terms(TypeTerms(term_ids)),
    }
