"""A search's scores along each of its axes: the CluE paper's figures 3a and 3b."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clue_tf.files import replacing
from clue_tf.plots.style import COLOURS, as_text, tidy


def save_sweeps(trials: pd.DataFrame, keys: list[str], measure: str, folder: Path) -> None:
    """Write KEY.png for each key that took several values."""
    trials = trials.dropna(subset="holdout_score")
    for key in keys:
        places, values = pd.factorize(trials[key], sort=True, use_na_sentinel=False)
        if len(values) < 2:
            continue
        figure = Figure(figsize=(5.5, 3.6), layout="constrained")
        ax, best = tidy(figure.subplots()), trials["holdout_score"].groupby(places).max()
        ax.plot(places, trials["holdout_score"], ".", color="#999999", label="Each trial")
        ax.plot(best.index, best, "o-", color=COLOURS[0], label="The best")
        names = ["none" if pd.isna(value) else as_text(str(value)) for value in values]
        ax.set_xticks(range(len(values)), names, rotation=90 if len("".join(names)) > 40 else 0)
        ax.set(xlabel=key, ylabel=f"Holdout {measure.replace('_', ' ')}")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        if len(trials) > len(values):
            ax.legend(frameon=False)
        with replacing(folder / f"{key}.png") as temporary:
            figure.savefig(temporary, dpi=120)
