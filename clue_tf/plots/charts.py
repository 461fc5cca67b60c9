"""Line and bar charts: the losses, how far the probabilities can be trusted, and the bytes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, PercentFormatter, StrMethodFormatter

from clue_tf.errors import ClueError
from clue_tf.metrics import LEAST_CONSIDERED
from clue_tf.metrics.intervals import wilson
from clue_tf.model_file.saved_model import bytes_by_part, model_path
from clue_tf.plots.style import COLOURS, MARKERS, as_text, axes_or_new, tidy
from clue_tf.runs.finished import RunLike, RunPath, run_of

_LOSSES = {
    "classification_loss": "Classification",
    "cluster_loss": "Clustering",
    "reconstruction_loss": "Reconstruction",
    "kl_loss": "KL",
    "alignment_loss": "Alignment",
    "contrastive_loss": "Contrastive",
    "holdout_loss": "Holdout",
    "redundancy_loss": "Redundancy",
}
_FEWEST_TEXTS = 5  # A bin with fewer texts is too noisy to draw.


def losses(run: RunLike, ax: Axes | None = None) -> Axes:
    """Plot each loss term over the steps of training, and the holdout's cross-entropy.

    A term is shown before its weight (λ) is applied.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        ClueError: The model is not a network.
    """
    history = run_of(run).history
    if "classification_loss" not in history:
        raise ClueError("Only a network has loss curves. This run's model is a linear one.")
    ax = axes_or_new(ax, 6, 4)
    every = max(len(history) // 8, 1)
    for (column, name), colour, marker in zip(_LOSSES.items(), COLOURS, MARKERS, strict=False):
        if column in history:
            style = marker + ("--" if name == "Holdout" else "-")
            ax.plot(history["step"], history[column], style, c=colour, label=name, markevery=every)
    ax.set(yscale="log", xlabel="Step", ylabel="Loss")
    ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return tidy(ax)


def reliability(run: RunLike, ax: Axes | None = None) -> Axes:
    """Plot the share of right answers against their probability: a reliability diagram.

    It has ten bins, each with its 95% interval. A calibrated model lies on the diagonal.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    run = run_of(run)
    ax = axes_or_new(ax, 6, 4)
    # A run also records the true labels that the model ruled out, which would skew the curve.
    least = 0 if run.task.is_exclusive else LEAST_CONSIDERED
    answers = run.decisions[run.decisions["probability"] >= least]
    bins = answers.groupby(np.minimum(answers["probability"] * 10, 9).astype(int))
    sizes, sureness, right = bins.size(), bins["probability"].mean(), bins["has"].mean()
    shown = sizes >= min(_FEWEST_TEXTS, sizes.max())
    low, high = wilson(bins["has"].sum(), sizes)
    errors = [(right - low)[shown], (high - right)[shown]]
    ax.plot([0, 1], [0, 1], ":", color=COLOURS[-1], label="Calibrated")
    ax.errorbar(sureness[shown], right[shown], errors, fmt="o-", c=COLOURS[0], label="This model")
    ax.set(xlabel="Probability of the predicted label", ylabel="Share that is right")
    ax.set(xlim=(0, 1.02), ylim=(0, 1.02))
    ax.legend(loc="upper left", frameon=False)
    return _in_percent(ax)


def precision_coverage(run: RunLike, ax: Axes | None = None) -> Axes:
    """Plot how many answers are right, as a falling threshold lets the model answer more texts.

    Args:
        run: A run folder, or a model from `clue_tf.from_keras`.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    abstention, ax = run_of(run).abstention, axes_or_new(ax, 6, 4)
    coverage, precision = abstention.curve(abstention.thresholds())
    shown = coverage >= 0.02  # The precision of the first few answers is only noise.
    ax.plot(coverage[shown], precision[shown], color=COLOURS[0])
    marked = np.array([0.9, 0.7, 0.5])
    for threshold, x, y, marker in zip(marked, *abstention.curve(marked), MARKERS, strict=False):
        if not np.isnan(y):
            ax.plot(x, y, marker, color=COLOURS[1], label=f"Threshold {threshold}")
    ax.set(xlabel="Coverage: texts answered", ylabel="Precision: labels right", xlim=(0, 1.02))
    if len(ax.lines) > 1:
        ax.legend(loc="lower left", frameon=False)
    return _in_percent(ax)


def file_size(model: RunPath, ax: Axes | None = None) -> Axes:
    """Plot how many bytes each part of a model file takes.

    Args:
        model: A `.clue` file, or a run folder.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.
    """
    parts = bytes_by_part(model_path(model))
    ax = axes_or_new(ax, 6, 0.3 * len(parts) + 1)
    bars = ax.barh([as_text(part) for part in parts], list(parts.values()), color=COLOURS[0])
    ax.bar_label(bars, fmt="{:,.0f}", padding=3)
    ax.invert_yaxis()
    ax.margins(x=0.2)
    ax.locator_params("x", nbins=4)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set(xlabel=f"Bytes, {sum(parts.values()):,} in all")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _in_percent(ax: Axes) -> Axes:
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return tidy(ax)
