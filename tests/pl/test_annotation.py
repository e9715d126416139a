import numpy as np
from matplotlib.colors import to_hex

import sctopoprop as stp


def get_first_type_colors(ax):
    """The cells of the first type lie around x = 0."""
    cells = ax.collections[0]
    is_first_type = np.round(cells.get_offsets()[:, 0]) == 0
    return {to_hex(color) for color in cells.get_facecolors()[is_first_type]}


def test_annotation_user_umap_colors_and_names_are_used(adata):
    ax, _ = stp.pl.annotation(adata, show=False)
    _, outlined_cells = ax.collections
    expected_coordinates = adata.obsm["X_umap"][adata.obs["labels"].notna()]
    np.testing.assert_allclose(outlined_cells.get_offsets(), expected_coordinates, atol=1e-6)
    assert get_first_type_colors(ax) == {"#ff0000"}
    legend_names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend_names[:3] == [r"\$x\$", "_x", "γδ T"]


def test_annotation_r_colors_of_label_column_are_used(counts_adata):
    adata = counts_adata.copy()
    adata.uns["labels_colors"] = ["firebrick3", "grey50", "gold2", "wheat4", "plum3"]
    stp.tl.propagate(adata, "labels")
    ax = stp.pl.annotation(adata, confidence=False, show=False)
    assert get_first_type_colors(ax) == {"#cd2626"}


def test_annotation_missing_key_raises(adata, expect_input_error):
    with expect_input_error("missing_key"):
        stp.pl.annotation(adata, key="missing_key")


def test_novelty_unknown_population_is_named_at_its_center(adata):
    (text,) = stp.pl.novelty(adata, show=False).texts
    assert text.get_text() == "unknown 1"
    np.testing.assert_allclose(text.xy, [4, 0], atol=0.1)
