"""Label input, options and output slots of `propagate`."""

from unittest.mock import Mock

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from matplotlib import pyplot

import sctopoprop as stp
from sctopoprop._pipeline import feature_cache


@pytest.fixture
def adata(make_blobs_adata, select_labels):
    adata = make_blobs_adata()
    adata.obs["given"] = select_labels(adata)
    return adata


def test_propagate_slots_are_consistent(make_blobs_adata, select_labels, method):
    adata = make_blobs_adata(separation=2.5)
    labels = select_labels(adata, 8)
    stp.tl.propagate(adata, labels, method=method, find_unknown=False)
    obs = adata.obs
    probabilities = adata.obsm["stp_probs"]
    sets = adata.obsm["stp_sets"]
    classes = adata.uns["stp"]["classes"]
    assert probabilities.dtype == np.float32
    assert sets.dtype == bool
    assert list(classes) == ["A", "B", "C"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(obs[["stp_prob_A", "stp_prob_B", "stp_prob_C"]], probabilities)
    np.testing.assert_array_equal(obs["stp_prob"], probabilities.max(axis=1))
    np.testing.assert_array_equal(obs["stp_set_size"], sets.sum(axis=1))
    assert sets[np.arange(adata.n_obs), probabilities.argmax(axis=1)].all()
    assert list(obs["stp_set"]) == [" | ".join(classes[row]) for row in sets]
    assert list(obs["stp"][labels.index]) == list(labels)
    assert list(obs.index[obs["stp_status"] == "given"]) == list(labels.index)
    assert (obs["stp_set_size"][obs["stp_status"] == "confident"] == 1).all()
    np.testing.assert_allclose(obs["stp_error"], 1 - obs["stp_prob"], atol=1e-6)


def test_propagate_preserves_category_order_and_colors(adata):
    adata.obs["given"] = adata.obs["given"].cat.set_categories(["C", "unused", "A", "B"])
    adata.uns["given_colors"] = ["red", "grey", "green", "blue"]
    stp.tl.propagate(adata, "given")
    assert list(adata.obs["stp"].cat.categories) == ["C", "unused", "A", "B"]
    assert list(adata.uns["stp_colors"]) == ["red", "grey", "green", "blue"]
    assert list(adata.uns["stp"]["classes"]) == ["C", "A", "B"]


@pytest.mark.parametrize(
    ("names", "ordered"), [(("HSC/MPP", "γδ T", "$x$"), False), ((3, 1, 20), False), (("a/b", "a_b", "A:B"), True)]
)
@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_propagate_unusual_type_names_round_trip(adata, names, ordered, suffix, tmp_path):
    adata.obs["given"] = pd.Categorical.from_codes(adata.obs["given"].cat.codes, names, ordered=ordered)
    stp.tl.propagate(adata, "given", method="stdd", ensemble=2)
    path = tmp_path / f"data.{suffix}"
    getattr(adata, f"write_{suffix}")(path)
    reloaded = getattr(ad, f"read_{suffix}")(path)
    assert list(reloaded.obs["stp"]) == list(adata.obs["stp"])
    assert tuple(reloaded.uns["stp"]["classes"]) == names
    assert reloaded.obs.columns.str.startswith("stp_prob_").sum() == 3
    assert stp.tl.explain(reloaded, 20).label == names[0]
    reloaded.obsm["X_umap"] = reloaded.obsm["X_pca"][:, :2]
    axes = sc.pl.umap(reloaded, color=["stp", "stp_prob", "stp_status", "stp_set"], show=False)
    assert len(axes) == 4
    pyplot.close(axes[0].figure)


@pytest.mark.parametrize("token", [None, np.nan, pd.NA, "", " ", -1, "-1", "Unassigned", "UNKNOWN", "unlabeled"])
def test_propagate_missing_value_token_means_unlabeled(adata, compute_accuracy, token):
    adata.obs["given"] = pd.Series([token if pd.isna(name) else name for name in adata.obs["given"]], adata.obs_names)
    stp.tl.propagate(adata, "given")
    assert compute_accuracy(adata) == 1


def test_propagate_empty_unlabelled_option_allows_unknown_as_type(adata):
    stp.tl.propagate(adata, adata.obs["given"].cat.rename_categories({"C": "unknown"}), unlabelled=())
    assert set(adata.obs["stp"][250:]) == {"unknown"}


@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [
        ({}, "label"),
        ({"cell0": "unknown"}, "'unknown'"),
        ({"other": "A"}, "(?=.*'other')(?=.*'cell0')"),
        (pd.Series(["A", "B"], ["cell7", "cell7"]), "'cell7'"),
        ("absent", "(?=.*'absent')(?=.*obs)"),
        (["A"], "`labels`"),
    ],
)
def test_propagate_invalid_labels_raise_and_write_nothing(adata, labels, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.propagate(adata, labels)
    assert list(adata.obs) == ["truth", "given"]
    assert not adata.obsp
    assert not adata.uns


def test_propagate_cell_names_as_labels_raise(make_blobs_adata):
    adata = make_blobs_adata((1500, 1500))
    with pytest.raises(stp.InputError, match="3,000"):
        stp.tl.propagate(adata, adata.obs_names.to_series())


def test_propagate_single_type_has_probability_one(make_blobs_adata, method):
    adata = make_blobs_adata((100,))
    stp.tl.propagate(adata, {"cell0": "A"}, method=method, find_unknown=False)
    assert (adata.obsm["stp_probs"] == 1).all()


@pytest.mark.parametrize("n_per_type", [1, 150])
def test_propagate_one_or_all_labels_recovers_types(adata, select_labels, compute_accuracy, n_per_type):
    stp.tl.propagate(adata, select_labels(adata, n_per_type))
    assert compute_accuracy(adata) == 1


def test_propagate_mask_obs_equals_subsetting(make_counts_adata, select_labels, method):
    adata = make_counts_adata()
    cell_mask = np.arange(adata.n_obs) % 10 != 9
    subset = adata[cell_mask].copy()
    stp.tl.propagate(adata, select_labels(adata), mask_obs=cell_mask, method=method)
    stp.tl.propagate(subset, select_labels(adata), method=method)
    np.testing.assert_allclose(adata.obsm["stp_probs"][cell_mask], subset.obsm["stp_probs"], atol=1e-3)
    assert set(adata.obs["stp_status"][~cell_mask]) == {"no data"}


def test_propagate_result_depends_on_rng_and_not_on_n_jobs(make_blobs_adata, select_labels):
    def compute_probabilities(**options):
        adata = make_blobs_adata((8000, 4000), separation=3)
        stp.tl.propagate(adata, select_labels(adata), **options)
        return adata.obsm["stp_probs"]

    expected = compute_probabilities(n_jobs=1)
    np.testing.assert_array_equal(compute_probabilities(n_jobs=2), expected)
    assert not np.array_equal(compute_probabilities(rng=1), expected)


def test_propagate_torch_device_gives_same_labels(make_blobs_adata, select_labels, method):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    expected = make_blobs_adata((6000, 4000, 500), separation=5)
    actual = expected.copy()
    labels = select_labels(expected)
    stp.tl.propagate(expected, labels, method=method, n_modes=10)
    stp.tl.propagate(actual, labels, method=method, n_modes=10, device="cpu")
    assert (actual.obs["stp_best"].astype(str) == expected.obs["stp_best"].astype(str)).mean() > 0.999


@pytest.mark.parametrize("key", ["given", "truth"])
def test_propagate_key_added_of_user_column_raises(adata, key):
    with pytest.raises(stp.InputError, match=f"(?=.*key_added)(?=.*'{key}')"):
        stp.tl.propagate(adata, "given", key_added=key)


def test_propagate_second_run_removes_only_its_own_keys(adata):
    stp.tl.propagate(adata, "given", ensemble=2)
    stp.tl.propagate(adata, "given", key_added="other")
    adata.obs["stp_note"] = 1
    stp.tl.propagate(adata, adata.obs["given"].dropna()[:10])
    assert not {"stp_prob_C", "stp_stability"} & set(adata.obs)
    assert {"stp_note", "other_prob_C"} <= set(adata.obs)


def test_propagate_reuses_graph_until_inputs_change(make_counts_adata, select_labels, monkeypatch):
    search_spy = Mock(wraps=feature_cache.find_neighbors)
    monkeypatch.setattr(feature_cache, "find_neighbors", search_spy)
    adata = make_counts_adata()
    labels = select_labels(adata)
    stp.tl.propagate(adata, labels)
    stp.tl.suggest(adata, 3, labels=select_labels(adata, 6))
    stp.tl.propagate(adata.copy(), select_labels(adata, 7))
    assert search_spy.call_count == 1

    adata.X.data[:5] += 3
    stp.tl.propagate(adata, labels)
    adata.obsp["stp_connectivities"].data[:] = 1
    stp.tl.propagate(adata, labels)
    assert adata.obsp["stp_connectivities"].data.min() < 1  # computed again
    stp.tl.propagate(adata[:-1].copy(), labels)
    stp.tl.propagate(adata, labels, n_neighbors=10)
    assert search_spy.call_count == 5
