"""The `parents` and `within` options."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import sctopoprop as stp

PARENTS = {"A": "T", "B": "T"}


@pytest.fixture
def coarse_adata(make_counts_adata):
    adata = make_counts_adata()
    adata.obs["coarse"] = np.repeat(["T", "C"], [220, 80])
    return adata


@pytest.fixture
def subtype_labels(coarse_adata, select_labels):
    return select_labels(coarse_adata)[:10]


def test_propagate_coarse_labels_are_resolved_to_subtypes(make_blobs_adata, select_labels, compute_accuracy):
    adata = make_blobs_adata()
    coarse_labels = {f"cell{index}": "T" for index in (*range(140, 145), *range(160, 165))}
    stp.tl.propagate(adata, {**select_labels(adata), **coarse_labels}, parents=PARENTS)
    assert compute_accuracy(adata) == 1
    assert list(stp.get.labels(adata, level=0)) == ["T"] * 250 + ["C"] * 50


def test_propagate_ambiguous_subtypes_give_parent_as_sure_label(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    adata.obsm["X_pca"][:250, :2] = np.random.default_rng(0).normal(6, 1, (250, 2))
    stp.tl.propagate(adata, select_labels(adata, 10), parents=PARENTS)
    ambiguous = adata.obs.query("stp_set == 'A | B' and stp_status == 'ambiguous'")
    assert set(ambiguous["stp_sure"]) == {"T"}


def test_propagate_within_splits_one_type_and_keeps_others(coarse_adata, subtype_labels, compute_accuracy):
    stp.tl.propagate(coarse_adata, subtype_labels, within="coarse")
    assert compute_accuracy(coarse_adata) == 1
    is_given = coarse_adata.obs_names.isin(subtype_labels.index) | (coarse_adata.obs["coarse"] == "C")
    assert list(coarse_adata.obs["stp_status"] == "given") == list(is_given)


def test_suggest_within_selects_only_cells_of_split_type(coarse_adata, subtype_labels):
    table = stp.tl.suggest(coarse_adata, 9, labels=subtype_labels, within="coarse")
    assert set(coarse_adata.obs["coarse"][table.index]) == {"T"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"T", "C"}),
        ({"labels": "coarse"}, {"T", "C"}),
        ({"parents": PARENTS}, {"T"}),
        ({"split_types": "t"}, {"T"}),
        ({"split_types": ["C"], "labels": {"cell0": "A", "cell150": "B"}}, {"C"}),
        ({"split_types": ["C", "T"], "labels": {"cell0": "A", "cell150": "B"}}, {"T", "C"}),
    ],
)
def test_suggest_within_selects_from_stated_or_implied_types(coarse_adata, options, expected):
    table = stp.tl.suggest(coarse_adata, 9, within="coarse", **options)
    assert len(table) == 9
    assert set(table["coarse_type"]) == expected
    assert list(table["coarse_type"]) == list(coarse_adata.obs["coarse"][table.index])


def test_suggest_within_regions_cover_all_types_of_several_cells(coarse_adata):
    coarse_adata.obs.loc["cell0", "coarse"] = "single cell"
    table = stp.tl.suggest(coarse_adata, 8, within="coarse")
    assert table.groupby("coarse_type")["stands_for"].sum().to_dict() == {"T": 219, "C": 80}


def test_suggest_within_type_with_uniform_labels_gets_few_suggestions(make_blobs_adata):
    adata = make_blobs_adata((100, 100, 200))
    adata.obsm["X_pca"][:200, :2] = np.random.default_rng(0).normal(6, 1, (200, 2))
    adata.obs["coarse"] = np.repeat(["T", "other"], 200)
    table = stp.tl.suggest(adata, 20, labels=adata.obs["truth"][::5], within="coarse")
    assert (table["coarse_type"] == "T").sum() >= 15


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"split_types": ["T"]}, "requires `within`"),
        ({"split_types": ["T", "NK"], "within": "coarse"}, "got 'NK'. These types are 'C', 'T'"),
        ({"split_types": [], "within": "coarse"}, "got none"),
    ],
)
def test_suggest_invalid_split_types_raise(coarse_adata, options, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.suggest(coarse_adata, 5, **options)


def test_fit_within_predicts_subtypes_and_others(coarse_adata, subtype_labels, make_counts_adata, compute_accuracy):
    query = make_counts_adata(seed=1)
    stp.tl.predict(query, stp.tl.fit(coarse_adata, subtype_labels, within="coarse"))
    assert compute_accuracy(query) > 0.98


@pytest.fixture
def annotated_adata(make_blobs_adata, select_labels):
    """The coarse types are T (A and B), C and D, which overlap. E is distant and has no label."""
    adata = make_blobs_adata((200, 200, 150, 150, 80), separation=3)
    adata.obsm["X_pca"][700:, 10] += 20
    labels = select_labels(adata, 10).astype(str)
    adata.obs["coarse_given"] = labels[labels != "E"].replace({"A": "T", "B": "T"})
    stp.tl.propagate(adata, "coarse_given", mask_obs=np.arange(adata.n_obs) != 450)
    is_fine = adata.obs["truth"].isin(["A", "B"]) & (adata.obs["stp"] == "T") & adata.obs["coarse_given"].isna()
    adata.obs["fine_given"] = select_labels(adata[is_fine], 10).astype(str)
    assert {"given", "confident", "ambiguous", "unknown", "no data"} <= set(adata.obs["stp_status"])
    return adata


def split_type(adata, **options):
    stp.tl.propagate(adata, "fine_given", **{"within": "stp", "key_added": "fine", **options})
    return stp.get.probabilities(adata, key="fine")


def test_propagate_within_result_other_cells_keep_their_result(annotated_adata):
    split_type(annotated_adata)
    obs = annotated_adata.obs.query("stp != 'T'")
    for suffix in ("", "_status", "_unknown"):
        assert list(obs[f"fine{suffix}"].astype(object)) == list(obs[f"stp{suffix}"].astype(object))
    np.testing.assert_array_equal(obs["fine_novelty"], obs["stp_novelty"])
    predicted = obs.query("stp_status in ('confident', 'ambiguous')")
    np.testing.assert_allclose(predicted["fine_prob"], predicted["stp_prob"], atol=1e-6)
    expected_sets = [set(names.replace("T", "A | B").split(" | ")) for names in predicted["stp_set"]]
    assert [set(names.split(" | ")) for names in predicted["fine_set"]] == expected_sets
    assert list(annotated_adata.uns["fine"]["unknown"]["n_cells"]) == list(
        annotated_adata.uns["stp"]["unknown"]["n_cells"]
    )


def test_propagate_within_result_split_cells_multiply_probabilities(annotated_adata):
    obs = annotated_adata.obs
    obs["plain"] = obs["stp"].copy()
    conditional = split_type(annotated_adata, within="plain")
    actual = split_type(annotated_adata)
    coarse = stp.get.probabilities(annotated_adata)
    expected = pd.concat([conditional[["A", "B"]].mul(coarse["T"], axis=0), coarse[["C", "D"]]], axis=1)
    is_split = (obs["stp"] == "T") & (obs["stp_status"] != "given")
    is_consistent = expected.idxmax(axis=1).isin(["A", "B"])
    pd.testing.assert_frame_equal(
        actual[is_split & is_consistent], expected[is_split & is_consistent], atol=1e-6, check_names=False
    )
    pd.testing.assert_frame_equal(
        actual[obs["coarse_given"] == "T"], conditional[obs["coarse_given"] == "T"], atol=1e-6
    )
    assert (is_split & ~is_consistent).any()
    assert set(annotated_adata.obs["fine_best"][is_split]) == {"A", "B"}
    np.testing.assert_allclose(actual.sum(axis=1), 1, atol=1e-5)


def test_propagate_within_result_error_combines_both_levels(annotated_adata):
    annotated_adata.obs["plain"] = annotated_adata.obs["stp"].copy()
    stp.tl.propagate(annotated_adata, "fine_given", within="plain", key_added="conditional")
    split_type(annotated_adata)
    obs = annotated_adata.obs.query("stp_status in ('confident', 'ambiguous')")
    expected = 1 - (1 - obs["stp_error"]) * (1 - obs["conditional_error"])
    np.testing.assert_allclose(obs["fine_error"], expected, atol=1e-6)


def test_propagate_within_result_status_reflects_both_levels(annotated_adata):
    split_type(annotated_adata)
    obs = annotated_adata.obs
    is_given = obs["fine_given"].notna() | obs["coarse_given"].isin(["C", "D"])
    assert list(obs["fine_status"] == "given") == list(is_given)
    split = obs[(obs["stp"] == "T") & ~is_given]
    assert "confident" in set(split.query("stp_status == 'confident'")["fine_status"])
    assert set(split.query("stp_status == 'ambiguous'")["fine_status"]) == {"ambiguous"}
    predicted = split.query("stp_status != 'given'")
    for name in ("C", "D"):
        assert list(predicted["fine_set"].str.contains(name)) == list(predicted["stp_set"].str.contains(name))


def test_propagate_within_best_column_does_not_mark_predictions_as_given(annotated_adata):
    split_type(annotated_adata, within="stp_best")
    obs = annotated_adata.obs
    assert obs.query("fine_status == 'given'")[["coarse_given", "fine_given"]].notna().any(axis=1).all()


def test_propagate_within_edited_result_keeps_edits_as_given(annotated_adata):
    obs = annotated_adata.obs
    obs["stp"] = obs["stp"].cat.rename_categories({"C": "renamed"}).cat.add_categories("E")
    is_edited = obs["stp_status"] == "unknown"
    obs.loc[is_edited, "stp"] = "E"
    split_type(annotated_adata)
    obs = annotated_adata.obs
    assert set(annotated_adata.uns["fine"]["classes"]) == {"A", "B", "D", "E", "renamed"}
    assert set(zip(obs["fine"][is_edited], obs["fine_status"][is_edited], strict=True)) == {("E", "given")}
    renamed = obs.query("stp == 'renamed'")
    assert list(renamed["fine_status"]) == list(renamed["stp_status"])


def test_propagate_within_masked_cells_keep_coarse_type(annotated_adata):
    obs = annotated_adata.obs
    is_masked = (np.arange(len(obs)) % 5 == 0) & obs["fine_given"].isna() & (obs["stp"] == "T")
    split_type(annotated_adata, mask_obs=~is_masked.to_numpy())
    masked = annotated_adata.obs[is_masked]
    assert set(masked["fine"]) == {"T"}
    assert list(masked["fine_status"]) == list(masked["stp_status"])


def test_propagate_within_result_is_explained_and_replaced_as_unedited(annotated_adata):
    split_type(annotated_adata)
    cell = annotated_adata.obs.query("stp == 'T' and fine_status == 'confident'").iloc[0]
    assert stp.tl.explain(annotated_adata, cell.name, key="fine").label == cell["fine"]
    split_type(annotated_adata)
    assert "fine_edited" not in annotated_adata.obs


def test_propagate_within_concatenated_results_uses_labels_only(annotated_adata, caplog):
    combined = ad.concat([annotated_adata[:400], annotated_adata[400:]], uns_merge="first")
    combined.obsm["stp_probs"][400:] = np.roll(combined.obsm["stp_probs"][400:], 1, axis=1)
    split_type(combined)
    assert "with no uncertainty" in caplog.text
    assert set(combined.obs.query("stp == 'C'")["fine_status"]) == {"given"}
