import pytest

import sctopoprop as stp


def test_explanation_reordered_cells_raises(adata, expect_input_error):
    explanation = stp.tl.explain(adata, 100)
    with expect_input_error("order"):
        stp.pl.explanation(adata[::-1], explanation)


def test_explanation_wrong_type_raises(adata, expect_input_error):
    with expect_input_error("`explanation`.*str"):
        stp.pl.explanation(adata, "c100")


@pytest.mark.parametrize("n_cells", [1, 200])
def test_explanation_after_predict_draws_supporting_cells(counts_adata, model, n_cells):
    query = counts_adata[:n_cells].copy()
    del query.obsm["X_umap"]
    stp.tl.predict(query, model)
    explanation = stp.tl.explain(query, 0)
    _, bars_ax = stp.pl.explanation(query, explanation, show=False)
    assert bars_ax.get_title() == "Supporting query cells"
    assert [bar.get_width() for bar in bars_ax.patches] == pytest.approx(list(explanation.labels["share"]))
