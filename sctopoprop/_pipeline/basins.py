"""Describes density basins by their cell types and marker genes."""

import numpy as np
import pandas as pd

from sctopoprop._core.topology.tomato import DensityClusters
from sctopoprop._domain.label_table import count_label_pairs, get_unassigned_name
from sctopoprop._pipeline.feature_cache import FeatureCache
from sctopoprop._pipeline.group_genes import GENE_SEPARATOR, create_gene_catalog, find_marker_genes
from sctopoprop._utils.arrays import split_by_group
from sctopoprop._utils.typing import FloatVector

MAX_LISTED_TYPES = 3
MIN_LISTED_FRACTION = 0.05
MAX_BASINS_WITH_GENES = 200  # the most prominent


def tabulate_basins(
    features: FeatureCache, clusters: DensityClusters, labels: pd.Categorical | None, noise_threshold: float | None
) -> pd.DataFrame:
    """Return a row per basin. `labels` has a value for every cell of the data set."""
    cell_indices = features.subset.indices
    n_basins = len(clusters.peak_cells)
    columns = {
        "n_cells": np.bincount(clusters.cluster_indices),
        "peak": cell_indices[clusters.peak_cells],
        "height": clusters.peak_densities,
        "prominence": clusters.prominences,
    }
    table = pd.DataFrame(columns, pd.Index(np.arange(n_basins).astype(str), name="basin"))
    if noise_threshold is not None:
        table["above_noise"] = clusters.prominences > noise_threshold
    if labels is not None:
        counts = count_label_pairs(
            pd.Categorical.from_codes(clusters.cluster_indices, table.index), labels[cell_indices]
        )
        names = pd.Index([*labels.categories, get_unassigned_name(labels.categories)]).astype(str)
        table["main_type"] = names[counts.argmax(axis=1)]
        table["types"] = [_format_types(row / row.sum(), names) for row in counts]
    if (catalog := create_gene_catalog(features.dataset)) is not None and n_basins > 1:
        groups = [cell_indices[rows] for rows in split_by_group(clusters.cluster_indices, n_basins)]
        markers = find_marker_genes(
            catalog, groups[:MAX_BASINS_WITH_GENES], cell_indices, features.seed, features.context
        )
        table["genes"] = [*map(GENE_SEPARATOR.join, markers), *[""] * (n_basins - len(markers))]
    return table


def _format_types(fractions: FloatVector, names: pd.Index) -> str:
    order = np.argsort(-fractions, kind="stable")[:MAX_LISTED_TYPES]
    listed = order[fractions[order] >= min(MIN_LISTED_FRACTION, fractions.max())]
    return ", ".join(f"{names[index]} ({fractions[index]:.0%})" for index in listed)
