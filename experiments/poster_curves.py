"""The poster's curves, which `python -m experiments.poster curves` draws."""

import argparse
import json

from matplotlib.figure import Figure

from clue_tf.datasets.sources import short_name
from clue_tf.plots.style import COLOURS, MARKERS, tidy
from experiments.poster_runs import CENTRE, FASTER, run
from experiments.report import RESULTS, TABLES

SWEEPS = {
    "max_words": ((1000, 3000, 10_000), ("se", "ce", "cae", "me")),
    "num_clusters": ((4, 32, 100), ("ce", "cae", "me")),
    "width": ((2, 8, 16), ("se",)),
    "own_words": ((100, 500, 2000), ("me",)),
}
CURVE_STEPS = 2500


def curves(options: argparse.Namespace) -> None:
    """Holdout accuracy as one setting moves from the recipe's shape."""

    def score(source: str, embedding: str, key: str, value: int) -> float:
        moved = {} if value == CENTRE[key] else {key: value}  # so the sweeps share that run
        shape = moved | FASTER | {"max_steps": CURVE_STEPS}
        return round(100 * run(source, embedding, shape, options.out)["holdout_accuracy"], 2)

    file = TABLES.with_name("poster-curves.json")
    scores = json.loads(file.read_text()) if file.exists() else {}
    for source in options.sources:
        scores[short_name(source)] = {
            key: {
                embedding: {value: score(source, embedding, key, value) for value in values}
                for embedding in embeddings
            }
            for key, (values, embeddings) in SWEEPS.items()
        }
        file.write_text(json.dumps(scores) + "\n")
        plot_curves(scores).savefig(RESULTS.with_name("poster-curves.png"), dpi=100)


def plot_curves(scores: dict) -> Figure:
    figure = Figure(figsize=(11, 0.4 + 2.6 * len(scores)), layout="constrained")
    grid = figure.subplots(len(scores), len(SWEEPS), sharey="row", squeeze=False)
    embeddings = SWEEPS["max_words"][1]
    for (name, sweeps), row in zip(scores.items(), grid, strict=True):
        row[0].set_ylabel(f"{name}: holdout accuracy, %")
        for ax, (key, lines) in zip(row, sweeps.items(), strict=True):
            for embedding, points in lines.items():
                n, values = embeddings.index(embedding), [f"{int(each):,}" for each in points]
                style = {"color": COLOURS[n], "marker": MARKERS[n], "label": embedding.upper()}
                ax.plot(values, list(points.values()), **style)
            tidy(ax).set_xlabel(key)
    figure.legend(handles=grid[0, 0].lines, loc="outside upper center", ncols=4, frameon=False)
    return figure
