"""Tick labels for names at integer coordinates. They are thinned when the axis is too short for all of them."""

import math
from collections.abc import Sequence

from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator

from sctopoprop._utils.arrays import EPSILON


def set_name_ticks(axis: Axis, labels: Sequence[str], min_spacing: float) -> None:
    """Label the coordinates 0, 1, ... with `labels`, at least `min_spacing` inches apart."""
    locator = NameLocator(len(labels), min_spacing)
    axis.set_major_locator(locator)
    axis.set_major_formatter(NameFormatter(labels, locator))


class NameLocator(Locator):
    """Ticks at the smallest integer step that fits the current length of the axis."""

    axis: Axis

    def __init__(self, n_names: int, min_spacing: float) -> None:
        self._n_names = n_names
        self._min_spacing = min_spacing

    def __call__(self) -> Sequence[float]:
        return list(range(0, self._n_names, self.compute_step()))

    def compute_step(self) -> int:
        ax = self.axis.axes
        origin, unit = ax.transData.transform([(0, 0), (1, 1)])
        spacing = abs(unit - origin)[0 if self.axis is ax.xaxis else 1] / ax.figure.dpi
        return max(math.ceil(self._min_spacing / max(spacing, EPSILON)), 1)


class NameFormatter(Formatter):
    """The labels of a `NameLocator`. The axis's offset text states if some are omitted."""

    def __init__(self, labels: Sequence[str], locator: NameLocator) -> None:
        self._labels = labels
        self._locator = locator

    def __call__(self, x: float, pos: int | None = None) -> str:
        index = round(x)
        return self._labels[index] if 0 <= index < len(self._labels) else ""

    def get_offset(self) -> str:
        step = self._locator.compute_step()
        return f"1 in {step} named" if step > 1 and len(self._labels) > 1 else ""
