import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import sctopoprop as stp
from sctopoprop._domain.gene_tables import load_gene_table

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER_TIMEOUT_SECONDS = 120
N_GENES = 300
N_MARKERS_PER_TYPE = 20
MARKER_RATE = 5
N_CELLS_PER_TYPE = 80
N_OTHER_GENES = 1000


@pytest.fixture(scope="session")
def shared_data_directory():
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the public data sets in ../shared are not part of the repository")
    return directory


@pytest.fixture(scope="session")
def chromium_executable():
    paths = (shutil.which(name) for name in BROWSER_NAMES)
    executable = next((path for path in paths if path), None)
    if executable is None:
        pytest.skip("there is no Chromium on PATH")
    return executable


@pytest.fixture(scope="session")
def chromium(chromium_executable, tmp_path_factory):
    """Return a function that opens a local page in a headless browser and returns its DOM after the scripts ran."""
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--window-size=1280,2400",
        "--virtual-time-budget=5000",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium won't start as root without it

    def open_page(path, fragment="", screenshot=None):
        url = Path(path).resolve().as_uri() + (f"#{fragment.removeprefix('#')}" if fragment else "")
        command = [chromium_executable, *flags, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
        command += [f"--screenshot={screenshot}"] if screenshot else []
        return subprocess.run(
            [*command, url], capture_output=True, check=True, encoding="utf-8", timeout=BROWSER_TIMEOUT_SECONDS
        ).stdout

    return open_page


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_obs(sizes):
    truth = pd.Categorical(np.repeat(list("ABCDEFGH"[: len(sizes)]), sizes))
    return pd.DataFrame({"truth": truth}, index=[f"cell{index}" for index in range(len(truth))])


@pytest.fixture(scope="session")
def make_blobs_adata():
    def make_adata(sizes=(150, 100, 50), separation=8, n_dimensions=20, seed=0):
        """Return unit-variance Gaussian clusters A, B, ..., each `separation` from the origin on its own axis."""
        obs = make_obs(sizes)
        embedding = np.random.default_rng(seed).normal(size=(len(obs), n_dimensions))
        embedding[np.arange(len(obs)), obs["truth"].cat.codes] += separation
        return AnnData(obs=obs, obsm={"X_pca": embedding.astype(np.float32)})

    return make_adata


@pytest.fixture(scope="session")
def make_counts_adata():
    def make_adata(sizes=(120, 100, 80), seed=0):
        """Return counts of 300 genes. Type A overexpresses G0 to G19, type B G20 to G39, and so on."""
        obs = make_obs(sizes)
        rng = np.random.default_rng(seed)
        is_marker = np.arange(N_GENES) // N_MARKERS_PER_TYPE == obs["truth"].cat.codes.to_numpy()[:, None]
        rates = np.where(is_marker, MARKER_RATE, np.linspace(0.1, 1, N_GENES))
        size_factors = rng.uniform(0.5, 2, (len(obs), 1))
        counts = rng.poisson(rates * size_factors).astype(np.float32)
        var = pd.DataFrame(index=[f"G{index}" for index in range(N_GENES)])
        return AnnData(sparse.csr_matrix(counts), obs, var)

    return make_adata


@pytest.fixture(scope="session")
def get_markers():
    def list_positive_markers(set_name, *cell_types):
        table = stp.datasets.load_markers(set_name)
        return list(table["gene"][table["type"].isin(cell_types) & (table["weight"] > 0)])

    return list_positive_markers


@pytest.fixture(scope="session")
def simulate_types():
    def simulate(genes_by_type, set_name="human_immune"):
        """Each type expresses its listed genes and 20 others. The set's other markers are nearly undetected."""
        markers = list(stp.datasets.load_markers(set_name)["gene"].unique())
        all_markers = pd.concat(map(stp.datasets.load_markers, stp.datasets.list_marker_sets()))["gene"]
        symbols = pd.Index(load_gene_table(set_name.partition("_")[0]).symbols).difference([*all_markers, ""])
        genes = pd.Index([*symbols[:N_OTHER_GENES], *markers])
        rates = np.tile(np.where(genes.isin(markers), 0.005, 1.0), (len(genes_by_type), 1))
        for index, expressed_genes in enumerate(genes_by_type.values()):
            rates[index, genes.isin(expressed_genes)] = 3
            rates[index, 20 * index : 20 * index + 20] = 10
        counts = np.random.default_rng(0).poisson(rates.repeat(N_CELLS_PER_TYPE, axis=0)).astype(np.float32)
        truth = pd.Categorical(np.repeat(list(genes_by_type), N_CELLS_PER_TYPE))
        return AnnData(counts, pd.DataFrame({"truth": truth}).rename(index=str), pd.DataFrame(index=genes))

    return simulate


@pytest.fixture
def blood_adata(simulate_types, get_markers):
    return simulate_types(
        {
            "B cell": get_markers("human_immune", "B cell"),
            "CD4 T cell": get_markers("human_immune", "T cell", "CD4 T cell"),
            "CD8 T cell": get_markers("human_immune", "T cell", "CD8 T cell"),
            "other": ["MS4A1"],
        }
    )


@pytest.fixture(scope="session")
def select_labels():
    def select_first_labels(adata, n_per_type=5, key="truth"):
        """Return the true labels of the first `n_per_type` cells of each cell type."""
        return adata.obs[key].groupby(adata.obs[key], observed=True).head(n_per_type)

    return select_first_labels


@pytest.fixture(scope="session")
def compute_accuracy():
    def compute_match_fraction(adata, column="stp"):
        return (adata.obs[column].astype(str) == adata.obs["truth"].astype(str)).mean()

    return compute_match_fraction


@pytest.fixture(params=["auto", "pagerank", "stdd"])
def method(request):
    return request.param
