from pathlib import Path

import numpy as np
import pytest

import sctopoprop as stp

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.mark.parametrize(
    ("destination", "path"), [("-o out.h5ad", "out.h5ad"), ("-o out.zarr", "out.zarr"), ("--in-place", "data.h5ad")]
)
def test_annotate_data_without_embedding_stores_umap_of_its_graph(adata, run_command, destination, path):
    options = "--batch-key sample --mask-obs selected --seed 3 --key-added fine"
    assert run_command(f"annotate data.h5ad --labels manual {options} {destination}").status == 0
    stp.tl.compute_umap(adata, batch_key="sample", mask_obs="selected", rng=3)
    np.testing.assert_array_equal(stp.io.read_data(path).obsm["X_fine_umap"], adata.obsm["X_stp_umap"])


@pytest.mark.parametrize(
    ("obsm_key", "flag", "expected"), [("X_tsne", "", False), ("spatial", "", True), ("spatial", "--no-umap", False)]
)
def test_annotate_stores_umap_unless_disabled_or_embedded(adata, run_command, obsm_key, flag, expected):
    adata.obsm[obsm_key] = np.random.default_rng(0).random((adata.n_obs, 2))
    stp.io.write_data(adata, "mapped.h5ad")
    assert run_command(f"annotate mapped.h5ad --labels manual -o out.h5ad {flag}").status == 0
    assert ("X_stp_umap" in stp.io.read_data("out.h5ad").obsm) == expected


def test_annotate_table_output_computes_no_umap(adata, run_command):
    result = run_command("annotate data.h5ad --labels manual -o out.csv")
    assert Path("out.csv").exists()
    assert "UMAP" not in result.stderr
    assert "UMAP" in run_command("annotate data.h5ad --labels manual -o out.h5ad").stderr
