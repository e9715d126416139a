"""The dot plot of each cell type's marker genes."""

from anndata import AnnData

from sctopoprop._anndata.keys import DEFAULT_KEY
from sctopoprop._anndata.results_reader import StoredAnnotation
from sctopoprop._docs import document_parameters
from sctopoprop._session.stored_expression import summarize_type_markers
from sctopoprop._utils.validation import check_integer
from sctopoprop.pl import _style as style
from sctopoprop.pl._dot_plot import DOT_LEGEND_WIDTH, MIN_DOT_PLOT_WIDTH, draw_dot_plot
from sctopoprop.pl._style import AxesLike, PlotResult
from sctopoprop.pl._text import estimate_text_width

MAX_GENES = 130
MIN_PLOT_HEIGHT = 2  # inches
TITLE_HEIGHT = 0.5  # inches


@document_parameters
def markers(
    adata: AnnData, *, n_genes: int = 3, key: str = DEFAULT_KEY, ax: AxesLike = None, show: bool | None = None
) -> PlotResult:
    """Plot the expression of the top marker genes of each annotated cell type, as a dot plot.

    The values come from up to 200 cells per type. Of more than 130 types, the largest are shown.

    Parameters
    ----------
    n_genes
        The number of genes per type. It is lowered so that there are at most 130 in all.

    Returns
    -------
    `None` if the figure is shown, otherwise the Axes.

    Examples
    --------
    >>> import sctopoprop as stp
    >>> adata = stp.datasets.pbmc68k()
    >>> stp.tl.propagate(adata, adata.obs["bulk_labels"][:200])
    >>> ax = stp.pl.markers(adata, show=False)
    """
    check_integer("n_genes", n_genes)
    stored = StoredAnnotation(adata, key)
    means, fractions = summarize_type_markers(stored, n_genes, MAX_GENES)
    width = max(MIN_DOT_PLOT_WIDTH, style.COMPACT_ROW_HEIGHT * means.shape[1])
    height = max(MIN_PLOT_HEIGHT, style.COMPACT_ROW_HEIGHT * len(means)) + estimate_text_width(means.columns)
    panels = style.create_panels(
        ax, [width], height + TITLE_HEIGHT, estimate_text_width(means.index) + DOT_LEGEND_WIDTH
    )
    draw_dot_plot(panels[0], means.to_numpy(), fractions.to_numpy(), list(means.index), means.columns)
    n_types = len(stored.labels.remove_unused_categories().categories)
    panels[0].set_title(
        "Marker genes" + (f" (largest {len(means)} of {n_types:,} types)" if len(means) < n_types else "")
    )
    return style.finalize_plot(panels, ax, show)
