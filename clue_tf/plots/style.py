"""What keeps the plots legible."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from clue_tf.terminal import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers also differ in shape.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = "osv^D<P>*phd"

_LONGEST_NAME = 32
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
_LINE_TO_POINT = {"arrowstyle": "-", "linewidth": 0.5}
# The places where a name may go, counted in its own width and height from its point. They are in
# order of preference, and the first is just above the point.
_SHIFTS = sorted(
    product((0, 0.5, -0.5, 1, -1), range(-9, 10)),
    key=lambda to: 4 * abs(to[0]) + abs(to[1] - 0.6),
)


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def as_text(name: str) -> str:
    """A user's word or label, on one short line that Matplotlib will not read as mathematics."""
    name = printable(" ".join(name.split()))
    if len(name) > _LONGEST_NAME:  # Labels that begin alike tend to differ at the end.
        name = f"{name[: _LONGEST_NAME // 2]}…{name[1 - _LONGEST_NAME // 2 :]}"
    return name.replace("$", r"\$")


def size_inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.3)
    return ax


class Names:
    """Writes names at points, moving aside or leaving out those that would overlap."""

    def __init__(self, ax: Axes) -> None:
        ax.autoscale_view()
        self._ax = ax
        self._taken: list[Bbox] = []

    def keep_clear(self, point: np.ndarray, size: float) -> None:
        """Write no name over a marker of this size at `point`."""
        centre, half = self._ax.transData.transform(point), size * self._ax.figure.dpi / 144
        self._taken.append(Bbox([centre - half, centre + half]))

    def add(
        self, names: Iterable[str], points: np.ndarray, size: float, tries: int | None = None
    ) -> None:
        """Write each name at the first free place near its point, of at most `tries` places."""
        ax, pixels = self._ax, size * self._ax.figure.dpi / 72
        style: dict[str, Any] = {"size": size, "ha": "center", "va": "center", "bbox": _BACKING}
        for name, point in zip(map(as_text, names), points, strict=True):
            extent = np.array([0.58 * (len(name) + 1), 1.2]) * pixels
            for shift in _SHIFTS[:tries]:
                centre = ax.transData.transform(point) + shift * extent
                centre = centre.clip(ax.bbox.min + extent / 2, ax.bbox.max - extent / 2)
                box = Bbox([centre - extent / 2, centre + extent / 2])
                if not box.count_overlaps(self._taken):
                    self._taken.append(box)
                    place = ax.transData.inverted().transform(centre)
                    is_far = abs(shift[0]) == 1 or abs(shift[1]) > 1
                    line = _LINE_TO_POINT if is_far else None
                    ax.annotate(name, tuple(point), tuple(place), arrowprops=line, **style)
                    break
