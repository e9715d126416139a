"""Persistence-based density clustering (ToMATo; Chazal et al. 2013)."""

from dataclasses import dataclass

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.arrays import compute_squared_norms
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.sparse import repeat_per_nonzero
from sctopoprop._utils.typing import CSRMatrix, FloatVector, IndexArray


@dataclass(frozen=True)
class DensityParams:
    min_prominence: Chosen[float] = 0.15  # in log density
    min_variance: Chosen[float] = 1e-6
    diffusion_alpha: Chosen[float] = 0.7
    diffusion_steps: Chosen[int] = 2


@dataclass(frozen=True, eq=False)
class DensityClusters:
    """The clusters in order of descending prominence. One that is adjacent to no denser cluster has the saddle -inf."""

    cluster_indices: IndexArray  # per cell
    peak_cells: IndexArray
    peak_densities: FloatVector
    saddle_densities: FloatVector

    @property
    def prominences(self) -> FloatVector:
        return self.peak_densities - self.saddle_densities


def estimate_log_density(
    embedding: SmoothedEmbedding, context: ComputeContext, params: DensityParams = DensityParams()
) -> FloatVector:
    """Return minus the log local variance of the smoothed coordinates, which is high where the graph has a gap."""
    operator = embedding.get_device_arrays(context).transitions
    norms = context.map_row_blocks(lambda rows: compute_squared_norms(embedding.smoothed[rows]), embedding.n_cells)
    variances = operator @ norms - compute_squared_norms(operator @ embedding.smoothed)
    log_density = -np.log(np.maximum(variances, params.min_variance))
    return operator.diffuse(log_density, params.diffusion_alpha, params.diffusion_steps)


def find_density_clusters(graph: CSRMatrix, density: FloatVector, min_prominence: float) -> DensityClusters:
    """Assign cells to density peaks, and merge peaks of low prominence. `graph` is symmetric, without empty rows."""
    from scipy.cluster.hierarchy import DisjointSet

    n_cells = len(density)
    cells_by_density = np.argsort(density, kind="stable")
    ranks = np.empty(n_cells, np.int32)
    ranks[cells_by_density] = np.arange(n_cells)
    densest_neighbor_ranks = np.maximum.reduceat(ranks[graph.indices], graph.indptr[:-1])
    peaks = _find_roots(cells_by_density[np.maximum(densest_neighbor_ranks, ranks)]).astype(np.int32)

    peak_list = np.unique(peaks).tolist()
    components = DisjointSet(peak_list)
    highest_peaks = {peak: peak for peak in peak_list}  # by the representative of each component
    saddles = np.full(n_cells, -np.inf)
    merge_targets = np.arange(n_cells)
    for pair, saddle_rank in _list_saddles(graph, peaks, ranks):
        if components.connected(*pair):
            continue
        lower_end, higher_end = sorted(pair, key=lambda peak: ranks[highest_peaks[components[peak]]])
        lower_peak = highest_peaks[components[lower_end]]
        higher_peak = highest_peaks[components[higher_end]]
        saddle = float(density[cells_by_density[saddle_rank]])
        saddles[lower_peak] = saddle
        if density[lower_peak] - saddle < min_prominence:
            merge_targets[lower_peak] = higher_end
        components.merge(*pair)
        highest_peaks[components[lower_peak]] = higher_peak

    merged_peaks = _find_roots(merge_targets)[peaks]
    kept_peaks = np.unique(merged_peaks)
    kept_peaks = kept_peaks[np.lexsort((-density[kept_peaks], saddles[kept_peaks] - density[kept_peaks]))]
    cluster_by_peak = np.empty(n_cells, int)
    cluster_by_peak[kept_peaks] = np.arange(len(kept_peaks))
    return DensityClusters(cluster_by_peak[merged_peaks], kept_peaks, density[kept_peaks], saddles[kept_peaks])


def _find_roots(parents: IndexArray) -> IndexArray:
    """Return the root of each node of a forest, by pointer jumping."""
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents


def _list_saddles(graph: CSRMatrix, peaks: IndexArray, ranks: IndexArray) -> list[tuple[tuple[int, int], int]]:
    """Return each pair of adjacent peaks with the density rank of its highest saddle, in descending order of rank."""
    n_cells = len(peaks)
    edges = np.flatnonzero(repeat_per_nonzero(graph, peaks) < peaks[graph.indices])
    sources = np.searchsorted(graph.indptr, edges, side="right") - 1
    targets = graph.indices[edges]
    pair_codes, edge_pairs = np.unique(peaks[sources].astype(int) * n_cells + peaks[targets], return_inverse=True)
    saddle_ranks = np.zeros(len(pair_codes), np.int32)
    np.maximum.at(saddle_ranks, edge_pairs, np.minimum(ranks[sources], ranks[targets]))
    order = np.argsort(-saddle_ranks, kind="stable")
    pairs = [divmod(code, n_cells) for code in pair_codes[order].tolist()]
    return list(zip(pairs, saddle_ranks[order].tolist(), strict=True))
