"""The plot of the cells or clusters that are suggested for labelling."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from sctopoprop._anndata.elements import read_groups
from sctopoprop._anndata.expression import has_expression, read_expression
from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import read_config
from sctopoprop._docs import document_parameters
from sctopoprop._pipeline.group_genes import GENE_SEPARATOR, PANEL_PREFIX
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import FloatMatrix, IndexArray
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import FOREGROUND_COLOR
from sctopoprop.pl._dot_plot import DOT_LEGEND_WIDTH, MIN_DOT_PLOT_WIDTH, draw_dot_plot
from sctopoprop.pl._inputs import (
    get_neighborhoods,
    read_gene_values,
)
from sctopoprop.pl._point_labels import add_point_labels
from sctopoprop.pl._scatter import EmbeddingScatter
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import estimate_text_width

MAX_CELLS_PER_CLUSTER = 200
RANK_BOX_STYLE = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": FOREGROUND_COLOR, "linewidth": 0.4}
MAX_GENES = 120
MAX_GENES_BESIDE_MAP = 40  # a wider dot plot is drawn below the embedding

# Sizes in inches.
STACKED_MAP_SIZE = 4.5
TITLE_HEIGHT = 0.4


@document_parameters
def suggestions(
    adata: AnnData,
    table: pd.DataFrame,
    *,
    n: int = 40,
    n_genes: int = 2,
    basis: str | None = None,
    layer: str | None = None,
    gene_symbols: str | None = None,
    key: str = DEFAULT_KEY,
    ax: AxesLike = None,
    show: bool | None = None,
) -> PlotResult:
    """Plot the ranks of suggested cells or clusters on a 2-D embedding, and a dot plot of their marker genes.

    After any `gene_panel`, it shows the top marker genes of each row, and its first local and absent gene.
    Each row is labelled with its proposed name. The dot plot is omitted if the data have no genes. At most 150
    rows and 120 genes are shown.

    Parameters
    ----------
    table
        The result of :func:`~sctopoprop.tl.suggest`.
    n
        The maximum number of rows of `table` to plot.
    n_genes
        The number of marker genes to plot per row.
    layer
        The `layer` that was passed to `suggest`. By default that of the annotation.
    gene_symbols
        The `gene_symbols` that was passed to `suggest`. By default that of the annotation.

    Returns
    -------
    `None` if the figure is shown. Otherwise the Axes, or a list of them if there are several panels.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.lineage(300)
    >>> ax = stp.pl.suggestions(adata, stp.tl.suggest(adata, 10), show=False)
    """
    if not isinstance(table, pd.DataFrame) or "genes" not in table or table.empty:
        raise InputError("`table` must be a non-empty result of `tl.suggest`, with the column 'genes'.")
    scatter = EmbeddingScatter(adata, key, basis)
    groupby = table.attrs.get("groupby")
    n_rows = len(table)
    table = table.head(n).head(style.MAX_NAMES)
    if groupby:
        groups = _sample_cluster_cells(adata, groupby, table.index)
        coordinates = np.array([scatter.get_center(cell_indices) for cell_indices in groups])
    else:
        cell_indices = _get_cell_indices(adata, table.index)
        groups = get_neighborhoods(adata, key, cell_indices, scatter.coordinates)
        coordinates = scatter.coordinates[cell_indices]
    genes = _select_genes(table, n_genes)
    expression = _read_group_expression(adata, key, groups, genes[:MAX_GENES], layer=layer, gene_symbols=gene_symbols)
    row_labels = _format_row_labels(table)

    panels = _create_panels(ax, row_labels, list(expression[0].columns) if expression else [])
    scatter.draw_types(panels[0], alpha=0.45)
    _draw_ranks(panels[0], coordinates)
    panels[0].set_title(
        ("Suggested clusters" if groupby else "Suggested cells") + _format_count_note(len(table), n_rows)
    )
    if len(panels) > 1:
        means = np.array([group.mean() for group in expression])
        fractions = np.array([(group > 0).mean() for group in expression])
        draw_dot_plot(panels[1], means, fractions, row_labels, expression[0].columns)
        title = "Cluster marker genes" if groupby else "Neighbourhood marker genes"
        panels[1].set_title(title + _format_count_note(MAX_GENES, len(genes)))
    return style.finalize_plot(panels, ax, show)


def _format_count_note(n_shown: int, n_total: int) -> str:
    return f" (first {n_shown} of {n_total:,})" if n_shown < n_total else ""


def _sample_cluster_cells(adata: AnnData, groupby: str, cluster_names: pd.Index) -> list[IndexArray]:
    clusters = read_groups(adata, groupby)
    missing = cluster_names.difference(clusters.categories)
    if len(missing):
        raise InputError(f"Clusters of `table` not found in obs[{groupby!r}]: {format_examples(missing)}.")
    groups = [np.flatnonzero(clusters == name) for name in cluster_names]
    return [subsample(indices, MAX_CELLS_PER_CLUSTER, 0) for indices in groups]


def _get_cell_indices(adata: AnnData, cell_names: pd.Index) -> IndexArray:
    matching_indices = np.flatnonzero(adata.obs_names.isin(cell_names))
    matching_names = adata.obs_names[matching_indices]
    missing = cell_names.difference(matching_names)
    if len(missing):
        raise InputError(f"Cells of `table` not found in `adata.obs_names`: {format_examples(missing)}.")
    if matching_names.has_duplicates:
        duplicates = matching_names[matching_names.duplicated()]
        raise InputError(f"Cells of `table` are not unique in `adata.obs_names`: {format_examples(duplicates)}.")
    return matching_indices[matching_names.get_indexer(cell_names)]


def _format_row_labels(table: pd.DataFrame) -> list[str]:
    proposals = table.reindex(columns=["proposed_name"]).astype(object)["proposed_name"].fillna("")
    return [
        f"{rank}: {name}" + (f" ({proposal}?)" if proposal else "")
        for rank, (name, proposal) in enumerate(proposals.items(), start=1)
    ]


def _select_genes(table: pd.DataFrame, n_genes: int) -> list[str]:
    """Return the panel, and then the first genes of each row's comma-separated lists, without duplicates."""
    genes = [column.removeprefix(PANEL_PREFIX) for column in map(str, table) if column.startswith(PANEL_PREFIX)]
    gene_counts = {"symbols" if "symbols" in table else "genes": n_genes, "local_genes": 1, "absent_genes": 1}
    for _, row in table.iterrows():
        for column, gene_list in row.filter(gene_counts).dropna().items():
            genes += gene_list.split(GENE_SEPARATOR)[: gene_counts[column]]
    return [gene for gene in dict.fromkeys(genes) if gene]


