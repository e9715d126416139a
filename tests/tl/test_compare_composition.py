import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import special, stats

import sctopoprop as stp

COLUMNS = ["type", "condition", "log2_fold_change", "ci_lower", "ci_upper", "p_value", "p_adjusted"]


def make_study(counts, conditions, donors=None):
    """Return data with the given samples x types counts, the labels in obs["type"], and an embedding of blobs."""
    counts = np.asarray(counts)
    sample_indices, type_indices = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    columns = {
        "type": pd.Categorical.from_codes(type_indices, [f"T{index}" for index in range(counts.shape[1])]),
        "sample": [f"s{index}" for index in sample_indices],
        "condition": np.asarray(conditions)[sample_indices],
        "donor": np.asarray(range(len(counts)) if donors is None else donors)[sample_indices],
    }
    embedding = np.random.default_rng(0).normal(size=(len(type_indices), counts.shape[1]))
    embedding[np.arange(len(embedding)), type_indices] += 2.5
    return AnnData(obs=pd.DataFrame(columns).rename(index=str), obsm={"X_pca": embedding})


def draw_counts(rng, sizes, fractions, log_std=0.3):
    weights = fractions * np.exp(log_std * rng.normal(size=(len(sizes), np.shape(fractions)[-1])))
    return rng.multinomial(sizes, weights / weights.sum(axis=1, keepdims=True))


def compare_types(adata, **options):
    return stp.tl.compare_composition(adata, "sample", "condition", key="type", **options)


@pytest.mark.parametrize(("pair_key", "t_test"), [(None, stats.ttest_ind), ("donor", stats.ttest_rel)])
def test_compare_composition_two_types_equals_t_test_of_logits(pair_key, t_test):
    counts = np.array([[10, 90], [30, 90], [12, 200], [25, 75], [70, 80], [31, 150]])
    table = compare_types(make_study(counts, list("aaabbb"), [0, 1, 2] * 2), pair_key=pair_key)
    logits = np.log((counts[:, 0] + 0.5) / (counts[:, 1] + 0.5))
    expected = t_test(logits[3:], logits[:3])
    assert list(table.columns) == COLUMNS
    np.testing.assert_allclose(table["p_value"], expected.pvalue)
    differences = np.array([logits[3:].mean() - logits[:3].mean(), *expected.confidence_interval()])
    ratios = special.expit(logits.mean() + differences / 2) / special.expit(logits.mean() - differences / 2)
    np.testing.assert_allclose(table.loc[0, COLUMNS[2:5]].astype(float), np.log2(ratios))


def test_compare_composition_equals_limma():
    counts = [
        [12, 20, 9, 31, 44, 28],
        [80, 95, 60, 70, 88, 75],
        [40, 22, 51, 39, 60, 30],
        [5, 30, 14, 2, 21, 9],
        [63, 70, 58, 66, 81, 59],
    ]
    expected = [0.0024153254, 0.3886216534, 0.9195484651, 0.3516372942, 0.6860634244]  # eBayes of limma 3.54.1
    actual = compare_types(make_study(np.transpose(counts), list("aaabbb")))["p_value"]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_compare_composition_recovers_fold_change_and_adjusts_within_condition(rng):
    fractions = np.array([[0.2, 0.1, 0.3, 0.4], [0.4, 0.1, 0.3, 0.2], [0.2, 0.1, 0.3, 0.4]]).repeat(8, axis=0)
    adata = make_study(draw_counts(rng, [2000] * 24, fractions, 0.05), np.repeat(["a", "b", "c"], 8))
    table = compare_types(adata)
    np.testing.assert_allclose(table["log2_fold_change"], [1, 0, 0, -1, 0, 0, 0, 0], atol=0.15)
    for _, rows in table.groupby("condition"):
        np.testing.assert_allclose(rows["p_adjusted"], stats.false_discovery_control(rows["p_value"]))
    reversed_table = compare_types(adata, baseline="B")
    assert list(reversed_table["condition"].unique()) == ["a", "c"]
    np.testing.assert_allclose(reversed_table["ci_upper"][:4], -table["ci_lower"][:4])


def test_compare_composition_without_effect_rejects_at_nominal_rate(rng):
    tables = [
        compare_types(make_study(draw_counts(rng, [300] * 6, np.geomspace(1, 0.1, 8)), list("aaabbb")))
        for _ in range(60)
    ]
    table = pd.concat(tables)
    assert 0.02 < (table["p_value"] < 0.05).mean() < 0.08
    assert ((table["p_value"] < 0.05) == (table["ci_lower"] * table["ci_upper"] > 0)).all()


def test_compare_composition_more_cells_per_sample_add_no_replicates():
    counts = np.array([[20, 80], [40, 60], [35, 65], [50, 50]])
    small, large = (compare_types(make_study(factor * counts, list("aabb")))["p_value"] for factor in (1, 50))
    np.testing.assert_allclose(large, small, rtol=0.01)


