"""Plot accuracy against file size for `--max-size`, beside its peers.

    python -m experiments.sizes [TASK...] [--plot FILE]

All get the same training rows, choose their settings on the same holdout, and are scored on the
test split. CLUE_DATA must hold the data. Finished results are kept in `--out` and skipped.
"""

import argparse
import json
import os
import shlex
from functools import partial
from pathlib import Path

import numpy as np

import clue_tf
from clue_tf.datasets.corpus import Rows
from clue_tf.preparation.split import Split
from clue_tf.runs.finished import BEFORE_FINAL_PASS
from experiments.peers import frozen_encoder, pruned_svm, quantized_fasttext
from experiments.process import metrics_of
from experiments.report import keep_table

DATA = Path(os.environ.get("CLUE_DATA", "."))
TASKS = {
    "banking77": ("Banking77", "banking77", "both"),
    "sst2": ("SST-2", "sst2", "both"),
    "dbpedia-title": ("DBpedia titles", "dbpedia", "title"),
}
BUDGETS = {"10 KiB": 10, "50 KiB": 50, "250 KiB": 250, "1 MiB": 1024, "8 MiB": 8192}
UNLIMITED = "No budget"
PEERS = {"Pruned SVM": pruned_svm, "Quantized fastText": quantized_fasttext}
STYLES = {
    "clue_tf": {"color": "#0072b2", "marker": "o", "linewidth": 2.5},
    "Pruned SVM": {"color": "#d55e00", "marker": "s"},
    "Quantized fastText": {"color": "#777777", "marker": "^"},
}
FROZEN = "Frozen encoder, 87 MiB"

Points = dict[str, dict]  # for each budget that a model fits: its bytes and accuracies


def accuracy(model, rows: Rows) -> float:
    return float(np.mean(np.array(model.predict(rows.texts)) == np.array(rows.labels)))


def kept(path: Path, compute) -> dict:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def ours(source: list[str], budget: str, split: Split, out: Path) -> dict:
    """The peers do not train on the holdout, so the model before the final pass is scored too."""
    folder, limit = out / budget.replace(" ", ""), BUDGETS.get(budget)
    metrics = metrics_of(shlex.join(source + [f"--max-size={limit}KiB"] * bool(limit)), 0, folder)
    before = folder / BEFORE_FINAL_PASS
    return kept(
        folder.with_suffix(".json"),
        lambda: {
            "model_bytes": before.stat().st_size,
            "test_accuracy": accuracy(clue_tf.load(before), split.test),
            "final_accuracy": metrics["test_accuracy"],
            "model": name_of(json.loads((folder / "config.json").read_text())),
            "minutes": metrics["command_seconds"] / 60,
        },
    )


def name_of(config: dict) -> str:
    if config["model"].startswith("compact"):
        return config["model"]
    return "LSTM" if config["encoder"] == "lstm" else f"Encoder, {config['weight_bits']} bits"


def peer(name: str, split: Split) -> Points:
    points, names = {}, {1024 * kib: budget for budget, kib in BUDGETS.items()}
    for size, candidate in PEERS[name](split.train, [*names]):
        holdout = accuracy(candidate, split.holdout) if candidate else 0
        if holdout > points.get(names[size], {}).get("holdout_accuracy", 0):
            scores = {"holdout_accuracy": holdout, "test_accuracy": accuracy(candidate, split.test)}
            points[names[size]] = scores | {"model_bytes": candidate.size}
    return points


def measured(task: str, out: Path) -> dict[str, Points]:
    _, folder, field = TASKS[task]
    split = clue_tf.prepare(DATA / folder, field=field).corpus.split
    source = [str(DATA / folder), f"--field={field}"]
    models = {"clue_tf": {each: ours(source, each, split, out) for each in (*BUDGETS, UNLIMITED)}}
    for name in PEERS:
        models[name] = kept(out / f"{name}.json", partial(peer, name, split))
    frozen = kept(
        out / "frozen.json",
        lambda: {"test_accuracy": accuracy(frozen_encoder(split.train), split.test)},
    )
    return models | {FROZEN: {UNLIMITED: frozen}}


def table(title: str, models: dict[str, Points]) -> list[dict[str, str]]:
    def row(name: str, points: Points, cell) -> dict[str, str]:
        cells = {key: cell(points[key]) if key in points else "" for key in (*BUDGETS, UNLIMITED)}
        return {"Data and model": f"{title}, {name}"} | cells

    def percent(key: str):
        return lambda point: f"{100 * point[key]:.2f}"

    own = models["clue_tf"]
    return [
        row("the choice", own, lambda point: f"{point['model']}, {point['minutes']:.1f} min"),
        row("the saved file", own, percent("final_accuracy")),
        *(row(name, points, percent("test_accuracy")) for name, points in models.items()),
    ]


def plot(results: dict[str, dict[str, Points]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.1 * max(len(results), 2), 3.3), layout="constrained")
    grid = figure.subplots(1, len(results), squeeze=False)
    for axes, (title, models) in zip(grid[0], results.items(), strict=True):
        for name, style in STYLES.items():
            points = models[name].values()
            pairs = ((p["model_bytes"] / 1024, 100 * p["test_accuracy"]) for p in points)
            axes.plot(*zip(*sorted(pairs), strict=True), label=name, **style)
        frozen = 100 * models[FROZEN][UNLIMITED]["test_accuracy"]
        axes.axhline(frozen, color="#009e73", linestyle="--", label=FROZEN)
        axes.set(xscale="log", xlabel="File size", title=title, xlim=(7, 40_000))
        axes.set_xticks([10, 100, 1024, 25 * 1024], ["10 KiB", "100 KiB", "1 MiB", "25 MiB"])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0, 0].set_ylabel("Test accuracy, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--out", type=Path, default=Path("runs", "sizes"))
    parser.add_argument("--plot", type=Path, default=Path("runs", "sizes", "sizes.png"))
    arguments = parser.parse_args()
    results = {TASKS[t][0]: measured(t, arguments.out / t) for t in arguments.tasks or TASKS}
    plot(results, arguments.plot)
    keep_table("sizes", [row for each in results.items() for row in table(*each)])


if __name__ == "__main__":
    main()
