import matplotlib.pyplot as plt
import numpy as np
import pytest
from anndata import AnnData

import sctopoprop as stp

PLOT_NAMES = sorted(set(stp.pl.__all__) - {"report"})


def build_arguments(plot_name, adata, evaluation_table):
    match plot_name:
        case "composition":
            return [adata, "donor"]
        case "composition_changes":
            adata.obs["is_treated"] = adata.obs["donor"].cat.codes > 3
            return [adata, "donor", "is_treated"]
        case "fate_probabilities":
            stp.tl.compute_fate_probabilities(adata, time_key="time")
            return [adata]
        case "markers":
            return [AnnData(adata.obsm["X_pca"], adata.obs, uns=adata.uns, obsm=dict(adata.obsm))]
        case "confusion" | "reliability":
            return [adata, "cell_type"]
        case "evaluation":
            return [evaluation_table]
        case "explanation":
            return [adata, stp.tl.explain(adata, 200)]
        case "suggestions":
            return [adata, stp.tl.suggest(adata, 5)]
        case _:
            return [adata]


@pytest.mark.filterwarnings("error:constrained_layout")
@pytest.mark.parametrize("plot_name", PLOT_NAMES)
def test_plot_with_and_without_ax_draws_and_keeps_rcparams(lineage_adata, evaluation_table, plot_name):
    plot = getattr(stp.pl, plot_name)
    arguments = build_arguments(plot_name, lineage_adata.copy(), evaluation_table)
    expected_rcparams = dict(plt.rcParams)

    panels = np.ravel(plot(*arguments, show=False))
    panels[0].figure.canvas.draw()
    assert all(panel.has_data() for panel in panels)

    figure, (target_ax, other_ax) = plt.subplots(1, 2)
    assert plot(*arguments, ax=target_ax) is target_ax
    assert target_ax.has_data()
    assert figure.axes == [target_ax, other_ax]
    assert len(plt.get_fignums()) == 2
    assert dict(plt.rcParams) == expected_rcparams


def test_finalize_plot_without_ax_shows_figure(adata, monkeypatch):
    show_calls = []
    monkeypatch.setattr(plt, "show", lambda: show_calls.append(True))
    assert stp.pl.annotation(adata) is None
    assert show_calls == [True]


def test_create_panels_invalid_ax_raises(adata, expect_input_error):
    with expect_input_error("`ax`"):
        stp.pl.annotation(adata, ax="left")
