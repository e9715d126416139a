from contextlib import contextmanager

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import sctopoprop as stp

# Names that break a plot or a page unless they are escaped.
CELL_TYPES = ["$x$", "_x", "γδ T", "<script>document.title='run'</script>", "hidden"]
N_CELLS = 500
N_GENES = 150
MARKERS_PER_TYPE = 10


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def counts_adata():
    """Five cell types with ten marker genes each. The last type has no label."""
    rng = np.random.default_rng(0)
    type_codes = np.arange(N_CELLS) % len(CELL_TYPES)
    is_marker = np.arange(N_GENES) // MARKERS_PER_TYPE == type_codes[:, None]
    columns = {"truth": pd.Categorical.from_codes(type_codes, CELL_TYPES), "donor": rng.choice(["$d$", "e"], N_CELLS)}
    obs = pd.DataFrame(columns, index=[f"c{index}" for index in range(N_CELLS)])
    adata = AnnData(rng.poisson(0.3 + 6 * is_marker).astype(np.float32), obs)
    adata.var_names = [f"<i>g{gene // MARKERS_PER_TYPE}.{gene % MARKERS_PER_TYPE}" for gene in range(N_GENES)]
    is_labeled = (np.arange(N_CELLS) < 40) & (adata.obs["truth"] != "hidden")
    adata.obs["labels"] = adata.obs["truth"].where(is_labeled)
    adata.uns["labels_colors"] = ["#ff0000", "#00ff00", "#0000ff", "#ff00ff", "#000000"]
    adata.obsm["X_umap"] = np.c_[type_codes, type_codes % 2] + rng.normal(0, 0.1, (N_CELLS, 2))
    return adata


@pytest.fixture(scope="session")
def annotated_adata(counts_adata):
    adata = counts_adata.copy()
    stp.tl.propagate(adata, "labels")
    return adata


@pytest.fixture(scope="session")
def model(counts_adata):
    return stp.tl.fit(counts_adata.copy(), "truth")


@pytest.fixture
def adata(annotated_adata):
    return annotated_adata.copy()


@pytest.fixture(scope="session")
def lineage_adata():
    """No genes, labels for the first 150 cells, and a type name that is invalid mathtext."""
    adata = stp.datasets.lineage(400)
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories([r"$\bad$", "_x", "γδ T", "long " * 30 + "T"])
    stp.tl.propagate(adata, adata.obs["cell_type"][:150], method="stdd", time_key="time", n_modes=10)
    stp.tl.persistence(adata)
    return adata


@pytest.fixture
def evaluation_table():
    table = pd.DataFrame(
        {"split": ["$x$", "donor"] * 2, "metric": np.repeat(["accuracy", "macro_f1"], 2), "mean": [0.6, 0.8, 0.5, 0.7]}
    )
    return table.assign(method="_m", transductive=False, type="", low=table["mean"] - 0.1, high=table["mean"] + 0.1)


@pytest.fixture
def expect_input_error():
    """A context manager that requires an `InputError` and no open figure."""

    @contextmanager
    def check_error(expected_message):
        with pytest.raises(stp.InputError, match=expected_message):
            yield
        assert not plt.get_fignums()

    return check_error
