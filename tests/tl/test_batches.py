"""The `batch_key` option."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

import sctopoprop as stp


@pytest.fixture
def make_batched_adata(make_blobs_adata):
    def make_adata(*sizes_per_batch, shift=0):
        """Return the batches in `obs["sample"]`, with the last one shifted."""
        batches = [make_blobs_adata(sizes, separation=6, seed=seed) for seed, sizes in enumerate(sizes_per_batch)]
        batches[-1].obsm["X_pca"][:, :2] += [shift, -shift]
        return ad.concat(batches, label="sample", index_unique="-")

    return make_adata


def test_propagate_batch_key_corrects_shifted_batch(make_batched_adata, select_labels, compute_accuracy):
    adata = make_batched_adata((200,) * 4, (150,) * 4, shift=4)
    stp.tl.propagate(adata, select_labels(adata))
    assert compute_accuracy(adata) < 0.95
    stp.tl.propagate(adata, select_labels(adata), batch_key="sample")
    assert compute_accuracy(adata) > 0.99


@pytest.mark.parametrize(
    "sizes",
    [(0, 300, 0), (20, 60, 300), (100, 100, 100, 200), (0, 0, 0, 300)],
    ids=["one shared type", "other proportions", "additional type", "no shared type"],
)
def test_neighbors_batches_with_different_composition_are_not_shifted(make_batched_adata, sizes):
    adata = make_batched_adata((400, 200, 50), sizes)
    stp.tl.neighbors(adata, batch_key="sample")
    assert np.linalg.norm(adata.obsm["X_stp_corrected"] - adata.obsm["X_pca"], axis=1).max() < 0.5


def test_neighbors_integrated_embedding_is_not_corrected(make_batched_adata):
    adata = make_batched_adata((200,) * 4, (150,) * 4, shift=4)
    adata.obsm["X_scVI"] = adata.obsm["X_pca"]
    stp.tl.neighbors(adata, batch_key="sample", use_rep="X_scVI")
    assert adata.uns["stp_neighbors"]["params"]["use_rep"] == "X_scVI"


def test_suggest_batch_key_balances_batches(make_batched_adata):
    adata = make_batched_adata(*[(100, 100)] * 4)
    table = stp.tl.suggest(adata, 20, batch_key="sample")
    assert adata.obs["sample"][table.index].value_counts().min() >= 4


def test_propagate_unknown_population_of_one_batch_is_flagged(make_batched_adata, select_labels):
    adata = make_batched_adata((200, 200), (200, 200, 80))
    adata.obsm["X_pca"][-80:, 2] += 5
    adata.obs["doublet_score"] = np.where(adata.obs["truth"] == "C", 0.8, 0.1)
    stp.tl.propagate(adata, select_labels(adata)[:10], batch_key="sample")
    (population,) = stp.get.unknown_populations(adata).itertuples()
    assert population.main_sample == "1"
    assert population.one_sample
    assert population.doublet_score == 0.8


@pytest.fixture
def crossed_adata(make_blobs_adata):
    """Return data in which the second donor and the second condition each have a shift of their own."""
    adata = make_blobs_adata((250,) * 4)
    rng = np.random.default_rng(1)
    for column, axis in (("donor", 10), ("condition", 11)):
        is_shifted = rng.random(adata.n_obs) < 0.4
        adata.obs[column] = pd.Categorical(np.where(is_shifted, "second", "first"))
        adata.obsm["X_pca"][is_shifted, axis] += 5
    return adata


def test_neighbors_list_of_batch_keys_corrects_each_column(crossed_adata):
    stp.tl.neighbors(crossed_adata, batch_key="donor")
    np.testing.assert_allclose(crossed_adata.obsm["X_stp_corrected"][:, 10:12].std(axis=0), [1, 2.6], atol=0.3)
    stp.tl.neighbors(crossed_adata, batch_key=["donor", "condition"])
    np.testing.assert_allclose(crossed_adata.obsm["X_stp_corrected"][:, 10:12].std(axis=0), [1, 1], atol=0.3)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_explain_stored_list_of_batch_keys_restores_fit(crossed_adata, select_labels, tmp_path, suffix):
    stp.tl.propagate(crossed_adata, select_labels(crossed_adata), batch_key=("donor", "condition"))
    stp.io.write_data(crossed_adata, tmp_path / f"data.{suffix}")
    loaded = stp.io.read_data(tmp_path / f"data.{suffix}")
    assert list(loaded.uns["stp"]["params"]["batch_key"]) == ["donor", "condition"]
    assert str(stp.tl.explain(loaded, 100)) == str(stp.tl.explain(crossed_adata, 100))


def test_predict_list_of_batch_keys_labels_shifted_query(crossed_adata, make_blobs_adata, compute_accuracy, tmp_path):
    stp.tl.fit(crossed_adata, "truth", batch_key=["donor", "condition"]).save(tmp_path / "model.stp")
    query = make_blobs_adata((100,) * 4, seed=2)
    query.obs["lane"] = np.arange(query.n_obs) % 2
    query.obs["day"] = np.arange(query.n_obs) % 3
    query.obsm["X_pca"][query.obs["day"] == 0, 12] += 4
    stp.tl.predict(query, stp.Model.load(tmp_path / "model.stp"), batch_key=["lane", "day"])
    assert compute_accuracy(query) > 0.98
    assert list(query.uns["stp"]["params"]["batch_key"]) == ["lane", "day"]


def test_suggest_list_of_batch_keys_covers_each_combination(crossed_adata):
    table = stp.tl.suggest(crossed_adata, 24, batch_key=["donor", "condition"])
    assert crossed_adata.obs.loc[table.index].value_counts(["donor", "condition"]).min() >= 2


@pytest.mark.parametrize(
    ("batch_key", "expected_message"), [(["donor", "donor"], "each column once"), (["donor", "lane"], "no 'lane'")]
)
def test_neighbors_invalid_list_of_batch_keys_raises(crossed_adata, batch_key, expected_message):
    with pytest.raises(stp.InputError, match=expected_message):
        stp.tl.neighbors(crossed_adata, batch_key=batch_key)


@pytest.mark.parametrize(
    ("batch_key", "expected_flags"),
    [
        (None, {"one_sample": False, "one_condition": True}),
        ("condition", {"one_sample": False, "one_condition": True}),
        (["condition", "donor", "lane"], {"one_sample": False, "one_condition": True, "one_lane": False}),
    ],
)
def test_propagate_unknown_population_of_one_condition_is_reported(
    make_batched_adata, select_labels, caplog, tmp_path, batch_key, expected_flags
):
    adata = make_batched_adata((200, 200), (200, 200, 80))
    adata.obsm["X_pca"][-80:, 2] += 5
    adata.obs["condition"] = adata.obs.pop("sample").cat.rename_categories(["control", "treated"])
    adata.obs["donor"] = np.arange(adata.n_obs) % 2
    adata.obs["lane"] = np.arange(adata.n_obs) % 3
    with caplog.at_level(logging.INFO, "sctopoprop"):
        stp.tl.propagate(adata, select_labels(adata)[:10], batch_key=batch_key)
    assert stp.get.unknown_populations(adata).filter(regex="^one_").to_dict("records") == [expected_flags]
    assert "is confined to condition 'treated', so" in caplog.text
    stp.pl.report(adata, tmp_path / "report.html")
    assert "is confined to condition" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def separate_pca_adata(make_counts_adata):
    samples = [make_counts_adata(sizes, seed) for seed, sizes in enumerate([(120, 100, 60), (40, 90, 130)])]
    for sample in samples:
        sample.obsm["X_pca"] = PCA(20, svd_solver="full").fit_transform(np.log1p(sample.X.toarray()))
    return ad.concat(samples, label="origin", index_unique="-")


@pytest.mark.parametrize("batch_key", [None, "origin"])
def test_propagate_separate_pca_computes_joint_embedding(
    separate_pca_adata, select_labels, compute_accuracy, caplog, batch_key
):
    stp.tl.propagate(separate_pca_adata, select_labels(separate_pca_adata), batch_key=batch_key)
    assert "for each sample separately" in caplog.text
    assert separate_pca_adata.uns["stp"]["chosen"]["use_rep"] in {"X_stp_pca", "X_stp_corrected"}
    assert compute_accuracy(separate_pca_adata) > 0.98
    assert stp.tl.explain(separate_pca_adata, 300).label == separate_pca_adata.obs["truth"].iloc[300]


def test_neighbors_separate_pca_without_genes_requires_use_rep(separate_pca_adata, caplog):
    adata = separate_pca_adata[:, []].copy()
    with pytest.raises(stp.InputError, match=r"for each sample separately.*no genes"):
        stp.tl.neighbors(adata)
    stp.tl.neighbors(adata, use_rep="X_pca")
    assert adata.uns["stp_neighbors"]["params"]["use_rep"] == "X_pca"
    assert "`use_rep` names it" in caplog.text
