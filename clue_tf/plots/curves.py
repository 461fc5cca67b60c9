"""Training's losses, and how far the probabilities can be trusted."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, PercentFormatter

from clue_tf.errors import ClueError
from clue_tf.metrics import LEAST_CONSIDERED
from clue_tf.metrics.intervals import wilson
from clue_tf.plots.style import COLOURS, MARKERS, axes_or_new, tidy
from clue_tf.runs.finished import FinishedRun, RunPath

_LOSSES = {
    "classification_loss": "Classification",
    "cluster_loss": "Clustering",
    "reconstruction_loss": "Reconstruction",
    "kl_loss": "KL",
    "holdout_loss": "Holdout",
    "redundancy_loss": "Redundancy",
}
_FEWEST_TEXTS = 5  # for a point of a curve


def losses(run: RunPath, ax: Axes | None = None) -> Axes:
    """Each loss term before its λ is applied, and the holdout's cross-entropy."""
    if "classification_loss" not in (history := FinishedRun.of(run).history):
        raise ClueError("Only a network has loss curves. This run's model is a linear one.")
    ax = axes_or_new(ax, 6, 4)
    for (column, name), colour, marker in zip(_LOSSES.items(), COLOURS, MARKERS, strict=False):
        if column in history:
            style, every = marker + ("--" if name == "Holdout" else "-"), max(len(history) // 8, 1)
            ax.plot(history["step"], history[column], style, c=colour, label=name, markevery=every)
    ax.set(yscale="log", xlabel="Step", ylabel="Loss")
    ax.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return tidy(ax)


def reliability(run: RunPath, ax: Axes | None = None) -> Axes:
    """Accuracy against the predicted label's probability, in ten bins, with 95% intervals."""
    answers, ax = _considered(run), axes_or_new(ax, 6, 4)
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


def precision_coverage(run: RunPath, ax: Axes | None = None) -> Axes:
    """How many answers are right, as a falling threshold lets the model answer more texts."""
    abstention, ax = FinishedRun.of(run).abstention, axes_or_new(ax, 6, 4)
    coverage, precision = abstention.curve(abstention.thresholds())
    shown = coverage >= 0.02  # the first few answers are only noise
    ax.plot(coverage[shown], precision[shown], color=COLOURS[0])
    marked = np.array([0.9, 0.7, 0.5])
    for threshold, x, y, marker in zip(marked, *abstention.curve(marked), MARKERS, strict=False):
        if not np.isnan(y):
            ax.plot(x, y, marker, color=COLOURS[1], label=f"Threshold {threshold}")
    ax.set(xlabel="Coverage: texts answered", ylabel="Precision: labels right", xlim=(0, 1.02))
    if len(ax.lines) > 1:
        ax.legend(loc="lower left", frameon=False)
    return _in_percent(ax)


def _considered(run: RunPath) -> pd.DataFrame:
    """A run also records the true labels that the model ruled out, which would skew a curve."""
    run = FinishedRun.of(run)
    least = 0 if run.task.is_exclusive else LEAST_CONSIDERED
    return run.decisions[run.decisions["probability"] >= least]


def _in_percent(ax: Axes) -> Axes:
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return tidy(ax)
