import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse

import sctopoprop as stp

from . import dense_reference


def make_graph_adata(graph):
    embedding = np.random.default_rng(0).normal(size=(graph.shape[0], 5))
    return AnnData(obsp={"graph": graph}, obsm={"X_pca": embedding})


@pytest.mark.parametrize("n_cells", [400, 1500])
def test_spectral_modes_equal_dense_eigenpairs(n_cells):
    adata = stp.datasets.lineage(n_cells)
    eigenvalues, eigenvectors = dense_reference.compute_stdd_eigenpairs(adata)
    stp.tl.spectral_modes(adata)
    np.testing.assert_allclose(adata.uns["stp_modes"]["eigenvalues"], eigenvalues, atol=1e-8)
    np.testing.assert_allclose(np.abs(adata.obsm["X_stp_modes"].T @ eigenvectors), np.eye(len(eigenvalues)), atol=1e-4)


def test_spectral_modes_identical_components_give_repeated_eigenvalues():
    cycle_graph = sparse.coo_matrix(np.roll(np.eye(40), 1, axis=1))
    adata = make_graph_adata(sparse.block_diag([cycle_graph] * 30, "csr"))
    stp.tl.spectral_modes(adata, n_modes=80, neighbors_key="graph")
    modes = adata.obsm["X_stp_modes"]
    np.testing.assert_allclose(adata.uns["stp_modes"]["eigenvalues"], [1] * 30 + [np.cos(2 * np.pi / 40)] * 50)
    np.testing.assert_allclose(modes.T @ modes, np.eye(80), atol=1e-8)


def test_spectral_modes_path_graph_equals_closed_form():
    adata = make_graph_adata(sparse.eye(5000, k=1, format="csr"))
    stp.tl.spectral_modes(adata, n_modes=10, neighbors_key="graph")
    expected = np.cos(np.pi * np.arange(10) / (adata.n_obs - 1))
    np.testing.assert_allclose(adata.uns["stp_modes"]["eigenvalues"], expected, atol=1e-10)


def test_diagnostics_equal_dense_formulas():
    adata = stp.datasets.lineage(400)
    phi, psi = np.random.default_rng(0).normal(size=(2, adata.n_obs))
    actual = stp.tl.diagnostics(adata, "time", functions=(phi, psi))

    transitions = dense_reference.compute_stdd_transitions(adata)
    eigenvalues, modes = dense_reference.compute_stdd_eigenpairs(adata)
    transport = dense_reference.compute_truncated_transport(transitions, modes)
    phi_operator = modes.T @ np.diag(phi) @ modes
    psi_operator = modes.T @ np.diag(psi) @ modes
    non_normality = np.linalg.norm(transitions @ transitions.T - transitions.T @ transitions) / (transitions**2).sum()
    spectral_radius = dense_reference.STDD_ALPHA * np.abs(np.linalg.eigvals(transport)).max()
    commutator = phi_operator @ psi_operator - psi_operator @ phi_operator
    assert actual["non_normality"] == pytest.approx(non_normality)
    assert actual["spectral_radius"] == pytest.approx(spectral_radius)
    assert actual["commutator"] == pytest.approx(np.linalg.norm(commutator))
    np.testing.assert_allclose(actual["eigenvalues"], eigenvalues, atol=1e-8)