def test_compare_composition_rare_type_and_unequal_sample_sizes_gives_no_effect():
    counts = np.array([[100, 90, 0]] * 5 + [[1000, 900, 0]] * 4 + [[1000, 900, 1]]) + [[0, 0, 0], [9, 0, 0]] * 5
    table = compare_types(make_study(counts, list("aaaaabbbbb")))
    assert table["p_value"].isna().tolist() == [False, False, True]


def test_compare_composition_type_absent_from_one_condition_has_finite_effect():
    table = compare_types(make_study([[90, 80, 0], [70, 95, 0], [60, 70, 40], [80, 60, 50]], list("aabb")))
    assert 4 < table.loc[2, "ci_lower"] < table.loc[2, "ci_upper"] < np.inf


def test_compare_composition_predicted_labels_widen_intervals_around_same_estimate(rng):
    fractions = np.array([[0.1, 0.5, 0.4], [0.4, 0.2, 0.4]]).repeat(4, axis=0)
    adata = make_study(draw_counts(rng, [200] * 8, fractions, 0.05), list("aaaabbbb"))
    stp.tl.propagate(adata, adata.obs["type"].groupby(adata.obs["type"]).head(5), find_unknown=False)
    adata.obs["type"] = adata.obs["stp"]
    uncertain = stp.tl.compare_composition(adata, "sample", "condition")
    exact = compare_types(adata)
    np.testing.assert_allclose(uncertain["log2_fold_change"], exact["log2_fold_change"])
    assert (uncertain["ci_upper"] > exact["ci_upper"]).all()
    assert uncertain.loc[0, "p_value"] > 2 * exact.loc[0, "p_value"]


def test_compare_composition_donor_as_sample_equals_named_samples_and_skips_missing_conditions(rng):
    counts = draw_counts(rng, [200] * 7, np.ones(3))
    adata = make_study(counts, [*"aaabbb", None], [0, 1, 2, 0, 1, 2, 0])
    actual = stp.tl.compare_composition(adata, "donor", "condition", pair_key="donor", key="type")
    expected = compare_types(make_study(counts[:6], list("aaabbb"), [0, 1, 2] * 2), pair_key="donor")
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize(
    ("conditions", "donors", "options", "expected_message"),
    [
        ("ab", None, {}, "requires replicates"),
        ("aaaa", None, {}, "requires two conditions"),
        ("aabb", None, {"baseline": "c"}, "baseline='c' is not in"),
        ("aabb", None, {"pair_key": "donor"}, "not paired"),
        ("aabb", [0, 1, 0, 2], {"pair_key": "donor"}, "only one pair"),
        ("aabb", [0, 1, 0, None], {"pair_key": "donor"}, "is missing for the samples 's3"),
        ("aabb", [0, 1, 0, 1], {"sample_key": "donor"}, "pass pair_key='donor'"),
        ("aabb", None, {"key": "stp"}, "no annotation"),
        ("aabb", None, {"condition_key": "missing"}, "no 'missing' in obs"),
    ],
)
def test_compare_composition_invalid_design_raises(conditions, donors, options, expected_message):
    adata = make_study([[20, 30]] * len(conditions), list(conditions), donors)
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.compare_composition(
            adata, **{"sample_key": "sample", "condition_key": "condition", "key": "type"} | options
        )


def test_compare_composition_permuted_melanoma_conditions_reject_at_nominal_rate(shared_data_directory):
    adata = anndata.read_h5ad(shared_data_directory / "data" / "sadefeldman_melanoma.h5ad")
    stp.tl.propagate(adata, adata.obs.groupby("cell_type")["cell_type"].sample(5, random_state=0))
    conditions = adata.obs.groupby("sample")["condition"].first()
    rng = np.random.default_rng(0)
    p_values = []
    for _ in range(200):
        adata.obs["condition"] = adata.obs["sample"].map(pd.Series(rng.permutation(conditions), conditions.index))
        p_values.append(stp.tl.compare_composition(adata, "sample", "condition")["p_value"])
    assert 0.02 <= (np.array(p_values) < 0.05).mean() <= 0.07


def test_compare_composition_helminth_infection_increases_tuft_cells(shared_data_directory):
    adata = anndata.read_h5ad(shared_data_directory / "data" / "haber17_infection.h5ad")
    stp.tl.propagate(adata, adata.obs.groupby("cell_type")["cell_type"].sample(5, random_state=0))
    table = stp.tl.compare_composition(adata, "donor", "condition", baseline="Control")
    effects = table.query("condition == 'Hpoly.Day10'").set_index("type")["log2_fold_change"]
    assert effects["Tuft"] >= effects.abs().nlargest(2).min()
