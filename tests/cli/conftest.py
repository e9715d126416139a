from dataclasses import dataclass

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sctopoprop import io
from sctopoprop.cli import main

CELL_TYPES = ["B", "CD4 T", "CD8 T"]
N_CELLS = 300
N_GENES = 120
MARKERS_PER_TYPE = 10


@dataclass
class CommandResult:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def adata(tmp_path, monkeypatch):
    """Three separable cell types, saved as data.h5ad and labels.csv in the working directory."""
    rng = np.random.default_rng(0)
    cell_indices = np.arange(N_CELLS)
    class_indices = cell_indices % len(CELL_TYPES)
    is_marker = np.arange(N_GENES) // MARKERS_PER_TYPE == class_indices[:, None]
    obs = pd.DataFrame(index=[f"cell{index}" for index in cell_indices])
    obs["truth"] = pd.Categorical.from_codes(class_indices, CELL_TYPES)
    obs["manual"] = obs["truth"].head(15)
    obs["leiden"] = pd.Categorical((cell_indices % 6).astype(str))
    obs["lineage"] = pd.Categorical(np.where(class_indices == 0, "B", "T"))
    obs["sample"] = pd.Categorical(rng.choice(["s1", "s2"], N_CELLS))
    obs["time"] = rng.random(N_CELLS)
    obs["selected"] = cell_indices < 250
    var = pd.DataFrame({"selected": np.arange(N_GENES) < 110}, index=[f"gene{index}" for index in range(N_GENES)])
    counts = sparse.csr_matrix(rng.poisson(np.where(is_marker, 12, 0.5)).astype(np.float32))
    adata = anndata.AnnData(counts, obs=obs, var=var)
    monkeypatch.chdir(tmp_path)
    io.write_data(adata, "data.h5ad")
    obs["manual"].dropna().rename("label").rename_axis("cell").to_csv("labels.csv")
    return adata


@pytest.fixture
def run_command(capsys):
    """Provide a function that runs `main`. Its first argument is split at spaces, and the others are not."""

    def run_main(command_line, *arguments):
        try:
            status = main([*command_line.split(), *map(str, arguments)])
        except SystemExit as system_exit:
            status = system_exit.code
        return CommandResult(status, *capsys.readouterr())

    return run_main
