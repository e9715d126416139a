import numpy as np
import pytest

import sctopoprop as stp
from sctopoprop._anndata.embeddings import EmbeddingSource, select_embedding_source
from sctopoprop._domain.config import create_config


@pytest.mark.parametrize(
    ("params", "options", "expected"),
    [
        ({"n_pcs": 5}, {}, EmbeddingSource("X_pca", 5, None)),
        ({"n_pcs": 5}, {"n_pcs": 8}, EmbeddingSource("X_pca", 8, None)),
        ({"n_pcs": 5}, {"use_rep": "latent"}, EmbeddingSource("latent", None, None)),
        ({"n_pcs": 0}, {}, EmbeddingSource("X", None, None)),
        ({"use_rep": "X"}, {}, EmbeddingSource("X", None, None)),
        ({"use_rep": "latent", "n_pcs": 7}, {}, EmbeddingSource("latent", 7, None)),
        ({"use_rep": "obsm.latent"}, {}, EmbeddingSource("latent", None, None)),
        ({"use_rep": "deleted", "n_pcs": 7}, {}, EmbeddingSource("X_pca", None, None)),
        ({"layer": "log"}, {}, EmbeddingSource("X", None, "log")),
    ],
)
def test_select_embedding_source_follows_neighbors_record(make_counts_adata, params, options, expected):
    adata = make_counts_adata()
    adata.layers["log"] = adata.X.log1p()
    adata.obsm["X_pca"] = np.ones((adata.n_obs, 10))
    adata.obsm["latent"] = np.ones((adata.n_obs, 10))
    adata.uns["neighbors"] = {"params": params}
    assert select_embedding_source(adata, create_config(**options)) == expected


def test_explain_and_report_ignore_later_neighbors_record(adata, tmp_path):
    adata.uns["neighbors"] = {"params": {"n_pcs": 5}}
    stp.tl.propagate(adata, "given")
    expected_score = stp.tl.explain(adata, "cell30").score
    stp.pl.report(adata, tmp_path / "before.html", name="Study")
    adata.obsm["noise"] = np.random.default_rng(1).normal(size=(adata.n_obs, 10))
    adata.uns["neighbors"] = {"params": {"use_rep": "noise"}}
    stp.pl.report(adata, tmp_path / "after.html", name="Study")
    assert stp.tl.explain(adata, "cell30").score == expected_score
    is_same_report = (tmp_path / "after.html").read_bytes() == (tmp_path / "before.html").read_bytes()
    assert is_same_report
