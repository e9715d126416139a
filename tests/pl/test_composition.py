import numpy as np

import sctopoprop as stp


def test_composition_sort_by_orders_and_labels_samples(adata):
    adata.obs["group"] = adata.obs["donor"].map({"$d$": "sick", "e": "healthy"})
    bars_ax, intervals_ax = stp.pl.composition(adata, "donor", types="_x", sort_by="group", show=False)
    assert [label.get_text() for label in bars_ax.get_yticklabels()] == ["e (healthy)", r"\$d\$ (sick)"]
    expected = (adata.obs["stp"] == "_x").groupby(adata.obs["group"]).mean()
    _, points = intervals_ax.collections
    np.testing.assert_allclose(points.get_offsets()[:, 0], 100 * expected)


def test_composition_missing_type_raises(adata, expect_input_error):
    with expect_input_error("NK"):
        stp.pl.composition(adata, "donor", types="NK")


def test_composition_changes_draws_each_sample_and_each_effect(adata):
    adata.obs["condition"] = np.where(np.arange(adata.n_obs) < 200, "$a$", "_b")
    arguments = (adata, "donor", "condition")
    samples_ax, effects_ax = stp.pl.composition_changes(*arguments, pair_key="donor", show=False)
    pair_lines, points = samples_ax.collections
    labels = adata.obs["stp"].cat.add_categories("unknown").fillna("unknown").cat.remove_unused_categories()
    expected = 100 * labels.groupby([adata.obs["donor"], adata.obs["condition"]]).value_counts(normalize=True)
    np.testing.assert_allclose(np.sort(points.get_offsets()[:, 0]), np.sort(expected))
    assert len(pair_lines.get_segments()) == len(expected) / 2
    table = stp.tl.compare_composition(*arguments, pair_key="donor")
    np.testing.assert_allclose(effects_ax.collections[1].get_offsets()[:, 0], table["log2_fold_change"])
