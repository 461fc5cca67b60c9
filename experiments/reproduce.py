"""Rebuild the CluE paper's tables 1 and 2, and write them into docs/papers/reproducing.md.

    python -m experiments.reproduce [--tasks TASK...] [--models MODEL...] [--seeds SEED...]
    python -m experiments.reproduce --full
    python -m experiments.reproduce --tables-only

Each finished cell is a small file in `--results`, and is skipped. By default it runs the matrix
that two cores can; `--full` is the paper's, with GloVe and no time limit.
"""

import argparse
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev
from subprocess import CalledProcessError
from typing import NamedTuple

import numpy as np

import clue_tf
from experiments.process import metrics_of
from experiments.report import hardware, markdown_table

ROOT = Path(__file__).parents[1]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Task(NamedTuple):
    source: str
    field: str
    statistics: tuple[int, ...]  # table 1: classes, training and test rows, words, mean length
    minutes: int | None = None  # a cell's limit on two cores; without one, only `--full` runs it


TASKS = {
    "ag-titles": Task("ag_news", "title", (4, 120_000, 7600, 13_464, 7), 10),
    "dbpedia-titles": Task("dbpedia", "title", (14, 560_000, 70_000, 35_165, 3), 10),
    "yahoo-titles": Task("yahoo_answers", "title", (10, 908_904, 227_227, 35_308, 11)),
    "amazon-titles": Task("amazon_review_full", "title", (5, 3_000_000, 650_000, 47_638, 5)),
    "ag-descriptions": Task("ag_news", "body", (4, 120_000, 7600, 25_537, 32)),
    "dbpedia-content": Task("dbpedia", "body", (14, 560_000, 70_000, 132_251, 48)),
    "r8": Task("r8", "both", (8, 5485, 2189, 5160, 66), 20),
    "imdb": Task("imdb", "both", (2, 40_000, 10_000, 38_272, 241), 45),
}
# Table 2, with its columns in the order of TASKS.
PAPER = {
    "textcnn": (86.96, 70.49, 63.69, 47.62, 91.22, 98.64, 95.71, 90.23),
    "bilstm": (86.22, 69.83, 63.64, 46.83, 90.64, 98.39, 96.31, 89.76),
    "rcnn": (86.36, 70.20, 63.97, 47.30, 91.09, 98.67, 97.19, 90.67),
    "att-bilstm": (86.82, 69.97, 63.66, 47.75, 90.82, 98.58, 96.04, 89.54),
    "transformer-6": (86.49, 68.16, 62.29, 46.30, 89.04, 97.94, 93.57, 81.51),
    "transformer-12": (86.61, 67.10, 61.78, 46.54, 89.13, 96.93, 93.01, 82.42),
    "tmn": (85.37, 56.32, 58.54, None, None, None, None, None),
    "text-gcn": (85.72, None, None, None, None, None, 97.07, None),
    "text-level-gcn": (86.52, 69.80, 63.57, 46.89, 90.51, 98.47, 95.54, 87.61),
    "clue-baseline": (88.21, 70.53, 64.10, 43.18, 91.50, 98.67, 96.60, 87.09),
    "clue-cae": (88.32, 70.39, 64.46, 47.82, 91.46, 98.73, 96.41, 89.96),
    "clue-cvae": (88.46, 70.55, 64.75, 48.84, 91.98, 98.87, 97.38, 90.96),
}
ON_IMDB = ("textcnn", "bilstm", "clue-cvae")  # what two cores can afford there, with one seed
KEPT = (
    *("test_accuracy", "holdout_accuracy", "train_rows", "holdout_rows"),
    *("best_step", "steps", "train_seconds"),
)


def matrix(*, full: bool) -> Iterator[tuple[str, str, int]]:
    """(task, model, seed), with every cell's first seed before any second one."""
    for seed in range(3):
        for name, task in TASKS.items():
            for model in PAPER:
                repeated = model == "bilstm" or model.startswith("clue-")
                affordable = task.minutes and (name != "imdb" or (model in ON_IMDB and seed == 0))
                if (repeated or seed == 0) and (full or affordable):
                    yield name, model, seed


def run_cell(name: str, model: str, seed: int, options: argparse.Namespace) -> dict:
    task = TASKS[name]
    arguments = [task.source, f"--field={task.field}", f"--model={model}", "--recipe=paper"]
    arguments.append("--set=test_by=shuffle")  # as the finished cells were measured
    exact = options.exact or (name == "r8" and model.startswith("clue-"))
    if not options.full:
        minutes = options.minutes or task.minutes
        arguments += ["--set=batch_size=64", f"--time-limit={minutes}m"]
        arguments += ["--set=lazy_adam=true", "--set=reconstruction_samples=512"] * (not exact)
        arguments += [f"--vectors={MINILM}"] * (model != "text-gcn")
    if model == "text-level-gcn" and options.parser:
        arguments += [f"--set=parser={options.parser}"]
    folder = options.runs / options.results.name / name / f"{model}-{seed}"
    metrics = metrics_of(shlex.join(arguments), seed, folder)
    notes = {
        "time limit": metrics["stopped_by"] == "time_limit",
        "exact": exact and not _config(folder)["lazy_adam"],
        "window graph": model == "text-level-gcn" and not options.parser,
    }
    return {key: metrics[key] for key in KEPT} | {
        "vectors": metrics["vectors"]["source"].rpartition("/")[2],
        "notes": [note for note, holds in notes.items() if holds],
        "hardware": f"{hardware()}, {metrics['device']}",
    }


