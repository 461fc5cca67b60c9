"""Heatmaps."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from clue_tf.errors import ClueError
from clue_tf.plots.style import COLOURS, as_text, axes_or_new, size_inches, tidy
from clue_tf.runs.finished import FinishedRun, RunPath
from clue_tf.runtime.explanation import Explanation

_WORDS_A_LINE = 50
_MOST_CLASSES_WITH_COUNTS = 20
_MOST_BARS = 30


def alignment(explanation: Explanation, layer: int = -1, ax: Axes | None = None) -> Axes:
    """Each token's share in each cluster, in one layer: the CluE paper's figure 6.

    A long text wraps onto several lines.
    """
    alignments = explanation.alignments
    if alignments is None or not len(alignments):
        raise ClueError("Only a CluE model with alignment layers has alignments.")
    if not -len(alignments) <= layer < len(alignments):
        raise ClueError(f"The model's layers are 0 to {len(alignments) - 1}, not {layer}.")
    shares = alignments[layer][:, alignments[layer].any(axis=0)]
    if not (count := shares.shape[1]):
        raise ClueError("The text has no words to align.")
    lines, clusters = -(-count // _WORDS_A_LINE), len(shares)
    a_line = -(-count // lines)
    strip = min(0.25 * clusters, 4 / lines**0.5)  # inches, as is the inch below it for the words
    ax = axes_or_new(ax, max(0.24 * a_line + 1.6, 4.5), lines * (strip + 0.9) + 0.4)
    gap, font = clusters * 0.9 / strip, min(10, 60 * size_inches(ax)[0] / a_line)
    tops = np.arange(lines) * (clusters + gap)
    scale = Normalize(0, shares.max())  # up to 1, the shares of many clusters would all be dark
    for top, start in zip(tops, range(0, count, a_line), strict=True):
        part = shares[:, start : start + a_line]
        extent = (-0.5, part.shape[1] - 0.5, top + clusters - 0.5, top - 0.5)
        image = ax.imshow(part, norm=scale, extent=extent, aspect="auto", interpolation="none")
        for column, token in enumerate(explanation.tokens[start : start + part.shape[1]]):
            where = (column + 0.2, top + clusters - 0.5 + 0.06 * gap)
            slant = {"rotation": 55, "ha": "right", "va": "center", "rotation_mode": "anchor"}
            ax.text(*where, as_text(token), slant, size=font)
    ticks = np.arange(0, clusters, -(-clusters // max(int(6 * strip), 1)))
    ax.set_yticks((tops[:, None] + ticks).ravel(), [str(tick) for tick in ticks] * lines)
    ax.set(xlim=(-0.5, a_line - 0.5), ylim=(tops[-1] + clusters - 0.5, -0.5), xticks=[])
    ax.set(ylabel="Cluster", title=f"Alignment in layer {layer % len(alignments)}", frame_on=False)
    ax.figure.colorbar(image, ax=ax, label="Share", shrink=1 / lines, aspect=10, pad=0.02)
    return ax


def confusion(run: RunPath, ax: Axes | None = None) -> Axes:
    """How often each label was predicted for each true one: the CluE paper's figure 5.

    Where a text can have several labels, it shows the labels' misses and false alarms.
    """
    run = FinishedRun.of(run)
    if not run.task.is_exclusive:
        return _misses_and_false_alarms(run, ax)
    table = run.confusion()
    counts, names = table.to_numpy(), [as_text(label) for label in table.index]
    side = min(max(0.45 * len(names), 3), 3 + 0.11 * len(names), 20)
    margin = 0.07 * max(map(len, names))
    ax = axes_or_new(ax, side + margin + 1.6, side + margin + 0.5)
    # On a linear scale the diagonal would leave the mistakes blank.
    scale = LogNorm(0.5, max(counts.max(), 2))
    image = ax.imshow(np.ma.masked_equal(counts, 0), "Blues", scale, interpolation="none")
    font = min(10, 68 * min(size_inches(ax)) / len(names))
    ax.set_yticks(range(len(names)), names, size=font)
    ax.set_xticks(range(len(names)), names, size=font, rotation=90 * (margin > side / len(names)))
    ax.set(xlabel="Predicted label", ylabel="True label")
    if len(names) > _MOST_CLASSES_WITH_COUNTS:
        ax.grid(alpha=0.15)
        ax.figure.colorbar(image, ax=ax, label="Texts", shrink=0.4, format="%g")
        return ax
    for row, column in product(range(len(names)), repeat=2):
        if count := counts[row, column]:
            colour = "white" if scale(count) > 0.6 else "black"
            ax.text(
                column, row, f"{count:,}", ha="center", va="center", color=colour, size=font - 1
            )
    return ax


def _misses_and_false_alarms(run: FinishedRun, ax: Axes | None) -> Axes:
    table = run.misses_and_false_alarms().head(_MOST_BARS)[::-1]
    ax, places = axes_or_new(ax, 7, 1.5 + 0.25 * len(table)), range(len(table))
    ax.barh(places, table["misses"], color=COLOURS[0], label="Misses")
    alarms: dict[str, Any] = {"color": COLOURS[1], "hatch": "//", "label": "False alarms"}
    ax.barh(places, table["false_alarms"], 0.8, table["misses"], **alarms)
    ax.set_yticks(places, [as_text(label) for label in table.index])
    ax.set(xlabel="Texts")
    ax.legend(loc="lower right", frameon=False)
    return tidy(ax)
