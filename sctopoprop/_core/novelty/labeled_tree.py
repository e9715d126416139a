"""The statistics of the nodes of a cluster tree that depend on the labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sctopoprop._core.labels import TrainingLabels
from sctopoprop._core.novelty.cluster_tree import ClusterTree
from sctopoprop._core.novelty.params import PopulationParams
from sctopoprop._utils.arrays import (
    EPSILON,
    compute_group_means,
    compute_squared_distances,
    compute_squared_norms,
    normalize_scores,
    split_by_group,
)
from sctopoprop._utils.typing import BoolMask, FloatMatrix, FloatVector, IndexArray


@dataclass(frozen=True, eq=False)
class LabeledTree:
    """A cluster tree with the labels and the predicted classes. Functions of nodes take their leaf masks."""

    tree: ClusterTree
    labels: TrainingLabels
    independent_counts: IndexArray  # of each class's labels; weak ones come from one cluster or marker set
    predicted_classes: IndexArray
    batch_codes: IndexArray | None
    seed: int
    params: PopulationParams = PopulationParams()

    @cached_property
    def label_counts(self) -> FloatMatrix:
        """With the shape (n_leaves, n_classes)."""
        return self._count_pairs(self.tree.leaves.codes[self.labels.cell_indices], self.labels.class_indices)

    def get_known_directions(self, nodes: BoolMask) -> FloatMatrix:
        """Return the directions of the labels outside all of the nodes, and the mean label of each class."""
        is_outside = ~nodes.any(axis=0)[self.tree.leaves.codes[self._label_sample.cell_indices]]
        return np.vstack([self._label_directions[is_outside], self._label_means[self.labels.class_counts > 0]])

    def find_candidates(self) -> BoolMask:
        """Return the nodes with no manual label, and at most `max_weak_label_fraction` of any class's weak ones."""
        leaves = self.tree.leaves
        nodes = self.tree.node_masks
        has_manual_label = nodes[:, np.unique(leaves.codes[self.labels.cell_indices[self.labels.is_manual]])].any(
            axis=1
        )
        counts = nodes @ self.label_counts
        expected_counts = nodes @ leaves.sizes / leaves.sizes.sum() * len(self.labels)
        limits = self.params.max_weak_label_fraction * np.minimum(expected_counts[:, None], self.labels.class_counts)
        has_weak_labels = (counts > limits).any(axis=1)
        return nodes[~has_manual_label & ~has_weak_labels & (nodes @ leaves.sizes >= leaves.params.min_population_size)]

    def compute_statistics(self, nodes: BoolMask) -> tuple[FloatVector, IndexArray]:
        """Return `n * separation * isolation` for each node, and its nearest class."""
        separations = self.compute_separations(nodes)
        nearest_classes = separations.argmin(axis=1)
        separations = separations.min(axis=1)
        label_counts = self._effective_counts[nearest_classes] * self.compute_batch_coverage(nodes)
        label_counts = np.maximum(label_counts, self.params.min_label_count)
        sizes = self.tree.leaves.sizes
        fractions = nodes @ sizes / sizes.sum()
        isolations = np.minimum(np.sqrt(fractions / self.compute_conductances(nodes)), self.params.max_isolation)
        return label_counts * separations * isolations, nearest_classes

    def compute_separations(self, nodes: BoolMask) -> FloatMatrix:
        """Return the squared distance from each node to each class's nearest label outside it, per variance.

        The variances of the node, of the class's labels, and of the median class's cells around its labels add up.
        That is the lower median, because a new class inflates the variance of the class that it is predicted as.
        """
        labels = self._label_sample
        means = self.tree.average_leaves(nodes, self.tree.leaf_means)
        distances = compute_squared_distances(means, self._label_directions)
        distances[nodes[:, self.tree.leaves.codes[labels.cell_indices]]] = np.inf
        nearest = np.full((len(nodes), labels.n_classes), np.inf)
        for class_index, members in enumerate(split_by_group(labels.class_indices, labels.n_classes)):
            # With many labels a higher rank is used, for robustness. The manual ones are also ranked alone.
            for group in filter(len, (members, members[labels.is_manual[members]])):
                rank = (len(group) - 1) // self.params.max_label_count
                group_distances = np.partition(distances[:, group], rank, axis=1)[:, rank]
                nearest[:, class_index] = np.minimum(nearest[:, class_index], group_distances)

        residuals = self._label_directions - self._label_means[labels.class_indices]
        squared_sums = np.bincount(labels.class_indices, compute_squared_norms(residuals), labels.n_classes)
        label_variances = squared_sums / np.maximum(labels.class_counts - 1, 1)
        cell_residuals = self.tree.sample_directions - self._label_means[self._sample_classes]
        class_sizes = self._class_sizes.sum(axis=0)
        cell_sums = np.bincount(self._sample_classes, compute_squared_norms(cell_residuals), labels.n_classes)
        typical_variance = np.quantile(cell_sums[class_sizes > 0] / class_sizes[class_sizes > 0], 0.5, method="lower")
        node_variances = np.maximum(1 - compute_squared_norms(means), 0)  # directions have unit length
        return nearest / (node_variances[:, None] + label_variances + typical_variance + EPSILON)

    def compute_conductances(self, nodes: BoolMask) -> FloatVector:
        """Return the probability that one step of the random walk leads from each node to its best-connected class."""
        leaves = self.tree.leaves
        outflows = (nodes @ leaves.flows * ~nodes) @ normalize_scores(self._class_sizes)
        return (outflows.max(axis=1) + self.params.prior_outflow) / (nodes @ leaves.sizes)

    def compute_batch_coverage(self, nodes: BoolMask) -> FloatVector:
        """Return the density of labels in the batches of each node, relative to that in all cells and at most 1."""
        if self.batch_codes is None:
            return np.ones(len(nodes))
        batch_sizes = np.bincount(self.batch_codes)
        label_counts = np.bincount(self.batch_codes[self.labels.cell_indices], minlength=len(batch_sizes))
        densities = label_counts / np.maximum(batch_sizes, 1) * len(self.batch_codes) / len(self.labels)
        leaves = self.tree.leaves
        leaf_densities = leaves.compute_means(densities[self.batch_codes[leaves.sample_indices], None])[:, 0]
        return np.minimum(self.tree.average_leaves(nodes, leaf_densities), 1)

    def compute_shift_score(self, node: BoolMask, nearest_class: int) -> float:
        """Return the t statistic of how far the other classes lie from their labels, in the direction of the node.

        It is high if the labels come from one batch or condition, and the node from another.
        """
        is_other = self._label_sample.class_indices != nearest_class
        if is_other.sum() < 2:
            return 0.0
        classes = self._label_sample.class_indices[is_other]
        direction = self.tree.average_leaves(node, self.tree.leaf_means) - self._label_means[nearest_class]
        leaf_weights = normalize_scores(self._class_sizes.T * ~node + EPSILON * self.label_counts.T)
        shifts = (leaf_weights @ self.tree.leaf_means @ direction)[classes]
        shifts -= self._label_directions[is_other] @ direction
        n_labels = self._effective_counts[np.unique(classes)].sum()
        return float(shifts.mean() / (shifts.std() + EPSILON) * np.sqrt(n_labels))

    @cached_property
    def _label_sample(self) -> TrainingLabels:
        return self.labels.subsample(self.params.label_sample_size, self.seed)

    @cached_property
    def _label_directions(self) -> FloatMatrix:
        return self.tree.compute_directions(self._label_sample.cell_indices)

    @cached_property
    def _label_means(self) -> FloatMatrix:
        return compute_group_means(self._label_directions, self._label_sample.class_indices, self.labels.n_classes)

    @cached_property
    def _effective_counts(self) -> FloatVector:
        return np.clip(self.independent_counts, self.params.min_label_count, self.params.max_label_count)

    @cached_property
    def _sample_classes(self) -> IndexArray:
        return self.predicted_classes[self.tree.leaves.sample_indices]

    @cached_property
    def _class_sizes(self) -> FloatMatrix:
        return self._count_pairs(self.tree.leaves.sample_codes, self._sample_classes)

    def _count_pairs(self, leaf_codes: IndexArray, class_indices: IndexArray) -> FloatMatrix:
        shape = (len(self.tree.leaf_means), self.labels.n_classes)
        pair_codes = np.ravel_multi_index((leaf_codes, class_indices), shape)
        return np.bincount(pair_codes, minlength=np.prod(shape)).reshape(shape).astype(np.float32)
