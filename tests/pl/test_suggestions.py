import pandas as pd
import pytest

import sctopoprop as stp


@pytest.mark.parametrize("groupby", [None, "truth"])
def test_suggestions_without_annotation_shows_marker_genes(counts_adata, groupby):
    adata = counts_adata.copy()
    table = stp.tl.suggest(adata, 5, groupby=groupby)
    cell_types = table.index if groupby else adata.obs["truth"][table.index]
    expected_codes = adata.obs["truth"].cat.categories.get_indexer(cell_types)

    _, dot_plot_ax = stp.pl.suggestions(adata, table, show=False)
    genes = [label.get_text() for label in dot_plot_ax.get_xticklabels()]
    means = dot_plot_ax.collections[0].get_array().reshape(len(table), len(genes))
    top_genes = [genes[column] for column in means.argmax(axis=1)]
    assert [gene.partition(".")[0] for gene in top_genes] == [f"<i>g{code}" for code in expected_codes]


def test_suggestions_missing_cell_raises(adata, expect_input_error):
    with expect_input_error("missing_cell"):
        stp.pl.suggestions(adata, pd.DataFrame({"genes": ""}, index=["missing_cell"]))
