"""A hierarchical clustering of the cells. It does not depend on the labels, so it is computed once."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sctopoprop._backend.context import ComputeContext
from sctopoprop._core.linalg.lda import fit_lda
from sctopoprop._core.mapping.clusters import ClusterParams, Microclusters, find_microclusters
from sctopoprop._core.preprocessing.smoothing import SmoothedEmbedding
from sctopoprop._utils.arrays import normalize_rows, sample_indices
from sctopoprop._utils.params import Chosen
from sctopoprop._utils.typing import BoolMask, FloatMatrix, IndexArray


@dataclass(frozen=True)
class ClusterTreeParams:
    sample_size: Chosen[int] = 10_000
    leaves: ClusterParams = ClusterParams(size=10, min_population_size=6)


@dataclass(frozen=True, eq=False)
class ClusterTree:
    """Its leaves are microclusters. Sizes and means are those of the sampled cells.

    Distances are between *directions*: smoothed coordinates that are whitened by the noise and scaled to unit length.
    """

    embedding: SmoothedEmbedding
    whitening: FloatMatrix
    leaves: Microclusters
    sample_directions: FloatMatrix
    leaf_means: FloatMatrix
    node_masks: BoolMask  # (n_nodes, n_leaves): the leaves, and then the merges in order

    def compute_directions(self, rows: IndexArray | slice) -> FloatMatrix:
        return _compute_directions(self.whitening, self.embedding.smoothed[rows])

    def average_leaves(self, node_masks: BoolMask, leaf_values: FloatMatrix) -> FloatMatrix:
        """Return the mean over the cells of each node, from the means of the leaves."""
        weights = node_masks * self.leaves.sizes.astype(np.float32)
        return weights / weights.sum(axis=-1, keepdims=True) @ leaf_values

    def cut_into_groups(self, n_groups: int) -> IndexArray:
        """Return a group per leaf, from undoing the last `n_groups - 1` merges."""
        n_leaves = len(self.leaf_means)
        remaining = self.node_masks[: max(2 * n_leaves - n_groups, n_leaves)]
        return np.unique(remaining[::-1].argmax(axis=0), return_inverse=True)[1]


def build_cluster_tree(
    embedding: SmoothedEmbedding, seed: int, context: ComputeContext, params: ClusterTreeParams = ClusterTreeParams()
) -> ClusterTree:
    """Join k-means clusters by average linkage. The noise is the offset of a cell from its neighborhood."""
    from scipy.cluster.hierarchy import linkage

    sample = sample_indices(embedding.n_cells, params.sample_size, seed)
    noise = embedding.scaled[sample] - embedding.get_neighborhood_means(sample)
    whitening = fit_lda(noise, np.zeros(len(sample), int), 1).whitening
    transform = partial(_compute_directions, whitening)
    leaves = find_microclusters(
        embedding.smoothed, embedding.transition_matrix, sample, seed, context, params.leaves, transform
    )
    sample_directions = transform(embedding.smoothed[sample])
    leaf_means = leaves.compute_means(sample_directions)
    node_masks = list(np.eye(len(leaf_means), dtype=bool))
    if len(leaf_means) > 1:
        for left, right in linkage(leaf_means, "average")[:, :2].astype(int):
            node_masks.append(node_masks[left] | node_masks[right])
    return ClusterTree(embedding, whitening, leaves, sample_directions, leaf_means, np.array(node_masks))


def _compute_directions(whitening: FloatMatrix, coordinates: FloatMatrix) -> FloatMatrix:
    return normalize_rows(coordinates @ whitening)
