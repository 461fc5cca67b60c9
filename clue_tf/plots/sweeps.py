"""A search's scores along each of its axes: the CluE paper's figures 3a and 3b."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clue_tf.files import replacing
from clue_tf.plots.style import COLOURS, as_text, tidy
from clue_tf.runs.finished import trial_estimates


def save_sweeps(
    trials: pd.DataFrame, keys: list[str], measure: str, holdout_rows: int, folder: Path
) -> None:
    """Write KEY.png for each key that took several values."""
    trials = trials.dropna(subset="holdout_score")
    for key in keys:
        if trials[key].nunique(dropna=False) > 1:
            with replacing(folder / f"{key}.png") as temporary:
                sweep(trials, key, measure, holdout_rows).savefig(temporary, dpi=120)


def sweep(trials: pd.DataFrame, key: str, measure: str, holdout_rows: int) -> Figure:
    """Plot the best trial's holdout score for each value of the setting `key`."""
    places, values = pd.factorize(trials[key], sort=True, use_na_sentinel=False)
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    ax, best = tidy(figure.subplots()), trials["holdout_score"].groupby(places).max()
    estimates = trial_estimates(trials, measure, holdout_rows)
    winners = trials["holdout_score"].reset_index(drop=True).groupby(places).idxmax()
    repeated = len(trials) > len(values)
    if repeated:
        ax.plot(places, trials["holdout_score"], ".", color="#999999", label="Each trial")
    ax.plot(best.index, best, "o-", color=COLOURS[0], label="The best" if repeated else None)
    # Without the band, the axis would stretch noise into a trend.
    lows, highs = [estimates[n].low for n in winners], [estimates[n].high for n in winners]
    name = f"95% interval on {holdout_rows:,} rows"
    ax.fill_between(best.index, lows, highs, alpha=0.15, lw=0, label=name)
    names = ["none" if pd.isna(value) else as_text(str(value)) for value in values]
    ax.set_xticks(range(len(values)), names, rotation=90 if len("".join(names)) > 40 else 0)
    ax.set(xlabel=key, ylabel=f"Holdout {measure.replace('_', ' ')}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    return figure
