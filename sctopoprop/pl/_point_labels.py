"""Text labels for points, arranged so that they cover neither each other nor the points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox, IdentityTransform

from sctopoprop._utils.typing import FloatMatrix, FloatVector
from sctopoprop.pl._colors import FOREGROUND_COLOR
from sctopoprop.pl._style import FONT_SIZE, SMALL_FONT_SIZE
from sctopoprop.pl._text import format_names

# Sizes in points.
GRID_STEP = 2
LABEL_PADDING = 1.5
POINT_RADIUS = 1.5
LEADER_WIDTH = 0.4

LABEL_ZORDER = 5
BOX_STYLE = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
TEXT_STYLE: dict[str, Any] = {
    "size": FONT_SIZE,
    "bbox": BOX_STYLE,
    "ha": "center",
    "va": "center",
    "zorder": LABEL_ZORDER,
}


def add_point_labels(ax: Axes, coordinates: FloatMatrix, names: Iterable[object], **text_properties: Any) -> None:
    """Write each name near its point, and join the two by a line. Earlier names have priority."""
    layout = _get_layout(ax)
    for point, name in zip(coordinates, format_names(names), strict=True):
        if np.isfinite(point).all():
            label = ax.annotate(name, point, (0, 0), textcoords="offset points", **(TEXT_STYLE | text_properties))
            label.set_in_layout(False)
            layout.labels.append(label)


def add_label_obstacles(ax: Axes, coordinates: FloatMatrix) -> None:
    """Keep the labels of `ax` off further points."""
    layout = _get_layout(ax)
    layout.obstacles = np.vstack([layout.obstacles, coordinates])


def _get_layout(ax: Axes) -> LabelLayout:
    layout = next((artist for artist in ax.artists if isinstance(artist, LabelLayout)), None)
    if layout is None:
        layout = LabelLayout()
        ax.add_artist(layout)
    return layout


class LabelLayout(Artist):
    """Moves the labels of a panel just before they are drawn, because only then is the panel's size known."""

    zorder = LABEL_ZORDER - 1

    def __init__(self) -> None:
        super().__init__()
        self.labels: list[Annotation] = []
        self.obstacles: FloatMatrix = np.empty((0, 2))
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        ax: Any = self.axes
        # The user may have removed labels, or zoomed.
        labels = [label for label in self.labels if label.axes and ax.viewLim.contains(*label.xy)]
        if not labels:
            return
        scale: Any = renderer.points_to_pixels(1)
        for label in labels:
            label.set(visible=True, position=(0, 0))
        anchors = ax.transData.transform([label.xy for label in labels]) / scale
        sizes = np.array([label.get_window_extent(renderer).size for label in labels]) / scale
        obstacles = np.vstack([anchors, ax.transData.transform(self.obstacles) / scale])
        centers = arrange_boxes(anchors, sizes / 2 + LABEL_PADDING, obstacles, Bbox(ax.bbox.get_points() / scale))

        is_arranged = np.isfinite(centers[:, 0])
        for label, offset, is_visible in zip(labels, np.nan_to_num(centers - anchors), is_arranged, strict=True):
            label.set(visible=is_visible, position=offset)
        self._draw_leaders(renderer, scale * np.stack([anchors, centers], axis=1)[is_arranged])
        if not is_arranged.all():
            note = f"{np.sum(~is_arranged)} labels omitted"
            text = Text(1, 0, note, size=SMALL_FONT_SIZE, ha="right", va="top", transform=ax.transAxes)
            text.set_figure(ax.figure)
            text.draw(renderer)

    def _draw_leaders(self, renderer: RendererBase, segments: FloatMatrix) -> None:
        leaders = LineCollection(
            list(segments), colors=FOREGROUND_COLOR, linewidths=LEADER_WIDTH, transform=IdentityTransform()
        )
        leaders.set_figure(self.figure)
        leaders.draw(renderer)


def arrange_boxes(anchors: FloatMatrix, half_sizes: FloatMatrix, obstacles: FloatMatrix, bounds: Bbox) -> FloatMatrix:
    """Return for each box in turn the free centre within `bounds` that is nearest its anchor, or NaN if none is."""
    centers = np.vstack([obstacles, np.full(anchors.shape, np.nan)])
    extents = np.vstack([np.full(obstacles.shape, POINT_RADIUS), half_sizes])
    for index, anchor in enumerate(anchors, start=len(obstacles)):
        centers[index] = _find_free_center(anchor, extents[index], centers[:index], extents[:index], bounds)
    return centers[len(obstacles) :]


def _find_free_center(
    anchor: FloatVector, half_size: FloatVector, centers: FloatMatrix, half_sizes: FloatMatrix, bounds: Bbox
) -> FloatVector:
    x = np.arange(bounds.x0 + half_size[0], bounds.x1 - half_size[0], GRID_STEP)
    y = np.arange(bounds.y0 + half_size[1], bounds.y1 - half_size[1], GRID_STEP)
    min_distances = half_sizes + half_size
    x_overlaps = np.abs(x - centers[:, :1]) < min_distances[:, :1]
    y_overlaps = np.abs(y - centers[:, 1:]) < min_distances[:, 1:]
    # Two boxes overlap if they do on both axes, so the product counts the overlaps at each grid point.
    is_free = x_overlaps.T.astype(np.float32) @ y_overlaps.astype(np.float32) == 0
    if not is_free.any():
        return np.full(2, np.nan)
    distances = np.where(is_free, np.add.outer((x - anchor[0]) ** 2, (y - anchor[1]) ** 2), np.inf)
    x_index, y_index = np.unravel_index(distances.argmin(), distances.shape)
    return np.array([x[x_index], y[y_index]])
