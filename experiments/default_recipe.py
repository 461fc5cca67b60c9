"""The default recipe's LSTM against `tfidf-linear` on the same rows, and what each part gives.

    python -m experiments.default_recipe scores [TASK...]
    python -m experiments.default_recipe ablation
    python -m experiments.default_recipe word_dropout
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

from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.sources import read_test_rows, read_training_rows
from clue_tf.datasets.splits import sample_rows
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.finished import FinishedRun
from clue_tf.runtime.classifier import Classifier
from experiments import process
from experiments.parts import without
from experiments.report import keep_table, percent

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
NAMES = dict(
    zip(
        TASKS,
        [
            "AG News titles",
            "AG News descriptions",
            "DBpedia titles",
            "DBpedia content",
            "R8",
            "Banking77",
            "CLINC150",
            "IMDB",
        ],
        strict=True,
    )
)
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
    "No pretrained vectors": "vectors=none character_ngrams=false",
}

# Each with the rate that is in question for texts of its length.
WORD_DROPOUT_TASKS = {
    "AG News titles": (f"{TASKS['ag-titles']} --max-rows 10000", 0.15),
    "DBpedia titles": (TASKS["dbpedia-titles"], 0.15),
    "HWU64": (shlex.quote(str(DATA / "hwu64")), 0.15),
    "AG News descriptions": (f"{TASKS['ag-descriptions']} --max-rows 8000", 0.1),
    "AG News titles, no vectors": (f"{TASKS['ag-titles']} --max-rows 10000 --vectors none", 0.15),
}


def metrics_of(arguments: str, seed: int, folder: Path) -> dict:
    lstm = "" if "tfidf-linear" in arguments else "--encoder lstm"
    return process.metrics_of(f"{arguments} {lstm} {process.SHUFFLED}", seed, folder)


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
    return f"{gaps.mean():.2f} ± {1.96 * gaps.std(ddof=1) / np.sqrt(len(gaps)):.2f}"


def scores(tasks: list[str], out: Path) -> None:
    for task in tasks or TASKS:
        seeds = [0] if task == "imdb" else [0, 1, 2]
        ours, svm = ([out / task / f"{name}{n}" for n in seeds] for name in ("seed", "svm"))
        runs = [metrics_of(TASKS[task], n, ours[n]) for n in seeds]
        peers = [metrics_of(f"{TASKS[task]} --model tfidf-linear", n, svm[n]) for n in seeds]
        sizes = (f"{each[0]['model_bytes'] / 2**20:.1f}" for each in (runs, peers))
        accuracy = {
            "Data": NAMES[task],
            "Default (each seed)": percent([run["test_accuracy"] for run in runs], each=True),
            "SVM": percent([run["test_accuracy"] for run in peers]),
            "Lead": paired_lead(ours, svm),
            "Network alone": percent([accuracy_without("linear", ours[0])]),
            "Path alone": percent([accuracy_without("network", ours[0])]),
            "MiB: ours / SVM": " / ".join(sizes),
            "Longest run": f"{max(run['command_seconds'] for run in runs):.0f} s",
        }
        keep_table("lstm-accuracy", [accuracy])

        error = mean(run["test_calibration_error"] for run in runs)
        nmi = sorted({f"{run['test_clusters']['label_nmi']:.2f}" for run in runs})
        confidence = {"Data": NAMES[task], "Expected calibration error": f"{error:.3f}"}
        confidence["NMI"] = " to ".join(dict.fromkeys([nmi[0], nmi[-1]]))
        keep_table("lstm-confidence", [confidence])


def ablation(tasks: list[str], out: Path) -> None:
    for name, settings in ABLATIONS.items():
        row = {"Variant": name}
        for task, arguments in ABLATED_TASKS.items():
            folder = out / "ablation" / task / (settings.replace(" ", ",") or "whole")
            options = "".join(f" --set {setting}" for setting in settings.split())
            run = metrics_of(arguments + options, 0, folder)
            both = (
                percent([each])
                for each in (run["test_accuracy"], accuracy_without("linear", folder))
            )
            row[NAMES[task]] = " / ".join([*both, f"{run['test_clusters']['label_nmi']:.2f}"])
        keep_table("lstm-ablation", [row])


def word_dropout(tasks: list[str], out: Path) -> None:
    """The network alone, on holdouts large enough to show a small gain."""
    for number, (name, (arguments, rate)) in enumerate(WORD_DROPOUT_TASKS.items()):
        arguments += " --set holdout=0.4 --set linear_path=false --set final_pass=false"
        row = {"Data": name}
        for column, share in {"With word dropout": rate, "Without": 0}.items():
            folder = out / "word-dropout" / f"{number},{share}"
            runs = [
                metrics_of(f"{arguments} --set word_dropout={share}", seed, folder / str(seed))
                for seed in (0, 1)
            ]
            row["Holdout rows"] = f"{runs[0]['holdout_rows']:,}"
            row[column] = percent([run["holdout_accuracy"] for run in runs], each=True)
        keep_table("word-dropout", [row])


def write_rows(path: Path, rows: Rows) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(rows.texts, rows.labels, strict=True)])
    return shlex.quote(str(path))


def unlabelled(tasks: list[str], out: Path) -> None:
    """500 labelled AG News descriptions, and then no real label at all."""
    request, out = Request(Columns("body")), out / "unlabelled"
    rows = read_training_rows("ag_news", request)
    test = write_rows(out / "test.csv", read_test_rows("ag_news", request))
    known = set(sample_rows(rows, 500, seed=0).tolist())
    few = [label if n in known else "" for n, label in enumerate(rows.labels)]
    shuffled = np.random.default_rng(0).permutation(rows.labels).tolist()
    variants = {
        "500 with labels": (few, "--set use_unlabelled=false"),
        "Those, and the rest without labels": (few, ""),
        "All, with their labels shuffled": (shuffled, "--set linear_path=false"),
    }
    table = []
    for number, (name, (labels, options)) in enumerate(variants.items()):
        source = write_rows(out / "train.csv", Rows(rows.texts, labels, rows.columns))
        run = metrics_of(f"{source} --test {test} {options}", 0, out / str(number))
        accuracy = percent([run["test_accuracy"]])
        nmi = f"{run['test_clusters']['label_nmi']:.3f}"
        table.append({"Training rows": name, "Accuracy": accuracy, "NMI": nmi})
    keep_table("unlabelled", table)


def main() -> None:
    studies = {study.__name__: study for study in (scores, ablation, word_dropout, unlabelled)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--out", type=Path, default=Path("runs", "default"))
    arguments = parser.parse_args()
    studies[arguments.study](arguments.tasks, arguments.out)


if __name__ == "__main__":
    main()
