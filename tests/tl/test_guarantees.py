"""The five guarantees of docs/methods.md, each on several seeds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ortho_group

import sctopoprop as stp
from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.spectral import Eigenpairs
from sctopoprop._core.inductive.nystrom import fit_nystrom_scorer
from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.methods.stdd import STDDClassifier
from sctopoprop._core.uncertainty.prediction_sets import fit_split_conformal

from .dense_reference import STDD_ALPHA, STDD_EPS, STDD_N_NEIGHBORS, normalize_symmetrically

N_CELLS = 150
N_MODES = 12
N_CLASSES = 4


@pytest.fixture(params=range(3))
def adata(request):
    adata = stp.datasets.lineage(N_CELLS, rng=request.param)
    stp.tl.transitions(adata, "time")
    stp.tl.spectral_modes(adata, n_modes=N_MODES)
    return adata


def create_stdd_classifier(adata, transitions, basis):
    return STDDClassifier(transitions, Eigenpairs(adata.uns["stp_modes"]["eigenvalues"], basis), ComputeContext())


def test_spectral_modes_truncation_is_best_low_rank_approximation(adata):
    """Guarantee 1."""
    adjacency = adata.obsp["stp_transitions"].toarray() > 0
    modes = adata.obsm["X_stp_modes"]
    low_pass = (np.eye(N_CELLS) + normalize_symmetrically(adjacency)) / 2
    residual = low_pass - modes @ np.diag((1 + adata.uns["stp_modes"]["eigenvalues"]) / 2) @ modes.T
    dropped_singular_values = np.linalg.svd(low_pass, compute_uv=False)[N_MODES:]
    assert np.linalg.norm(residual) == pytest.approx(np.linalg.norm(dropped_singular_values))
    assert np.linalg.norm(residual, 2) == pytest.approx(dropped_singular_values[0])


def test_diagnostics_commutator_vanishes_only_at_full_rank(adata):
    """Guarantee 2."""
    truncated = stp.tl.diagnostics(adata, "time", n_modes=N_MODES)
    full_rank = stp.tl.diagnostics(adata, "time", n_modes=N_CELLS)
    assert truncated["non_normality"] > 0.01
    assert truncated["commutator"] > 0.1
    assert full_rank["commutator"] < 1e-9


def test_stdd_scores_equal_diffusion_limit_in_any_basis(adata):
    """Guarantee 3."""
    transitions = adata.obsp["stp_transitions"]
    modes = adata.obsm["X_stp_modes"]
    codes = np.where(np.arange(N_CELLS) < 20, adata.obs["cell_type"].cat.codes, -1)
    labels = TrainingLabels.from_codes(codes, N_CLASSES)
    expected = np.zeros((N_CELLS, N_CLASSES))
    for _ in range(500):
        transported = (1 - STDD_EPS) * expected + STDD_EPS * transitions @ expected
        expected = modes @ (modes.T @ (STDD_ALPHA * transported + (1 - STDD_ALPHA) * labels.to_one_hot(N_CELLS)))
    for basis in (modes, modes @ ortho_group.rvs(N_MODES, random_state=0)):
        actual = create_stdd_classifier(adata, transitions, basis).fit(labels).decision_function()
        np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_stdd_spectral_radius_above_one_raises(adata):
    """The precondition of guarantee 3."""
    with pytest.raises(stp.InputError, match="spectral radius"):
        create_stdd_classifier(adata, 3 * adata.obsp["stp_transitions"], adata.obsm["X_stp_modes"])


def test_nystrom_extension_interpolates_scores(adata):
    """Guarantee 4."""
    embedding = adata.obsm["X_pca"]
    scores = np.random.default_rng(0).normal(size=(N_CELLS, 3))
    context = ComputeContext()
    scorer = fit_nystrom_scorer(embedding, scores, "euclidean", STDD_N_NEIGHBORS, context)
    index = scorer.build_index(context)
    for query in (embedding + 0.5, embedding + 1000):
        weights = scorer.compute_weights(index.query(query, context)).toarray()
        assert weights.min() >= 0
        np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    narrow_scorer = replace(scorer, bandwidth=1e-3)
    weights = narrow_scorer.compute_weights(index.query(embedding, context))
    actual = narrow_scorer.decision_function(embedding, weights, context)
    np.testing.assert_allclose(actual, scores, atol=1e-6)


@pytest.mark.parametrize(("n_calibration_cells", "coverage"), [(9, 0.9), (30, 0.9), (20, 0.7), (5, 0.9)])
def test_split_conformal_sets_reach_coverage(n_calibration_cells, coverage):
    """Guarantee 5. Averaged over every choice of the test cell, exchangeability makes the bound exact."""
    rng = np.random.default_rng(n_calibration_cells)
    n_cells = n_calibration_cells + 1
    for _ in range(10):
        probabilities = rng.dirichlet(np.ones(6), n_cells)
        class_indices = rng.integers(6, size=n_cells)
        is_covered = []
        for test_index in range(n_cells):
            calibration_mask = np.arange(n_cells) != test_index
            calibration = fit_split_conformal(
                probabilities[calibration_mask], class_indices[calibration_mask], None, False
            )
            is_covered.append(calibration.predict_sets(probabilities, coverage)[test_index, class_indices[test_index]])
        assert np.mean(is_covered) >= coverage
