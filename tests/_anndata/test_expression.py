import pytest
from scipy import sparse

import sctopoprop as stp

MARKERS = {"A": ["G0", "G1", "G2"], "B": ["G20", "G21", "G22"], "C": ["G40", "G41", "G42"]}
TOOLS = {
    "propagate": lambda adata: stp.tl.propagate(adata, "truth"),
    "fit": lambda adata: stp.tl.fit(adata, "truth"),
    "suggest": lambda adata: stp.tl.suggest(adata, 3),
    "evaluate": lambda adata: stp.tl.evaluate(adata, "truth"),
    "audit_labels": lambda adata: stp.tl.audit_labels(adata, "truth"),
    "seed_from_markers": lambda adata: stp.tl.seed_from_markers(adata, MARKERS),
    "neighbors": stp.tl.neighbors,
    "transitions": stp.tl.transitions,
    "spectral_modes": stp.tl.spectral_modes,
    "persistence": stp.tl.persistence,
}


def test_read_expression_feature_name_is_displayed_and_matches_markers(make_counts_adata, compute_accuracy):
    adata = make_counts_adata()
    adata.var["feature_name"] = adata.var_names.astype("category")
    adata.var_names = [f"ENSG{index:011}" for index in range(adata.n_vars)]
    stp.tl.seed_from_markers(adata, MARKERS)
    stp.tl.propagate(adata, "stp_seeds", find_unknown=False)
    assert compute_accuracy(adata) == 1
    assert stp.tl.explain(adata, "cell150").genes["B"][0] in set(adata.var["feature_name"][20:40])


@pytest.mark.parametrize("tool", [*TOOLS, "predict"])
@pytest.mark.parametrize("mode", ["memory", "backed"])
@pytest.mark.parametrize("order", [1, -1])
def test_read_expression_mixed_scales_raise(make_counts_adata, reload_adata, tool, mode, order):
    adata = make_counts_adata((250, 250, 200))
    counts = adata.X[350:]
    log_values = sparse.csr_matrix(counts.multiply(1e4 / counts.sum(axis=1))).log1p()
    adata.X = sparse.vstack([adata.X[:350], log_values], format="csr")[::order]
    adata = reload_adata(adata, mode)
    run_tool = TOOLS.get(tool, lambda query: stp.tl.predict(query, stp.tl.fit(make_counts_adata(), "truth")))
    with pytest.raises(stp.InputError, match="mixed scales"):
        run_tool(adata)
