import anndata as ad
import numpy as np
import pytest

import sctopoprop as stp


@pytest.fixture
def adata(make_blobs_adata, select_labels):
    """Return three separated types, with five labels each in obs["given"]."""
    adata = make_blobs_adata((60, 50, 40))
    adata.obs["given"] = select_labels(adata)
    adata.obs["sample"] = np.resize(["s1", "s2"], adata.n_obs)
    return adata


@pytest.fixture
def annotated_adata(adata):
    stp.tl.propagate(adata, "given", find_unknown=False)
    return adata


@pytest.fixture
def reload_adata(tmp_path):
    def write_and_read(adata, mode="memory"):
        if mode == "lazy":
            adata.write_zarr(tmp_path / "data.zarr")
            return ad.experimental.read_lazy(tmp_path / "data.zarr")
        adata.write_h5ad(tmp_path / "data.h5ad")
        return ad.read_h5ad(tmp_path / "data.h5ad", backed="r" if mode == "backed" else None)

    return write_and_read
