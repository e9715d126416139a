"""Texts neither overlap nor leave the figure, and the figure size is bounded."""

from functools import cache
from io import BytesIO
from itertools import product
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from matplotlib.text import Text
from scipy.spatial.distance import pdist

import sctopoprop as stp
from sctopoprop.benchmark._figures import _plot_forecasts

pytestmark = pytest.mark.filterwarnings("error:constrained_layout")

NAME_TEMPLATES = [
    "T{}",
    "$x_{}$",
    "_HSC/MPP pre-B {}",
    "CD4-positive, CD25-positive, CCR4-positive, alpha-beta regulatory memory T cell {}",
    "Intermediate lymphatic endothelial cell {}",
]
CELLS_PER_TYPE = 8
LABELS_PER_TYPE = 3
MAX_FIGURE_SIZE = 24  # inches
TOLERANCE = 0.5  # pixels


def draw_texts(figure):
    """Draw `figure`, and return the string and the pixel bounds of each text that is rendered."""
    drawn_texts = {}
    draw_text = Text.draw

    def record_text(text, renderer):
        draw_text(text, renderer)
        if text.get_visible() and text.get_text():
            drawn_texts[text] = (text.get_text(), Text.get_window_extent(text, renderer).extents)

    with patch.object(Text, "draw", record_text):
        figure.canvas.draw()
    return list(drawn_texts.values())


def assert_texts_are_legible(figure):
    """Assert that no two texts overlap and that none is outside `figure`. Return their strings."""
    strings, bounds = map(np.array, zip(*draw_texts(figure), strict=True))
    lower = bounds[:, :2] + TOLERANCE
    upper = bounds[:, 2:] - TOLERANCE
    assert strings[((lower < 0) | (upper > figure.bbox.size)).any(axis=1)].tolist() == []
    is_overlapping = ((lower[:, None] < upper) & (upper[:, None] > lower)).all(axis=2)
    assert strings[np.argwhere(np.triu(is_overlapping, 1))].tolist() == []
    return strings.tolist()


