import numpy as np
import pandas as pd

import sctopoprop as stp


def test_sets_histogram_is_distribution_of_predicted_set_sizes(lineage_adata):
    is_predicted = lineage_adata.obs["stp_status"].isin(["confident", "ambiguous"]).to_numpy()
    set_sizes = np.asarray(lineage_adata.obsm["stp_sets"])[is_predicted].sum(axis=1)
    expected = 100 * pd.Series(set_sizes).value_counts(normalize=True).sort_index()
    ax, _ = stp.pl.sets(lineage_adata, show=False)
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], expected)


def test_sets_heatmap_is_unchanged_by_edited_labels(lineage_adata):
    adata = lineage_adata.copy()
    _, expected = stp.pl.sets(adata, show=False)
    predicted_indices = np.flatnonzero(adata.obs["stp_status"].isin(["confident", "ambiguous"]))
    labels = adata.obs["stp"].cat.add_categories("new type")
    labels.iloc[predicted_indices[:2]] = [None, "new type"]
    adata.obs["stp"] = labels

    _, actual = stp.pl.sets(adata, show=False)

    np.testing.assert_array_equal(actual.images[0].get_array().data, expected.images[0].get_array().data)
