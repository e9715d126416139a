import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sctopoprop as stp


def test_composition_with_covariates_returns_counts_and_fractions(make_annotated_adata):
    probabilities = [[1, 0], [1, 0], [0, 1], [0, 1], [1, 0], [1, 0]]
    samples = ["s1", "s1", "s1", "s2", "s2", None]
    adata = make_annotated_adata(probabilities, ["unknown", "B"], unknown=[4], sample=samples, group=list("xxxyyz"))
    wide = stp.get.composition(adata, "sample", wide=True, covariates="group")
    assert list(wide.columns) == ["group", "unknown", "B", "(unknown)"]
    assert wide.to_numpy().tolist() == [["x", 2, 1, 0], ["y", 0, 1, 1]]
    long = stp.get.composition(adata, "sample", covariates=["group"])
    assert list(long["group"]) == list("xxxyyy")
    np.testing.assert_allclose(long["share"], [2 / 3, 1 / 3, 0, 0, 0.5, 0.5])
    assert long["share"].between(long["low"], long["high"]).all()
    with pytest.raises(stp.InputError, match="varies within the sample 's1'"):
        stp.get.composition(adata, "sample", covariates="stp")


def test_composition_excludes_low_quality_cells_and_counts_doublets(make_annotated_adata):
    adata = make_annotated_adata([[1, 0], [0, 1], [0, 1], [1, 0], [1, 0]], ["A", "B"], unknown=[3, 4], sample="s")
    adata.obs.loc[["c2", "c3"], "stp_status"] = ["doublet", "low quality"]
    assert stp.get.composition(adata, "sample", wide=True).loc["s"].to_dict() == {"A": 1, "B": 2, "unknown": 1}


def test_composition_given_labels_have_beta_interval(make_annotated_adata):
    given = dict(enumerate(["A"] * 300 + ["B"] * 700))
    table = stp.get.composition(make_annotated_adata([[0.5, 0.5]] * 1000, ["A", "B"], given, sample="s"), "sample")
    np.testing.assert_allclose(table.loc[0, ["low", "high"]].tolist(), stats.beta(300.5, 701).interval(0.9), atol=0.003)


def test_composition_lower_confidence_widens_interval(make_annotated_adata):
    def compute_interval_width(confidence):
        probabilities = [[confidence, 1 - confidence], [1 - confidence, confidence]] * 10_000
        table = stp.get.composition(make_annotated_adata(probabilities, ["A", "B"], sample="s"), "sample")
        return table.loc[0, "high"] - table.loc[0, "low"]

    assert compute_interval_width(1) < 0.02
    assert 0.1 < compute_interval_width(0.95) < compute_interval_width(0.7)


def test_composition_same_rng_gives_same_intervals(make_annotated_adata):
    adata = make_annotated_adata([[0.8, 0.2], [0.3, 0.7]] * 20, ["A", "B"], sample="s")
    expected = stp.get.composition(adata, "sample", rng=1)
    assert stp.get.composition(adata, "sample", rng=1).equals(expected)
    assert not stp.get.composition(adata, "sample", rng=2).equals(expected)


@pytest.mark.filterwarnings("ignore::sctopoprop.DataWarning")
def test_composition_real_donors_intervals_cover_true_fractions(shared_data_directory):
    adata = anndata.read_h5ad(shared_data_directory / "data" / "sadefeldman_melanoma.h5ad")
    shuffled = adata.obs["cell_type"].sample(frac=1, random_state=0)
    stp.tl.propagate(adata, shuffled.groupby(shuffled, observed=True).head(5))
    expected = pd.crosstab(adata.obs["donor"], adata.obs["cell_type"], normalize="index").stack()
    table = stp.get.composition(adata, "donor").set_index(["sample", "type"]).loc[list(expected.index)]
    assert np.mean((table["low"] <= expected.to_numpy()) & (expected.to_numpy() <= table["high"])) > 0.85
    assert (table["high"] - table["low"]).mean() < 0.2
