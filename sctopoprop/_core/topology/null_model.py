"""Noise thresholds from data without structure: one Gaussian with the covariance of the embedding, as in SigClust."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.graph.weights import compute_fuzzy_connectivities
from sctopoprop._core.neighbors.search import MAPPING_SEARCH, find_neighbors
from sctopoprop._core.preprocessing.smoothing import smooth_embedding
from sctopoprop._core.topology.persistence import PersistenceParams, compute_h0_deaths, compute_h1_diagram
from sctopoprop._core.topology.tomato import estimate_log_density, find_density_clusters
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import FloatMatrix


@dataclass(frozen=True)
class NullParams:
    n_simulations: Chosen[int] = 19  # data without structure exceed their maximum with probability 1 / 20
    max_points: Chosen[int] = 10_000
    persistence: PersistenceParams = PersistenceParams(max_exact_points=500, search=MAPPING_SEARCH)


def simulate_noise_thresholds(
    points: FloatMatrix,
    n_neighbors: int,
    metric: str,
    seed: int,
    context: ComputeContext,
    params: NullParams = NullParams(),
    *,
    with_loops: bool,
) -> dict[str, float]:
    """Return the longest finite interval in any simulation, for the keys "h0", "basins" and, if requested, "h1"."""
    sample = subsample(points, params.max_points, seed).astype(float)
    mean = sample.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(sample - mean, full_matrices=False)
    factor = singular_values[:, None] * axes / np.sqrt(len(sample) - 1)

    def simulate_maxima(rng: np.random.Generator) -> dict[str, float]:
        noise = (mean + rng.standard_normal((len(sample), len(factor))) @ factor).astype(np.float32)
        graph = compute_fuzzy_connectivities(
            find_neighbors(noise, n_neighbors, metric, seed, context, params.persistence.search), context
        )
        smoothed = smooth_embedding(noise, graph, context)
        clusters = find_density_clusters(smoothed.transition_matrix, estimate_log_density(smoothed, context), 0)
        lengths = {"h0": compute_h0_deaths(noise, seed, context, params.persistence), "basins": clusters.prominences}
        if with_loops:
            lengths["h1"] = np.diff(compute_h1_diagram(noise, seed, context, params.persistence))
        return {name: float(values[np.isfinite(values)].max(initial=0)) for name, values in lengths.items()}

    maxima = context.map(simulate_maxima, np.random.default_rng(seed).spawn(params.n_simulations))
    return {name: max(simulation[name] for simulation in maxima) for name in maxima[0]}