@cache
def make_annotated_adata(n_types):
    """Pairs of similar cell types, with a marker gene each, on a crowded embedding."""
    rng = np.random.default_rng(0)
    codes = np.arange(CELLS_PER_TYPE * n_types) % n_types
    names = [NAME_TEMPLATES[code % len(NAME_TEMPLATES)].format(code) for code in range(n_types)]
    obs = pd.DataFrame({"truth": pd.Categorical.from_codes(codes, names), "time": rng.random(len(codes))})
    counts = rng.poisson(0.3 + 8 * (codes[:, None] == np.arange(n_types))).astype(np.float32)
    adata = AnnData(counts, obs.rename(index="cell_{}".format))
    adata.obsm["X_pca"] = 3 * rng.normal(size=(n_types, 10))[codes // 2] + rng.normal(size=(len(codes), 10))
    adata.obs["sample"] = rng.integers(6, size=adata.n_obs)
    adata.obs["condition"] = [NAME_TEMPLATES[sample % 3].format(0) for sample in adata.obs["sample"]]
    adata.obsm["X_umap"] = adata.obsm["X_pca"][:, :2] ** 3
    stp.tl.propagate(adata, adata.obs["truth"][: LABELS_PER_TYPE * n_types], use_rep="X_pca", method="pagerank")
    stp.tl.transitions(adata, "time", use_rep="X_pca")
    stp.tl.spectral_modes(adata, n_modes=8, use_rep="X_pca")
    return adata


def make_recall_table(adata, methods=("auto", "knn")):
    rows = product(methods, ["precision", "recall"], adata.obs["truth"].cat.categories)
    table = pd.DataFrame(rows, columns=["method", "metric", "type"])
    means = table.groupby("type", sort=False).ngroup() / table["type"].nunique()
    return table.assign(split="random", transductive=False, mean=means, low=means - 0.1, high=means + 0.1)


def draw_plot(plot_name, n_types, **options):
    """Return the figure of a plot of generated data."""
    adata = make_annotated_adata(n_types)
    match plot_name:
        case "confusion" | "reliability":
            arguments = [adata, "truth"]
        case "composition":
            arguments = [adata, "sample"]
        case "composition_changes":
            arguments = [adata, "sample", "condition"]
        case "evaluation":
            arguments = [make_recall_table(adata)]
        case "explanation":
            arguments = [adata, stp.tl.explain(adata, adata.n_obs - 1)]
        case "barcode":
            stp.tl.persistence(adata := adata.copy(), n_simulations=1)
            arguments = [adata]
        case "fate_probabilities":
            states = adata.obs["truth"].cat.categories
            stp.tl.compute_fate_probabilities(adata := adata.copy(), terminal_states=states, time_key="time")
            arguments = [adata]
        case "novelty":
            adata = adata.copy()
            population_codes = adata.obs["truth"].cat.codes % 12
            adata.obs["stp_unknown"] = pd.Categorical.from_codes(population_codes, [f"unknown {i}" for i in range(12)])
            arguments = [adata]
        case "suggestions":
            arguments = [adata, pd.DataFrame({"genes": adata.var_names}, index=adata.obs_names[:n_types])]
        case _:
            arguments = [adata]
    return np.ravel(getattr(stp.pl, plot_name)(*arguments, show=False, **options))[0].figure


@pytest.mark.parametrize("n_types", [8, 128])
@pytest.mark.parametrize(
    "plot_name",
    [
        *("annotation", "confusion", "evaluation", "explanation", "flow"),
        *("modes", "novelty", "reliability", "sets", "suggestions"),
        *("barcode", "composition", "composition_changes", "fate_probabilities", "markers"),
    ],
)
def test_plot_texts_are_legible_and_none_is_omitted(plot_name, n_types):
    strings = assert_texts_are_legible(draw_plot(plot_name, n_types))
    assert not [string for string in strings if string.endswith(("named", "omitted"))]


@pytest.mark.parametrize(
    ("plot_name", "options", "expected_note"),
    [
        ("annotation", {}, "150 rarer types unlisted"),
        ("composition", {}, "other types (276)"),
        ("composition_changes", {}, "top 30 of"),
        ("markers", {}, "largest 130 of 300 types"),
        ("confusion", {}, "150 most confused of 300 types"),
        ("evaluation", {}, "of 300 rows"),
        ("modes", {"n": 7}, "Mode 8"),
        ("sets", {}, "150 most confused of 300 types"),
        ("suggestions", {"n": 300}, "first 150 of 300"),
    ],
)
def test_plot_many_types_has_bounded_size_and_states_omission(plot_name, options, expected_note):
    figure = draw_plot(plot_name, 300, **options)
    assert figure.get_size_inches().max() <= MAX_FIGURE_SIZE
    assert any(expected_note in string for string in assert_texts_are_legible(figure))


def test_confusion_many_types_keeps_all_cells_of_each_row():
    (ax,) = draw_plot("confusion", 300).axes
    np.testing.assert_allclose(ax.images[0].get_array().sum(axis=1), 100)


def test_confusion_small_axes_thins_names_and_states_it():
    figure, ax = plt.subplots(figsize=(9, 9), layout="constrained")
    strings = assert_texts_are_legible(draw_plot("confusion", 128, ax=ax))
    assert sum(string.endswith(" named") for string in strings) == 2
    assert figure.axes == [ax]


def test_annotation_many_types_are_numbered_on_map_and_in_legend():
    figure = draw_plot("annotation", 128, confidence=False)
    strings = assert_texts_are_legible(figure)
    assert {"1: T0", *map(str, range(1, 129))} <= set(strings)


def test_evaluation_many_methods_keeps_lowest_rows_without_overlapping_markers():
    ax, _ = stp.pl.evaluation(make_recall_table(make_annotated_adata(128), methods="abcdefgh"), show=False)
    ax.figure.draw_without_rendering()
    markers = ax.collections[-1]
    diameter = np.sqrt(markers.get_sizes()[0]) * ax.figure.dpi / 72
    assert pdist(ax.transData.transform(markers.get_offsets())).min() > diameter
    assert markers.get_offsets()[:, 0].max() < 0.5


@pytest.mark.parametrize("file_format", ["pdf", "svg"])
def test_annotation_vector_file_is_small(file_format):
    buffer = BytesIO()
    draw_plot("annotation", 8).savefig(buffer, format=file_format, bbox_inches="tight")
    assert len(buffer.getvalue()) < 200_000


def test_suggestions_tiny_axes_states_omitted_numbers():
    _, ax = plt.subplots(figsize=(1, 1))
    strings = [string for string, _ in draw_texts(draw_plot("suggestions", 128, ax=ax))]
    (note,) = (string for string in strings if string.endswith("labels omitted"))
    assert int(note.split()[0]) + sum(map(str.isdigit, strings)) == 40


def test_plot_forecasts_wide_margins_stay_within_percentage_range():
    scores = {"accuracy": 0.98, "accuracy_margin": 0.1, "rare_recall": 0.02, "rare_recall_margin": 0.1}
    for ax in _plot_forecasts(pd.DataFrame([{"method": "knn", "split": "time", **scores}])).axes:
        lower, upper = ax.get_ylim()
        ((start, end),) = ax.collections[0].get_segments()
        assert 0 <= lower <= start[1] < end[1] <= upper <= 100
