"""Describes groups of cells by their genes: markers, the user's panel, and the name that they imply."""

from collections.abc import Iterable

import pandas as pd

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.markers.ranking import GeneRanker, Moments
from sctopoprop._domain.dataset import CellDataset
from sctopoprop._domain.gene_catalog import GeneCatalog, GeneOptions
from sctopoprop._pipeline.group_sample import Background, GroupSample
from sctopoprop._pipeline.name_proposals import propose_names
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.typing import IndexArray

GENE_SEPARATOR = ", "
PANEL_PREFIX = "panel_"
GENE_COLUMNS = ["genes", "local_genes", "absent_genes", "proposed_name", "proposal_markers"]  # also of an empty table


def create_gene_catalog(dataset: CellDataset, options: GeneOptions = GeneOptions()) -> GeneCatalog | None:
    """Return None if the data have no expression values."""
    if dataset.load_expression is not None:
        return GeneCatalog(dataset.load_expression(), options)
    if options.panel:
        raise InputError("`gene_panel` requires expression values: X is empty, and there is no counts layer or `.raw`.")
    return None


def find_marker_genes(
    catalog: GeneCatalog | None, groups: list[IndexArray], background: IndexArray, seed: int, context: ComputeContext
) -> list[list[str]]:
    """Return the genes that are upregulated in each group against `background`."""
    if catalog is None or not groups:
        return [[] for _ in groups]
    sample = GroupSample(catalog.expression, groups, Background(background), seed, context)
    return [list(map(str, catalog.expression.display_names[genes])) for genes in rank_group_markers(catalog, sample)]


def rank_group_markers(catalog: GeneCatalog, sample: GroupSample) -> list[IndexArray]:
    """Return the columns of the top markers of each group."""
    ranker = create_ranker(catalog, sample)
    return [ranker.rank_markers(Moments.from_values(sample.values[rows])) for rows in sample.group_rows]


def tabulate_genes(catalog: GeneCatalog, sample: GroupSample) -> pd.DataFrame:
    """Return a row per group."""
    ranker = create_ranker(catalog, sample)
    names = catalog.readable_names
    rows = []
    for group_rows, proposal in zip(sample.group_rows, propose_names(sample), strict=True):
        moments = Moments.from_values(sample.values[group_rows])
        fractions = sample.compute_gene_fractions(group_rows)
        markers = ranker.rank_markers(moments)
        local_genes, absent_genes = ranker.compare_with_neighbors(moments, fractions)
        row = {
            "genes": _join_genes(catalog.expression.display_names[markers]),
            "symbols": _join_genes(names[markers]),
            "local_genes": _join_genes(names[local_genes]),
            "absent_genes": _join_genes(names[absent_genes]),
            "proposed_name": proposal.name,
            "proposal_markers": _join_genes(names[list(dict.fromkeys(proposal.marker_columns))]),
        }
        rows.append(row | {PANEL_PREFIX + names[column]: fractions[column] for column in catalog.panel_columns})
    return pd.DataFrame(rows).drop(columns=[] if catalog.is_named_by_id.any() else "symbols")


def create_ranker(catalog: GeneCatalog, sample: GroupSample) -> GeneRanker:
    populations = [Moments.from_values(sample.values[rows]) for rows in sample.population_rows]
    return GeneRanker(sample.background, populations, catalog.is_shown)


def _join_genes(names: Iterable[object]) -> str:
    return GENE_SEPARATOR.join(map(str, names))