def _read_group_expression(
    adata: AnnData, key: str, groups: list[IndexArray], genes: list[str], *, layer: str | None, gene_symbols: str | None
) -> list[pd.DataFrame]:
    """Return a cells x genes table of log expression per group, or no tables if there are no genes."""
    config = read_config(adata, key).data
    config = replace(config, layer=layer or config.layer, gene_symbols=gene_symbols or config.gene_symbols)
    if not genes or not has_expression(adata, config.layer):
        return []
    return read_gene_values(read_expression(adata, config), groups, genes)


def _create_panels(ax: AxesLike, row_labels: list[str], genes: list[str]) -> list[Axes]:
    if not genes:
        return style.create_panels(ax, [style.PANEL_SIZE])
    width = max(MIN_DOT_PLOT_WIDTH, style.COMPACT_ROW_HEIGHT * len(genes))
    extra_width = estimate_text_width(row_labels) + DOT_LEGEND_WIDTH
    height = max(style.PANEL_SIZE - TITLE_HEIGHT, style.COMPACT_ROW_HEIGHT * len(row_labels))
    extra_height = estimate_text_width(genes) + TITLE_HEIGHT
    if ax is not None:
        return style.validate_panels(ax, 2)
    if len(genes) > MAX_GENES_BESIDE_MAP:
        figure = style.create_figure(width + extra_width, STACKED_MAP_SIZE + height + extra_height + 2 * TITLE_HEIGHT)
        panels = list(figure.subplots(2, height_ratios=[STACKED_MAP_SIZE, height]))
    else:
        map_size = min(height, STACKED_MAP_SIZE)
        panels = style.create_panels(ax, [map_size, width], height + extra_height, extra_width + TITLE_HEIGHT)
    panels[0].set(box_aspect=1, anchor="N")
    return panels


def _draw_ranks(ax: Axes, coordinates: FloatMatrix) -> None:
    x, y = coordinates.T
    ax.scatter(x, y, s=6, color=FOREGROUND_COLOR, linewidths=0)
    ranks = range(1, len(coordinates) + 1)
    add_point_labels(ax, coordinates, ranks, size=style.SMALL_FONT_SIZE, bbox=RANK_BOX_STYLE)
