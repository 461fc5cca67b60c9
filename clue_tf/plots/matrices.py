"""Heatmaps."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from clue_tf.errors import ClueError
from clue_tf.plots.style import COLOURS, as_text, axes_or_new, size_inches, tidy
from clue_tf.runs.finished import Run, RunLike, run_of
from clue_tf.runtime.explanation import Explanation

_WORDS_A_LINE = 50
_MOST_CLUSTERS = 10
_MOST_CLASSES_WITH_COUNTS = 20
_MOST_BARS = 30


def alignment(explanation: Explanation, layer: int = -1, ax: Axes | None = None) -> Axes:
    """Draw a heatmap of each token's share in each of CluE's clusters.

    Each row is named after its cluster's texts. Of more than ten clusters, it shows the nine that
    matter most here, and the sum of the others. A long text wraps onto several lines.
    This is the CluE paper's figure 6.

    Args:
        explanation: What `model.explain` returned for the text.
        layer: The alignment layer to show, counted from 0. By default, the last.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        ClueError: The model has no such layer, or the text has no words.
    """
    alignments = explanation.alignments
    if alignments is None or not len(alignments):
        raise ClueError("Only a CluE model with alignment layers has alignments.")
    if not -len(alignments) <= layer < len(alignments):
        raise ClueError(f"The model's layers are 0 to {len(alignments) - 1}, not {layer}.")
    shares = alignments[layer][:, alignments[layer].any(axis=0)]
    if not shares.size:
        raise ClueError("The text has no words to align.")
    shares, names = _rows_that_matter(shares, explanation.cluster_names)
    clusters, count = shares.shape
    lines = math.ceil(count / _WORDS_A_LINE)
    a_line = math.ceil(count / lines)
    # Each line is a strip of this many inches, with 0.9 inches below it for its words.
    strip = min(0.25 * clusters, 4 / lines**0.5)
    ax = axes_or_new(
        ax, max(0.24 * a_line + 1.6, 4.5) + 0.07 * max(map(len, names)), lines * (strip + 0.9) + 0.4
    )
    gap = clusters * 0.9 / strip  # The same 0.9 inches, in the units of the y axis.
    font = min(10, 60 * size_inches(ax)[0] / a_line)
    tops = np.arange(lines) * (clusters + gap)
    # A scale that ended at the largest share would make an alignment that says nothing look sure.
    scale = Normalize(0, 1)
    for top, start in zip(tops, range(0, count, a_line), strict=True):
        part = shares[:, start : start + a_line]
        extent = (-0.5, part.shape[1] - 0.5, top + clusters - 0.5, top - 0.5)
        image = ax.imshow(part, norm=scale, extent=extent, aspect="auto", interpolation="none")
        for column, token in enumerate(explanation.tokens[start : start + part.shape[1]]):
            where = (column + 0.2, top + clusters - 0.5 + 0.06 * gap)
            slant = {"rotation": 55, "ha": "right", "va": "center", "rotation_mode": "anchor"}
            ax.text(*where, as_text(token), slant, size=font)
    size = min(10, 65 * strip / clusters)
    ax.set_yticks((tops[:, None] + np.arange(clusters)).ravel(), names * lines, size=size)
    ax.set(xlim=(-0.5, a_line - 0.5), ylim=(tops[-1] + clusters - 0.5, -0.5), xticks=[])
    ax.set(ylabel="Cluster", title=f"Alignment in layer {layer % len(alignments)}", frame_on=False)
    ax.figure.colorbar(image, ax=ax, label="Share", shrink=1 / lines, aspect=10, pad=0.02)
    return ax


def _rows_that_matter(shares: np.ndarray, names: list[str] | None) -> tuple[np.ndarray, list[str]]:
    """Of many clusters, those with the largest shares keep their rows, and the others share one."""
    names = [as_text(f"{n} {name}".strip()) for n, name in enumerate(names or [""] * len(shares))]
    if len(shares) <= _MOST_CLUSTERS:
        return shares, names
    kept = np.sort(np.argsort(-shares.max(axis=1), kind="stable")[: _MOST_CLUSTERS - 1])
    others = np.delete(shares, kept, axis=0)
    names = [*(names[number] for number in kept), f"{len(others)} others"]
    return np.vstack([shares[kept], others.sum(axis=0)]), names


def confusion(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draw how often each label was predicted for each true one: the CluE paper's figure 5.

    Where a text can have several labels, it draws each label's misses and false alarms instead.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    run = run_of(run)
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
    rotation = 90 if margin > side / len(names) else 0
    ax.set_xticks(range(len(names)), names, size=font, rotation=rotation)
    ax.set(xlabel="Predicted label", ylabel="True label")
    if len(names) > _MOST_CLASSES_WITH_COUNTS:
        ax.grid(alpha=0.15)
        ax.figure.colorbar(image, ax=ax, label="Texts", shrink=0.4, format="%g")
        return ax
    for row, column in np.argwhere(counts):
        count = counts[row, column]
        colour = "white" if scale(count) > 0.6 else "black"
        ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=font - 1)
    return ax


def _misses_and_false_alarms(run: Run, ax: Axes | None) -> Axes:
    table = run.misses_and_false_alarms().head(_MOST_BARS)[::-1]
    ax, places = axes_or_new(ax, 7, 1.5 + 0.25 * len(table)), range(len(table))
    misses, alarms = table["misses"], table["false_alarms"]
    ax.barh(places, misses, color=COLOURS[0], label="Misses")
    ax.barh(places, alarms, left=misses, color=COLOURS[1], hatch="//", label="False alarms")
    ax.set_yticks(places, [as_text(label) for label in table.index])
    ax.set(xlabel="Texts")
    ax.legend(loc="lower right", frameon=False)
    return tidy(ax)