def _config(folder: Path) -> dict:
    return json.loads((folder / "config.json").read_text())


def statistics(name: str) -> list[int]:
    """Table 1's columns, for the copy of the data that is at hand."""
    task = TASKS[name]
    data = clue_tf.prepare(task.source, field=task.field, recipe="paper", test_by="shuffle")
    whole = data.corpus.with_holdout()
    counts = (len(data.labels), len(whole.train), len(whole.split.test))
    return [*counts, len(whole.vocabulary.words), round(float(np.mean(whole.train.tokens.lengths)))]


def tables(results: Path) -> str:
    first, second = [], []
    hardwares = {json.loads(path.read_text())["hardware"] for path in results.glob("*/*-?.json")}
    machines = {name: number for number, name in enumerate(sorted(hardwares), 1)}
    for column, (name, task) in enumerate(TASKS.items()):
        if not (path := results / name / "statistics.json").exists():
            continue
        ours = json.loads(path.read_text())
        pairs = (f"{a:,} ({b:,})" for a, b in zip(ours, task.statistics, strict=True))
        header = ("Classes", "Training rows", "Test rows", "Words", "Mean length")
        first.append({"Data": name} | dict(zip(header, pairs, strict=True)))
        # The paper's Yahoo data is not the public set.
        comparable = task.source != "yahoo_answers" and ours[1] >= 0.99 * task.statistics[1]
        rows = [
            row(model, figures[column], sorted((results / name).glob(f"{model}-?.json")), machines)
            for model, figures in PAPER.items()
        ]
        remark = "" if comparable else " Other rows than the paper's: **not comparable**."
        second.append(f"**{name}.**{remark}\n\n{markdown_table(rows)}")
    if not first:
        return "No cell has been run."
    legend = [f"Machine {number}: {name}." for name, number in machines.items()]
    parts = ["Table 1, with the paper's figures in brackets:", markdown_table(first)]
    parts += [" ".join(["Table 2, test accuracy in percent.", *legend]), *second]
    return "\n\n".join(parts)


def row(
    model: str, paper: float | None, files: list[Path], machines: dict[str, int]
) -> dict[str, str]:
    runs = [json.loads(file.read_text()) for file in files]
    cells = {"Model": f"`{model}`", "Paper": f"{paper:.2f}" if paper else "–", "Ours": "not run"}
    cells |= dict.fromkeys(
        ("Seeds", "Training rows", "Vectors", "Best step", "Minutes", "Machine", "Notes"), ""
    )
    if runs:
        scores = [100 * run["test_accuracy"] for run in runs]
        best, last = (mean(run[key] for run in runs) for key in ("best_step", "steps"))
        notes = Counter(note for run in runs for note in run["notes"])
        cells |= {
            "Ours": f"{mean(scores):.2f}" + (f" ± {stdev(scores):.2f}" if len(runs) > 1 else ""),
            "Seeds": str(len(runs)),
            "Training rows": f"{runs[0]['train_rows']:,}",
            "Vectors": runs[0]["vectors"],
            "Best step": f"{best:,.0f} of {last:,.0f}",
            "Minutes": f"{mean(run['train_seconds'] for run in runs) / 60:.1f}",
            "Machine": ", ".join(sorted({str(machines[run["hardware"]]) for run in runs})),
            "Notes": ", ".join(
                note if count == len(runs) else f"{note} ({count} of {len(runs)})"
                for note, count in sorted(notes.items())
            ),
        }
    return cells


def with_tables(page: str, results: Path) -> str:
    return re.sub(
        r"(?s)(?<=<!-- tables -->\n).*(?=\n<!-- end -->)", lambda _: tables(results), page
    )


def keep(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=PAPER, default=list(PAPER))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    parser.add_argument("--minutes", type=int, help="each cell's limit, in place of its task's")
    parser.add_argument("--parser", help="a spaCy pipeline, for text-level-gcn")
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--exact", action="store_true", help="where the vocabulary is small")
    parser.add_argument("--tables-only", action="store_true")
    parser.add_argument("--results", type=Path, help="by default in experiments/results")
    parser.add_argument("--runs", type=Path, default=Path("runs", "reproduce"))
    options = parser.parse_args()
    documented = ROOT / "experiments" / "results" / "two-cores"
    options.results = options.results or documented.with_name(
        "full" if options.full else "two-cores"
    )

    failed = []
    for name, model, seed in () if options.tables_only else matrix(full=options.full):
        cell = options.results / name / f"{model}-{seed}.json"
        chosen = name in options.tasks and model in options.models and seed in options.seeds
        if chosen and not cell.exists():
            try:
                if not (path := cell.with_name("statistics.json")).exists():
                    keep(path, statistics(name))
                keep(cell, run_cell(name, model, seed, options))
            except (clue_tf.ClueError, CalledProcessError) as error:
                failed.append(f"{name}, {model}, seed {seed}: {error}")
    if options.results == documented:
        page = ROOT / "docs/papers/reproducing.md"
        page.write_text(with_tables(page.read_text("utf-8"), documented), "utf-8")
    print(tables(options.results))
    if failed:
        parser.exit(1, "These cells failed:\n" + "\n".join(failed) + "\n")


if __name__ == "__main__":
    main()
