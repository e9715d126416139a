"""The direction of the transitions, from `time_key`, `root` or `transitions_key`."""

import numpy as np

from sctopoprop._core.graph.pseudotime import compute_pseudotime
from sctopoprop._core.graph.transitions import compute_transition_matrix
from sctopoprop._core.methods.protocol import Direction
from sctopoprop._core.methods.stdd import ADJACENCY_GRAPH
from sctopoprop._domain.dataset import CellSubset, find_cell_index, scale_time
from sctopoprop._domain.label_table import get_type_indices
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.label_preparation import PreparedLabels
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import format_examples
from sctopoprop._utils.typing import CSRMatrix, IndexArray


def compute_direction(features: FeatureCache, labels: PreparedLabels | None = None) -> Direction:
    """`root` can name a cell type only if `labels` are given."""
    config = features.config.direction
    time = features.dataset.covariates.time
    if config.time_key is not None and time is not None:
        return Direction(time=scale_time(time[features.subset.indices], config.time_key))
    if config.root is None:
        return Direction(transition_matrix=features.precomputed_transitions)
    roots, other_cells = _find_root_candidates(features, labels)
    pseudotime = features.get_or_compute(
        "pseudotime",
        lambda: compute_pseudotime(features.get_graph(ADJACENCY_GRAPH), roots, other_cells, features.context),
        roots,
        other_cells,
    )
    return Direction(time=pseudotime)


def expand_transition_matrix(matrix: CSRMatrix, subset: CellSubset) -> CSRMatrix:
    """Return a copy over all cells, in which an excluded cell has a self-loop."""
    return compute_transition_matrix(subset.expand_graph(matrix)).sorted_indices()


def _find_root_candidates(features: FeatureCache, labels: PreparedLabels | None) -> tuple[IndexArray, IndexArray]:
    """Return the cells that can be the root, and the cells that it should be far from."""
    root = features.config.direction.root
    cell_names = features.dataset.cell_names
    classes = () if labels is None else labels.classes
    root_class = get_type_indices([root], classes)[0]
    if labels is not None and root_class >= 0:
        is_root_type = labels.fine_labels.class_indices == root_class
        return labels.fine_labels.cell_indices[is_root_type], labels.fine_labels.cell_indices[~is_root_type]
    if isinstance(root, str) and root not in cell_names:
        raise InputError(f"root={root!r} is neither a cell nor a labelled type ({format_examples(classes, 20)}).")
    position = features.subset.find_position(find_cell_index(cell_names, root))
    if position is None:
        raise InputError(f"The root cell {root!r} is masked out or has no counts.")
    return np.array([position]), np.array([position])
