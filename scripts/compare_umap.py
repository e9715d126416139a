"""Print a table that compares `tl.compute_umap` with `scanpy.tl.umap` on the same graph.

Usage: python scripts/compare_umap.py FILE.h5ad ...   Each file needs obs["cell_type"] and obsm["X_pca"].
"""

import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time

import numpy as np
import scanpy as sc
from anndata import AnnData, read_h5ad
from scipy import stats
from scipy.spatial import KDTree

import sctopoprop as stp

N_NEIGHBORS = 15
LAYOUTS: dict[str, Callable[[AnnData], None]] = {
    "X_stp_umap": lambda adata: stp.tl.compute_umap(adata, n_jobs=1),
    "X_umap": lambda adata: sc.tl.umap(adata, use="obsp.stp_connectivities"),
}


def measure_layout(adata: AnnData, key: str) -> list[float]:
    """Return the kNN accuracy in 2-D, its mean over types, the neighbor recall, and the CPU seconds."""
    start_time = process_time()
    LAYOUTS[key](adata)
    duration = process_time() - start_time
    neighbors = KDTree(adata.obsm[key]).query(adata.obsm[key], N_NEIGHBORS + 1)[1][:, 1:]
    codes = adata.obs["cell_type"].cat.codes.to_numpy()
    is_correct = stats.mode(codes[neighbors], axis=1).mode == codes
    balanced_accuracy = np.mean([is_correct[codes == code].mean() for code in np.unique(codes)])
    graph_neighbors = adata.obsp["stp_distances"].indices.reshape(adata.n_obs, -1)
    recall = (graph_neighbors[:, :, None] == neighbors[:, None, :]).any(axis=2).mean()
    return [100 * is_correct.mean(), 100 * balanced_accuracy, 100 * recall, duration]


def main(paths: list[Path]) -> None:
    print("| Data | Cells | Accuracy | Mean over types | Neighbour recall | CPU seconds |\n|---|---|---|---|---|---|")
    for path in paths:
        source = read_h5ad(path, backed="r")
        adata = AnnData(obs=source.obs[["cell_type"]], obsm={"X_pca": source.obsm["X_pca"]})
        stp.tl.neighbors(adata, N_NEIGHBORS, n_jobs=1)
        pairs = zip(*(measure_layout(adata, key) for key in LAYOUTS), strict=True)
        columns = " | ".join(f"{actual:.1f} ({baseline:.1f})" for actual, baseline in pairs)
        print(f"| `{path.stem}` | {adata.n_obs:,} | {columns} |", flush=True)


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
