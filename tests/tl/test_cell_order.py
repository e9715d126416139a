"""No result depends on the order of the rows or of the cell types, or on the cell names."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import sctopoprop as stp

MARKERS = {
    name: [f"G{index}" for index in range(20 * code, 20 * code + 4)] for code, name in enumerate(["A", "B", "C"])
}


@pytest.fixture(scope="module")
def make_noisy_adata(make_counts_adata, select_labels):
    def make_adata(n_cells=600, seed=0):
        """Thinned counts make the types overlap, so that any difference in a sample changes the result."""
        adata = make_counts_adata((n_cells // 2, n_cells // 3, n_cells // 6), seed)
        rng = np.random.default_rng(seed)
        adata.X.data = rng.binomial(adata.X.data.astype(int), 0.1).astype(np.float32)
        adata.obs["id"] = np.arange(adata.n_obs)
        adata.obs["given"] = select_labels(adata, 7)
        adata.obs["batch"] = pd.Categorical(rng.choice(["b1", "b2"], adata.n_obs))
        adata.obs["cluster"] = adata.obs["truth"].cat.rename_categories(["0", "1", "2"])
        adata.obs["time"] = rng.random(adata.n_obs)
        adata.obs["is_selected"] = adata.obs["given"].notna() | (rng.random(adata.n_obs) < 0.8)
        adata.obsm["X_user"] = np.log1p(adata.X[:, :60:3].toarray()) + rng.normal(0, 0.1, (adata.n_obs, 20))
        return adata

    return make_adata


def permute_cells(adata):
    permuted = adata[np.random.default_rng(1).permutation(adata.n_obs)].copy()
    permuted.obs_names = [f"row{index}" for index in range(adata.n_obs)]
    return permuted


def assert_same_obs(actual, expected):
    assert len(expected.obs.filter(like="stp").columns)
    actual_obs = actual.obs.set_index("id").sort_index()
    pd.testing.assert_frame_equal(actual_obs, expected.obs.set_index("id"), check_exact=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_rep": "X_user", "ensemble": 2},
        {"batch_key": "batch", "mask_obs": "is_selected"},
        {"labels": {"0": "A", "1": "B", "2": "C"}, "groupby": "cluster"},
        {"labels": {"0": "A", "1": "B", "2": "C"}, "groupby": "cluster", "use_rep": "X_user"},
        {"root": "A"},
        {"method": "pagerank"},
        {"method": "stdd", "time_key": "time"},
    ],
    ids=str,
)
def test_propagate_permuted_cells_gives_same_result(make_noisy_adata, options):
    expected = make_noisy_adata()
    actual = permute_cells(expected)
    for adata in (expected, actual):
        stp.tl.propagate(adata, **{"labels": "given", **options})
    assert_same_obs(actual, expected)


def test_propagate_permuted_cells_above_sample_sizes_gives_same_result(make_noisy_adata):
    expected = make_noisy_adata(10_500)
    actual = permute_cells(expected)
    for adata in (expected, actual):
        stp.tl.propagate(adata, "given", n_pcs=10)
    assert_same_obs(actual, expected)


def test_propagate_permuted_graph_without_embedding_gives_same_result(make_noisy_adata):
    source = make_noisy_adata()
    stp.tl.neighbors(source)
    expected = AnnData(obs=source.obs, obsp={"graph": source.obsp["stp_connectivities"]})
    actual = permute_cells(expected)
    for adata in (expected, actual):
        stp.tl.propagate(adata, "given", neighbors_key="graph")
    assert_same_obs(actual, expected)


def test_propagate_stored_features_give_same_result_as_computed(make_noisy_adata):
    expected = make_noisy_adata()
    stp.tl.propagate(expected, "given", batch_key="batch")
    actual = expected.copy()
    stp.tl.propagate(actual, "given", batch_key="batch")
    assert_same_obs(actual, expected)


def test_propagate_reversed_categories_gives_same_result(make_noisy_adata):
    adata = make_noisy_adata()
    batch_codes = np.arange(adata.n_obs) % 3  # of equal size, so that none is the largest
    adata.obs["batch"] = pd.Categorical(batch_codes)
    adata.obsm["X_pca"] = adata.obsm["X_user"] + np.random.default_rng(0).normal(0, 0.3, (3, 20))[batch_codes]
    stp.tl.propagate(adata, "given", batch_key="batch")
    for name in ("given", "batch"):
        adata.obs[name] = adata.obs[name].cat.reorder_categories(adata.obs[name].cat.categories[::-1])
    stp.tl.propagate(adata, "given", batch_key="batch", key_added="reversed")
    np.testing.assert_allclose(adata.obsm["reversed_probs"][:, ::-1], adata.obsm["stp_probs"], atol=1e-3)
    assert list(adata.obs["reversed_status"]) == list(adata.obs["stp_status"])


@pytest.mark.parametrize("labels", [None, "given"])
def test_suggest_permuted_cells_gives_same_table(make_noisy_adata, labels):
    original = make_noisy_adata()
    tables = []
    for adata in (original, permute_cells(original)):
        table = stp.tl.suggest(adata, 10, labels=labels)
        tables.append(table.set_axis(adata.obs.loc[table.index, "id"]))
    pd.testing.assert_frame_equal(*tables)


def test_seed_from_markers_permuted_cells_and_markers_gives_same_seeds(make_noisy_adata):
    expected = make_noisy_adata(1500)
    actual = permute_cells(expected)
    stp.tl.seed_from_markers(expected, MARKERS)
    stp.tl.seed_from_markers(actual, dict(reversed(MARKERS.items())))
    actual.obs["stp_seeds"] = actual.obs["stp_seeds"].cat.reorder_categories(list(MARKERS))
    assert_same_obs(actual, expected)


def test_audit_labels_permuted_cells_gives_same_scores(make_noisy_adata):
    expected = make_noisy_adata()
    actual = permute_cells(expected)
    for adata in (expected, actual):
        stp.tl.audit_labels(adata, "truth")
    assert_same_obs(actual, expected)


@pytest.mark.parametrize("options", [{}, {"use_rep": "X_user"}], ids=str)
def test_predict_permuted_reference_and_query_gives_same_result(make_noisy_adata, options):
    reference = make_noisy_adata()
    expected = make_noisy_adata(seed=1)
    actual = permute_cells(expected)
    stp.tl.predict(expected, stp.tl.fit(reference, "truth", **options), batch_key="batch")
    stp.tl.predict(actual, stp.tl.fit(permute_cells(reference), "truth", **options), batch_key="batch")
    assert_same_obs(actual, expected)
