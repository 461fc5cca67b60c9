"""Measure what feature columns, trees, ordered labels and rows of no class gain.

    python -m experiments.tables [STUDY...] [--effort E]

CLUE_DATA must hold the data. Finished runs are kept in `--out` and skipped.
"""

import argparse
import json
import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import clue_tf
from experiments.process import PROGRAM, metrics_of
from experiments.report import keep_table

DATA = Path(os.environ.get("CLUE_DATA", "."))
CLOTHING, MATTRESS = DATA / "tables" / "clothing", DATA / "tables" / "sofmattress"
TEXTS = ["--text-column=Title", "--text-column=Review Text"]
COLUMNS = {
    "Recommended IND": [
        "Age",
        "Rating",
        "Positive Feedback Count",
        "Division Name",
        "Department Name",
    ],
    "Class Name": ["Age", "Rating", "Division Name", "Department Name"],
}
NO_CLASS = "NO_NODES_DETECTED"

Rows = Iterator[tuple[str, str, float, float]]  # the task, the score, and its two figures


class Runs:
    def __init__(self, folder: Path, effort: str) -> None:
        self.folder, self._effort = folder / effort, effort
        self.folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, name: str, *words: object) -> dict:
        command = shlex.join([*map(str, words), f"--effort={self._effort}"])
        return metrics_of(command, 0, self.folder / name)

    def on_table(self, name: str, folder: Path, *flags: str) -> dict:
        return self(name, folder / "train.csv.gz", "--test", folder / "test.csv.gz", *flags)

    def records(self, name: str) -> pd.DataFrame:
        return pd.read_json(self.folder / name / "test.jsonl", lines=True, dtype=False)


def columns(runs: Runs) -> Rows:
    for label, names in COLUMNS.items():
        flags = [*TEXTS, f"--label-column={label}"]
        alone = runs.on_table(f"{label} alone", CLOTHING, *flags)
        both = runs.on_table(label, CLOTHING, *flags, *(f"--feature-column={x}" for x in names))
        yield f"Clothing, {label}, feature columns", "Accuracy", *accuracies(alone, both)


def noise(runs: Runs) -> Rows:
    (folder := runs.folder / "noisy").mkdir(exist_ok=True)
    rng, flags = np.random.default_rng(0), [*TEXTS, "--label-column=Class Name"]
    for split in ("train", "test"):
        table = pd.read_csv(CLOTHING / f"{split}.csv.gz")
        made_up = {f"number{n}": rng.normal(size=len(table)) for n in range(4)}
        made_up |= {f"kind{n}": rng.integers(0, 3**n + 1, len(table)) for n in range(6)}
        table.assign(**made_up).to_csv(folder / f"{split}.csv.gz", index=False)
    alone = runs.on_table("Class Name alone", CLOTHING, *flags)
    noisy = runs.on_table("noise", folder, *flags, *(f"--feature-column={x}" for x in made_up))
    yield "Clothing, Class Name, ten columns of noise", "Accuracy", *accuracies(alone, noisy)


def tree(runs: Runs) -> Rows:
    domain_of = pd.read_csv(DATA / "clinc150" / "domains.csv", index_col="intent")["domain"]
    names = (DATA / "clinc150" / "classes.txt").read_text().split()
    test = pd.read_csv(DATA / "clinc150" / "test.csv.gz", names=["label", "text"])
    test["label"] = [names[number - 1] for number in test["label"]]
    (folder := runs.folder / "clinc").mkdir(exist_ok=True)
    train = pd.read_csv(DATA / "published-shots" / "clinc150-5.csv.gz")
    for split, table in {"train": train, "test": test}.items():
        table.assign(domain=table["label"].map(domain_of)).to_csv(
            folder / f"{split}.csv.gz", index=False
        )
    flat = runs.on_table("flat", folder)
    levels = runs.on_table("tree", folder, "--level-column=domain", "--level-column=label")
    task = "CLINC150, five a class, as a tree"
    yield f"{task}: leaves", "Accuracy", *accuracies(flat, levels)

    def promised(name: str) -> dict:
        command = [PROGRAM, "evaluate", runs.folder / name, folder / "test.csv.gz", "--json"]
        return json.loads(subprocess.check_output([*command, "--min-precision=0.93"]))

    both = promised("flat"), promised("tree")
    for key in ("coverage", "precision"):
        yield f"{task}: {key} at 0.93", "Percent", *(100 * each[key] for each in both)


def ordered(runs: Runs) -> Rows:
    clothing = CLOTHING / "train.csv.gz", "--test", CLOTHING / "test.csv.gz", *TEXTS
    sources = {"Clothing, Rating": (*clothing, "--label-column=Rating")}
    sources["Amazon reviews"] = (DATA / "amazon_review_full",)
    for name, words in sources.items():
        runs(f"{name} plain", *words)
        stars = runs.records(f"{name} plain")[["label", "predicted"]].map(lambda x: int(x[0]))
        error = runs(name, *words, "--ordered")["test_mean_absolute_error"]
        plain = (stars["label"] - stars["predicted"]).abs().mean()
        yield f"{name}, ordered", "Mean absolute error", plain, error


def no_class(runs: Runs) -> Rows:
    """The first figure is the frozen encoder's, at the threshold that is best on the test rows."""
    ours = runs.on_table("mattress", MATTRESS, f"--out-of-scope-label={NO_CLASS}")
    train, test = (pd.read_csv(MATTRESS / f"{split}.csv.gz") for split in ("train", "test"))
    frozen = Runs(runs.folder.parent, "quick")
    frozen.on_table("mattress", MATTRESS, f"--out-of-scope-label={NO_CLASS}")
    embed = clue_tf.load(frozen.folder / "mattress").embed
    probe = LogisticRegression(C=20, max_iter=500).fit(embed(train["sentence"]), train["label"])
    probabilities = probe.predict_proba(embed(test["sentence"]))
    answers, sureness = probe.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
    best = max(
        np.mean(np.where(sureness < x, NO_CLASS, answers) == test["label"]) for x in sureness
    )
    yield "SOFMattress, rows of no class", "Accuracy", 100 * best, *accuracies(ours)


def accuracies(*runs: dict) -> list[float]:
    return [100 * run["test_accuracy"] for run in runs]


def main() -> None:
    studies = {study.__name__: study for study in (columns, noise, tree, ordered, no_class)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(studies))
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--out", type=Path, default=Path("runs", "tables"))
    arguments = parser.parse_args()
    for name in arguments.studies or studies:
        for task, score, *figures in studies[name](Runs(arguments.out, arguments.effort)):
            without, with_flag = (f"{each:.{3 if each < 5 else 1}f}" for each in figures)
            row = {"Task": task, "Effort": arguments.effort, "Score": score}
            keep_table("real-tables", [row | {"Without": without, "With": with_flag}])


if __name__ == "__main__":
    main()
