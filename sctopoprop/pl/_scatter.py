"""Scatter plots of cells on a 2-D embedding."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array

from sctopoprop._anndata.results_reader import StoredAnnotation, has_annotation
from sctopoprop._domain.label_table import (
    get_unassigned_name,
)
from sctopoprop._utils.arrays import subsample
from sctopoprop._utils.typing import FloatMatrix, FloatVector, IndexArray
from sctopoprop.pl import _style as style
from sctopoprop.pl._colors import GRAY, get_type_colors
from sctopoprop.pl._inputs import (
    get_plot_coordinates,
)
from sctopoprop.pl._point_labels import add_label_obstacles, add_point_labels
from sctopoprop.pl._text import escape_text

MAX_POINTS = 60_000
MIN_POINTS_PER_GROUP = 200

# Marker areas in square points.
TOTAL_MARKER_AREA = 20_000
MIN_MARKER_AREA = 0.6
MAX_MARKER_AREA = 16
MIN_RARE_MARKER_AREA = 5

RARE_TYPE_FRACTION = 0.002  # rarer types would be invisible at the smallest marker area
MAX_GROUP_SAMPLE_SIZE = 200
CENTER_QUANTILE = 0.3  # a group's centre is the cell with the smallest such quantile of distances to the others


def subsample_points(
    group_codes: IndexArray, max_points: int = MAX_POINTS, min_points_per_group: int = MIN_POINTS_PER_GROUP
) -> IndexArray:
    """Return about `max_points` shuffled indices. Small groups are complete and come last, to be drawn on top."""
    rng = np.random.default_rng(0)
    base_probability = min(max_points / max(len(group_codes), 1), 1)
    n_groups = int(np.count_nonzero(np.bincount(group_codes + 1)))
    min_points_per_group = min(min_points_per_group, max_points // max(n_groups, 1))
    probabilities = np.clip(min_points_per_group / _get_group_sizes(group_codes), base_probability, 1)
    is_selected = rng.random(len(group_codes)) < probabilities
    indices = rng.permutation(np.flatnonzero(is_selected))
    return indices[np.argsort(probabilities[indices], kind="stable")]


def _get_group_sizes(group_codes: IndexArray) -> IndexArray:
    """Return the size of each element's group. The code -1 is a group too."""
    return np.bincount(group_codes + 1)[group_codes + 1]


class EmbeddingScatter:
    """The coordinates, colours and subsample of cells that all panels of a plot share. An annotation is optional.

    The last entry of `colors` and of `type_names` is that of unassigned cells, so the code -1 indexes it.
    """

    def __init__(self, adata: AnnData, key: str, basis: str | None) -> None:
        self.coordinates, self.basis_name = get_plot_coordinates(adata, key, basis)
        self.type_codes: IndexArray = np.full(adata.n_obs, -1)
        self.type_names: list[object] = []
        self.colors: FloatMatrix = to_rgba_array(GRAY)
        if has_annotation(adata, key):
            labels = StoredAnnotation(adata, key).labels
            self.type_codes = labels.codes.astype(int)
            self.type_names = [*labels.categories, get_unassigned_name(labels.categories)]
            self.colors = get_type_colors(adata, key, labels.categories)
        self.cell_indices = subsample_points(self.type_codes)
        area_per_cell = TOTAL_MARKER_AREA / max(len(self.cell_indices), 1)
        self.marker_area = float(np.clip(area_per_cell, MIN_MARKER_AREA, MAX_MARKER_AREA))

    def draw_cells(self, ax: Axes, cell_indices: IndexArray, **scatter_options: Any) -> PathCollection:
        """Draw the given cells, and label the axes."""
        basis_name = escape_text(self.basis_name)
        n_drawn = len(self.cell_indices)
        n_cells = len(self.coordinates)
        note = f"\n({n_drawn:,} of {n_cells:,} cells shown)" if n_drawn < n_cells else ""
        ax.set(xticks=[], yticks=[], xlabel=f"{basis_name} 1{note}", ylabel=f"{basis_name} 2")
        defaults: dict[str, Any] = {"s": self.marker_area, "linewidths": 0, "rasterized": True}
        x, y = self.coordinates[cell_indices].T
        return ax.scatter(x, y, **(defaults | scatter_options))

    def draw_types(self, ax: Axes, alpha: float = 1) -> None:
        """Draw the subsample, coloured by cell type."""
        codes = self.type_codes[self.cell_indices]
        is_rare = _get_group_sizes(codes) < RARE_TYPE_FRACTION * len(codes)
        areas = np.where(is_rare, max(self.marker_area, MIN_RARE_MARKER_AREA), self.marker_area)
        self.draw_cells(ax, self.cell_indices, s=areas, c=self.colors[codes], alpha=alpha)

    def draw_values(self, ax: Axes, values: FloatVector, label: str, **scatter_options: Any) -> None:
        """Draw the subsample, coloured by one value per cell, with a colour bar."""
        points = self.draw_cells(ax, self.cell_indices, c=values[self.cell_indices], **scatter_options)
        style.add_colorbar(ax, points, label)

    def get_center(self, cell_indices: IndexArray) -> FloatVector:
        """Return the coordinates of a central cell of a group. If the group is split, it is in the largest part."""
        coordinates = self.coordinates[subsample(cell_indices, MAX_GROUP_SAMPLE_SIZE, 0)]
        coordinates = coordinates[np.isfinite(coordinates).all(axis=1)]
        if not len(coordinates):
            return np.full(2, np.nan)
        distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
        return coordinates[np.quantile(distances, CENTER_QUANTILE, axis=1).argmin()]

    def draw_group_name(self, ax: Axes, cell_indices: IndexArray, name: object) -> None:
        """Write `name` beside a group of cells, clear of other names."""
        add_label_obstacles(ax, self.coordinates[subsample(cell_indices, MAX_GROUP_SAMPLE_SIZE, 0)])
        add_point_labels(ax, self.get_center(cell_indices)[None], [name])
