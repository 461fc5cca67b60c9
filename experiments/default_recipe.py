"""The default recipe against `tfidf-linear` on the same rows, and what each of its parts gives.

    python -m experiments.default_recipe scores [TASK...]
    python -m experiments.default_recipe ablation [TASK...]
    python -m experiments.default_recipe unlabelled

CLUE_DATA must hold the data. Finished runs are kept in `--out` and skipped.
"""

import argparse
import csv
import json
import os
import shlex
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

import clue_tf
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from clue_tf.datasets.splits import sample_rows
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import Classifier
from experiments.parts import without
from experiments.process import metrics_of
from experiments.report import hardware, markdown_table

DATA = Path(os.environ.get("CLUE_DATA", "."))
TASKS = {
    "ag-titles": "ag_news --field title",
    "ag-descriptions": "ag_news --field body",
    "dbpedia-titles": "dbpedia --field title",
    "dbpedia-content": "dbpedia --field body",
    "r8": "r8",
    "banking77": shlex.quote(str(DATA / "banking77")),
    "clinc150": shlex.quote(str(DATA / "clinc150")),
    "imdb": "imdb",
}
ABLATED_TASKS = {
    "dbpedia-titles": TASKS["dbpedia-titles"],
    "ag-descriptions": f"{TASKS['ag-descriptions']} --max-rows 4000",
}
PAPER_AUTOENCODER = "reconstruction=squared centroid_init=kmeans alpha=1 lambda_kl=1"
ABLATIONS = {
    "The whole recipe": "",
    "No alignment layer": "num_layers=0",
    "No clustering term": "lambda_cluster=0",
    "No reconstruction term": "lambda_reconstruction=0",
    "No KL term": "lambda_kl=0",
    "The paper's autoencoder": PAPER_AUTOENCODER,
    "No unseen words or pieces": "unseen_words=false",
    "No word dropout": "word_dropout=0",
    "Constant rate, early stopping": "rate_decay=false learning_rate=0.001",
    "No final pass": "final_pass=false",
    "No pretrained vectors": "vectors=none",
}

Table = list[dict[str, str]]


def percent(values: list[float], *, each: bool = False) -> str:
    listed = f" ({', '.join(f'{100 * value:.2f}' for value in values)})"
    return f"{100 * mean(values):.2f}{listed if each and len(values) > 1 else ''}"


def answers(folder: Path) -> pd.DataFrame:
    return FinishedRun(folder).answers


def accuracy_without(part: str, folder: Path) -> float:
    if not (kept := folder / f"without-{part}.json").exists():
        model, rows = (
            Classifier(without(SavedModel.read(folder / "model.clue"), part)),
            answers(folder),
        )
        kept.write_text(json.dumps(np.mean(rows["label"] == model.predict(rows["text"]))))
    return json.loads(kept.read_text())


def paired_lead(ours: list[Path], theirs: list[Path]) -> str:
    """The mean lead over the seeds, and its 95% interval over the test rows."""
    ours_right, theirs_right = (
        np.mean([answers(folder)["right"] for folder in folders], axis=0)
        for folders in (ours, theirs)
    )
    gaps = 100 * (ours_right - theirs_right)
    return f"{gaps.mean():+.2f} ± {1.96 * gaps.std(ddof=1) / np.sqrt(len(gaps)):.2f}"


def at_precision(precision: float, folders: list[Path], out_of_scope: list[str]) -> str:
    """Precision, coverage and, if there are such texts, the share of them that is rejected."""
    figures = []
    for folder in folders:
        model, rows = clue_tf.load(folder), answers(folder)
        try:
            threshold = model.threshold_for(precision)
        except clue_tf.ClueError:
            return "not reached"
        answered = rows["right"][rows["probability"] >= threshold]
        figures.append([answered.mean(), len(answered) / len(rows)])
        if out_of_scope:
            figures[-1].append(np.mean(model.predict_proba(out_of_scope).max(axis=1) < threshold))
    return " / ".join(f"{100 * figure:.1f}" for figure in np.mean(figures, axis=0))


