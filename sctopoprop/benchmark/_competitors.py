"""The equivalent workflows of other tools. Each `prepare_*` function does the set-up and returns the call to time.

The tools are imported inside the functions, so that they add nothing to the peak memory of the other cases.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from anndata import AnnData

from sctopoprop import tl
from sctopoprop._anndata.keys import ResultKeys
from sctopoprop._core.graph.transitions import normalize_symmetrically
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods import stdd
from sctopoprop._core.methods.baselines import compute_spreading_scores
from sctopoprop._utils.typing import CSRMatrix
from sctopoprop.benchmark._workloads import Workload

type TimedCall = Callable[[], object]

RESULT_KEYS = ResultKeys()
TERMINAL_TYPES = ["type 1", "type 2"]  # the two fates of the continuum

# The settings of scanpy's standard workflow.
TARGET_SUM = 1e4
MAX_VARIABLE_GENES = 2000
MAX_SCALED_VALUE = 10
N_COMPONENTS = 50


def add_neighbor_graph(adata: AnnData) -> AnnData:
    """Store sctopoprop's graph under scanpy's keys, so that it and the competitor start from the same graph."""
    tl.neighbors(adata, stdd.ADJACENCY_GRAPH.n_neighbors)
    adata.obsp["connectivities"] = adata.obsp[RESULT_KEYS.connectivities]
    adata.obsp["distances"] = adata.obsp[RESULT_KEYS.distances]
    adata.uns["neighbors"] = adata.uns[RESULT_KEYS.neighbors_metadata]
    return adata


def prepare_scanpy_neighbors(workload: Workload) -> TimedCall:
    import scanpy as sc

    return partial(sc.pp.neighbors, workload.adata, metric="cosine", use="obsm.X_pca")


def prepare_label_spreading(workload: Workload) -> TimedCall:
    import scanpy as sc

    adata = workload.adata
    compute_neighbors = prepare_scanpy_neighbors(workload)

    def annotate_cells() -> None:
        if adata.n_vars:
            _log_normalize(adata)
            sc.pp.highly_variable_genes(adata, n_top_genes=min(MAX_VARIABLE_GENES, adata.n_vars), subset=True)
            sc.pp.scale(adata, zero_center=False, max_value=MAX_SCALED_VALUE)
            sc.pp.pca(adata, n_comps=N_COMPONENTS)
        compute_neighbors()
        labels = adata.obs["labels"].array
        scores = compute_spreading_scores(
            adata.obsp["connectivities"], TrainingLabels.from_codes(labels.codes, len(labels.categories))
        )
        adata.obs[RESULT_KEYS.label] = labels.categories[scores.argmax(axis=1)]

    return annotate_cells


def prepare_eigsh(workload: Workload) -> TimedCall:
    """Time only the eigensolver, with the arguments that `scanpy.tl.diffmap` passes to it."""
    from scipy.sparse.linalg import eigsh

    adjacency = add_neighbor_graph(workload.adata).obsp["connectivities"].astype(np.float64).sign()
    initial_vector = np.random.default_rng(0).standard_normal(adjacency.shape[0])
    return partial(eigsh, normalize_symmetrically(adjacency), k=stdd.STDDParams.n_modes, which="LM", v0=initial_vector)


def prepare_pseudotime_kernel(workload: Workload) -> TimedCall:
    from cellrank.kernels import PseudotimeKernel

    adata = add_neighbor_graph(workload.adata)
    return lambda: PseudotimeKernel(adata, "time").compute_transition_matrix("soft", show_progress_bar=False)


def add_transitions(adata: AnnData) -> AnnData:
    tl.transitions(adata, "time")
    return adata


def prepare_cellrank_fates(workload: Workload) -> TimedCall:
    """Start from the same transition matrix and terminal states. The solver is CellRank's default without PETSc."""
    from cellrank.estimators import GPCCA
    from cellrank.kernels import PrecomputedKernel

    adata = add_transitions(workload.adata)
    adata.X = CSRMatrix(adata.shape, dtype=np.float32)  # CellRank reads its dtype
    terminal_states = adata.obs["truth"].cat.set_categories(TERMINAL_TYPES)

    def compute_fates() -> None:
        estimator = GPCCA(PrecomputedKernel(adata, obsp_key=RESULT_KEYS.transitions))
        estimator.set_terminal_states(terminal_states)
        estimator.compute_fate_probabilities(use_petsc=False, show_progress_bar=False)

    return compute_fates


def prepare_celltypist(workload: Workload) -> TimedCall:
    import celltypist

    adata = workload.adata
    # The default solver fails with recent scikit-learn. SGD gives a linear model with the same prediction time.
    model = celltypist.train(_log_normalize(workload.read_reference()), "truth", use_SGD=True)

    def annotate_cells() -> None:
        result = celltypist.annotate(_log_normalize(adata), model)
        adata.obs[RESULT_KEYS.label] = result.predicted_labels["predicted_labels"]

    return annotate_cells


def _log_normalize(adata: AnnData) -> AnnData:
    import scanpy as sc

    sc.pp.normalize_total(adata, target_sum=TARGET_SUM)
    sc.pp.log1p(adata)
    return adata
