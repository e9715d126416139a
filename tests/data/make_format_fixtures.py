"""Write the models and results that every later release must open: `python make_format_fixtures.py NEW_DIRECTORY`.

The files of a released format are never regenerated.
"""

import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import sctopoprop as stp

METHODS = ("auto", "pagerank", "stdd")
CELL_TYPES = ["A", "B/b", "C"]
PARENTS = {"A": "AB", "B/b": "AB"}
EXPLAINED_CELL = "cell40"


def make_obs(n_cells, name_prefix="cell"):
    truth = pd.Categorical.from_codes(np.arange(n_cells) % len(CELL_TYPES), CELL_TYPES)
    return pd.DataFrame({"truth": truth}, index=[f"{name_prefix}{index}" for index in range(n_cells)])


def make_counts_adata():
    """Return 100 genes, of which each cell type overexpresses ten."""
    obs = make_obs(90)
    is_marker = np.arange(100) // 10 == obs["truth"].cat.codes.to_numpy()[:, None]
    counts = np.random.default_rng(0).poisson(np.where(is_marker, 5, 1)).astype(np.uint8)
    return ad.AnnData(counts, obs, pd.DataFrame(index=[f"G{index}" for index in range(100)]))


def make_embedding_adata(n_cells, seed, name_prefix="cell"):
    """Return overlapping cell types, so that prediction sets vary in size."""
    obs = make_obs(n_cells, name_prefix)
    embedding = np.random.default_rng(seed).normal(size=(n_cells, 10))
    embedding[np.arange(n_cells), obs["truth"].cat.codes] += 2.5
    return ad.AnnData(obs=obs, obsm={"X_pca": embedding.astype(np.float32)})


def write_gene_models(directory):
    adata = make_counts_adata()
    for method in METHODS:
        model = stp.tl.fit(adata, adata.obs["truth"], method=method, n_pcs=5, n_modes=10, parents=PARENTS)
        model.save(directory / f"{method}.stp")
        stp.tl.predict(adata, model, adapt=False, key_added=method)
    stp.tl.predict(adata, stp.Model.load(directory / "auto.stp"), key_added="adapted")
    stp.tl.propagate(adata, adata.obs["truth"][:15], n_pcs=5, parents=PARENTS)
    adata.write_h5ad(directory / "results.h5ad", compression="gzip")


def write_embedding_models(directory):
    """Write four models, and their predictions for a query whose first 30 cells are reference cells."""
    reference = make_embedding_adata(240, seed=0)
    reference.obsm["X_umap"] = reference.obsm["X_pca"][:, :2]
    model = stp.tl.fit(reference, reference.obs["truth"][:30])
    # In format 1, only a model with many labels has a logistic regression.
    models = {"embedding": model, "logistic": stp.tl.fit(reference, "truth")}
    calibration = make_embedding_adata(150, seed=1, name_prefix="calibration")
    stp.tl.predict(calibration, model, adapt=False)
    models["conformal"] = stp.tl.conformal(calibration, "truth", coverage=0.95, model=model)
    models["per_class"] = stp.tl.conformal(calibration, "truth", coverage=0.95, per_class=True, model=model)

    query = ad.concat([reference[:30], make_embedding_adata(150, seed=2, name_prefix="query")])
    for name, model in models.items():
        model.save(directory / f"{name}.stp")
        stp.tl.predict(query, model, adapt=False, key_added=name, prob_columns=False)
    stp.tl.predict(query, models["embedding"], adapt=True, key_added="adapted", prob_columns=False)
    query.write_h5ad(directory / "predictions.h5ad", compression="gzip")


def write_explained_results(directory):
    """Write one result per option that `explain` reads back, with the explanation in `uns["expected_KEY"]`."""
    adata = make_counts_adata()
    adata.obs["coarse"] = pd.Categorical(np.where(adata.obs["truth"] == "C", "C", "AB"))
    adata.obs["time"] = np.linspace(0, 1, adata.n_obs)
    adata.obs["sample"] = pd.Categorical(np.arange(adata.n_obs) % 2)
    labels = adata.obs["truth"][:15]
    subtype_labels = labels[labels != "C"].cat.remove_unused_categories()
    adata.obsm["X_user"] = make_embedding_adata(adata.n_obs, seed=0).obsm["X_pca"]
    options_by_key = {
        # From genes, `explain` would recompute the PCA of a subset, whose digest depends on the BLAS kernel.
        "within": {"labels": subtype_labels, "within": "coarse", "use_rep": "X_user"},
        "masked": {"mask_obs": np.arange(adata.n_obs) < 80, "use_rep": "X_user", "method": "pagerank", "rng": 3},
        "batch": {"batch_key": "sample", "n_neighbors": 10},
        "stdd": {"time_key": "time", "method": "stdd", "n_modes": 10},
        "timed": {"time_key": "time", "beta": 1.0},
    }
    for key, options in options_by_key.items():
        stp.tl.propagate(adata, **({"labels": labels} | options), n_pcs=5, key_added=key, prob_columns=False)
        explanation = stp.tl.explain(adata, EXPLAINED_CELL, key=key)
        adata.uns[f"expected_{key}"] = {
            "label": explanation.label,
            "score": explanation.score,
            "labels": explanation.labels.drop(columns="path"),
        }
    adata.write_h5ad(directory / "explained.h5ad", compression="gzip")


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir()
    write_gene_models(output_directory)
    write_embedding_models(output_directory)
    write_explained_results(output_directory)
