"""Plot accuracy against file size for `--max-size`, quantized fastText and a pruned SVM.

    python -m experiments.sizes DATA... [--plot docs/sizes.png]

All three get the same training rows, choose their settings on the same holdout, and are scored on
the test split. Finished results are kept in `--out` and skipped.
"""

import argparse
import json
import shlex
from pathlib import Path

import numpy as np

import clue_tf
from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.sources import read_training_rows, short_name
from experiments.peers import Candidate, pruned_svm, quantized_fasttext
from experiments.process import SHUFFLED, metrics_of
from experiments.report import keep_table

KIB = (10, 25, 50, 100, 250)
NAMES = {"ag_news": "AG News", "dbpedia": "DBpedia", "banking77": "Banking77"}
PEERS = {"Pruned SVM": pruned_svm, "Quantized fastText": quantized_fasttext}
STYLES = {
    "clue_tf": {"color": "#0072b2", "marker": "o", "linewidth": 2.5},
    "Pruned SVM": {"color": "#d55e00", "marker": "s"},
    "Quantized fastText": {"color": "#777777", "marker": "^"},
}

Points = dict[str, dict]  # for each budget that a model fits: its bytes and accuracies


def accuracy(candidate: Candidate, rows: Rows) -> float:
    return float(np.mean(np.array(candidate.predict(rows.texts)) == np.array(rows.labels)))


def ours(source: str, out: Path) -> Points:
    # No final pass, since the peers do not train on the holdout either.
    options = [SHUFFLED, "--set=final_pass=no"]
    arguments = (shlex.join([source, f"--max-size={kib}KiB", *options]) for kib in KIB)
    return {str(k): metrics_of(a, 0, out / f"{k}KiB") for k, a in zip(KIB, arguments, strict=True)}


def peer(name: str, source: str, out: Path) -> Points:
    path = out / f"{name.lower().replace(' ', '-')}.json"
    if not path.exists():
        data = clue_tf.prepare(source, max_size="50KiB", holdout_by="shuffle")
        train = read_training_rows(source, Request()).take(data.corpus.split.train_numbers)
        points: Points = {}
        for budget, candidate in PEERS[name](train, [1024 * kib for kib in KIB]):
            kib = str(budget // 1024)
            holdout = accuracy(candidate, data.corpus.split.holdout) if candidate else 0
            if holdout > points.get(kib, {}).get("holdout_accuracy", 0):
                test = accuracy(candidate, data.corpus.split.test)
                points[kib] = {"holdout_accuracy": holdout, "test_accuracy": test}
                points[kib] |= {"model_bytes": candidate.size}
        path.write_text(json.dumps(points))
    return json.loads(path.read_text())


def plot(results: dict[str, dict[str, Points]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.6 * max(len(results), 2), 3.2), layout="constrained")
    grid = figure.subplots(1, len(results), squeeze=False)
    for axes, (source, models) in zip(grid[0], results.items(), strict=True):
        for name, points in models.items():
            pairs = ((p["model_bytes"] / 1024, 100 * p["test_accuracy"]) for p in points.values())
            axes.plot(*zip(*sorted(pairs), strict=True), label=name, **STYLES[name])
        ours = [100 * point["test_accuracy"] for point in models["clue_tf"].values()]
        axes.set_ylim(max(axes.get_ylim()[0], min(ours) - 8), None)
        axes.set(xscale="log", xlabel="File size, KiB")
        axes.set_title(f"{source}\n{models['clue_tf']['50']['train_rows']:,} rows", size=10)
        axes.set_xticks(KIB, map(str, KIB))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].set_ylabel("Test accuracy, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("runs", "sizes"))
    parser.add_argument("--plot", type=Path, default=Path("runs", "sizes", "sizes.png"))
    arguments = parser.parse_args()
    results, table = {}, []
    for source in arguments.sources:
        out = arguments.out / short_name(source)
        models = {"clue_tf": ours(source, out)} | {name: peer(name, source, out) for name in PEERS}
        results[short_name(source)] = models
        for name, points in models.items():
            scores = {kib: f"{100 * point['test_accuracy']:.2f}" for kib, point in points.items()}
            row = {f"{kib} KiB": scores.get(str(kib), "Does not fit") for kib in KIB}
            table.append(
                {"Data and model": f"{NAMES.get(short_name(source), source)}, {name}"} | row
            )
    plot(results, arguments.plot)
    keep_table("sizes", table)


if __name__ == "__main__":
    main()