def scores(tasks: list[str], out: Path) -> list[Table]:
    accuracy, confidence = [], []
    for task in tasks or TASKS:
        seeds = [0] if task == "imdb" else [0, 1, 2]
        ours, svm = ([out / task / f"{name}{n}" for n in seeds] for name in ("seed", "svm"))
        runs = [metrics_of(TASKS[task], n, ours[n]) for n in seeds]
        peers = [metrics_of(f"{TASKS[task]} --model tfidf-linear", n, svm[n]) for n in seeds]
        counts = (f"{runs[0][f'{split}_rows']:,}" for split in ("train", "holdout", "test"))
        sizes = (f"{each[0]['model_bytes'] / 2**20:.1f}" for each in (runs, peers))
        accuracy.append(
            {
                "Task": task,
                "Rows": " / ".join(counts),
                "Default": percent([run["test_accuracy"] for run in runs], each=True),
                "SVM": percent([run["test_accuracy"] for run in peers]),
                "Lead": paired_lead(ours, svm),
                "Network alone": percent([accuracy_without("linear", ours[0])]),
                "Path alone": percent([accuracy_without("network", ours[0])]),
                "MiB": " / ".join(sizes),
                "Longest run": f"{max(run['command_seconds'] for run in runs):.0f} s",
            }
        )
        beyond, clusters = DATA / task / "out_of_scope.csv.gz", [r["test_clusters"] for r in runs]
        texts = pd.read_csv(beyond, header=None).iloc[:, -1].tolist() if beyond.exists() else []
        confidence.append(
            {
                "Task": task,
                "Calibration error": f"{mean(r['test_calibration_error'] for r in runs):.3f}",
                **{
                    f"{name} at {precision:.0%}": at_precision(precision, folders, texts)
                    for precision in (0.95, 0.99)
                    for name, folders in (("Default", ours), ("SVM", svm))
                },
                "NMI": ", ".join(f"{each['label_nmi']:.3f}" for each in clusters),
                "Smallest cluster": f"{min(min(each['usage']) for each in clusters):.1%}",
            }
        )
    return [accuracy, confidence]


def ablation(tasks: list[str], out: Path) -> list[Table]:
    table = []
    for name, settings in ABLATIONS.items():
        row = {"Variant": name}
        for task in tasks or ABLATED_TASKS:
            folder = out / "ablation" / task / (settings.replace(" ", ",") or "whole")
            options = "".join(f" --set {setting}" for setting in settings.split())
            run = metrics_of(ABLATED_TASKS[task] + options, 0, folder)
            row[task] = percent([run["test_accuracy"]])
            row[f"{task}: network alone"] = percent([accuracy_without("linear", folder)])
            row[f"{task}: NMI"] = f"{run['test_clusters']['label_nmi']:.2f}"
        table.append(row)
    return [table]


def write_rows(path: Path, rows: Rows) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(rows.texts, rows.labels, strict=True)])
    return shlex.quote(str(path))


def unlabelled(tasks: list[str], out: Path) -> list[Table]:
    """500 labelled AG News descriptions, and then no real label at all."""
    request, out = Request(Columns("body")), out / "unlabelled"
    rows = read_training_rows("ag_news", request)
    test = write_rows(out / "test.csv", read_test_rows("ag_news", request))
    known = set(sample_rows(rows, 500, seed=0).tolist())
    few = [label if n in known else "" for n, label in enumerate(rows.labels)]
    shuffled = np.random.default_rng(0).permutation(rows.labels).tolist()
    variants = {
        "500 labels": (few, "--set use_unlabelled=false"),
        "500 labels, the rest unlabelled": (few, ""),
        "Every label shuffled": (shuffled, "--set linear_path=false"),
    }
    table = []
    for number, (name, (labels, options)) in enumerate(variants.items()):
        source = write_rows(out / "train.csv", Rows(rows.texts, labels, rows.columns))
        run = metrics_of(f"{source} --test {test} {options}", 0, out / str(number))
        nmi = f"{run['test_clusters']['label_nmi']:.3f}"
        table.append({"Training rows": name, "Test": percent([run["test_accuracy"]]), "NMI": nmi})
    return [table]


def main() -> None:
    studies = {study.__name__: study for study in (scores, ablation, unlabelled)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--out", type=Path, default=Path("runs", "default"))
    arguments = parser.parse_args()
    tables = studies[arguments.study](arguments.tasks, arguments.out)
    print(hardware(), *map(markdown_table, tables), sep="\n\n")


if __name__ == "__main__":
    main()
