import numpy as np

import sctopoprop as stp


def test_barcode_longest_intervals_are_drawn_in_descending_order(lineage_adata):
    births, deaths = np.asarray(lineage_adata.uns["stp_persistence"]["h0"]).T
    lengths = np.sort(deaths - births)[::-1]
    ax, *_ = stp.pl.barcode(lineage_adata, n=5, show=False)
    actual = [bar.get_width() for bar in ax.patches]
    assert actual[0] > lengths[1]  # the infinite interval
    np.testing.assert_allclose(actual[1:], lengths[1:5])


def test_barcode_without_persistence_raises(adata, expect_input_error):
    with expect_input_error("tl.persistence"):
        stp.pl.barcode(adata)


def test_barcode_labels_basins_and_greys_out_noise(adata):
    stp.tl.persistence(adata, prominence=0)
    result = adata.uns["stp_persistence"]
    components_ax, basins_ax = stp.pl.barcode(adata, show=False)
    is_gray = [np.ptp(bar.get_facecolor()[:3]) == 0 for bar in components_ax.patches]
    assert is_gray == list(result["h0"][::-1, 1][:30] <= result["thresholds"]["h0"])
    assert any("; γδ T; <i>g2" in label.get_text() for label in basins_ax.get_yticklabels())
