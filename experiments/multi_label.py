"""Texts with several labels: the default recipe and a budgeted model, beside their peers.

    python -m experiments.multi_label STUDY [TASK...]

CLUE_DATA must hold the data in multi-label/. Finished runs are kept in `--out` and skipped.
"""

import argparse
import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from clue_tf.datasets.corpus import Rows
from clue_tf.preparation.split import Split
from clue_tf.settings import SourceSettings
from clue_tf.text.tokenizer import Tokenizer
from experiments.process import metrics_of
from experiments.report import keep_table

DATA = Path(os.environ.get("CLUE_DATA", "."), "multi-label")
TASKS = {
    "nlupp-banking": ("NLU++ banking", "50KiB"),
    "goemotions": ("GoEmotions", "50KiB"),
    "reuters90": ("Reuters, 90 topics", "50KiB"),
    "cooking": ("Cooking", "250KiB"),
}


def f1s(micro: float, macro: float) -> str:
    return f"{100 * micro:.1f} / {100 * macro:.1f}"


def run(task: str, folder: Path, options: str = "") -> dict:
    arguments = f"{shlex.quote(str(DATA / task))} --label-separator '|' {options}"
    return metrics_of(arguments, 0, folder, baseline=not options)


def cells(metrics: dict) -> dict[str, str]:
    return {
        "Micro / macro F1": f1s(metrics["test_micro_f1"], metrics["test_macro_f1"]),
        "Calibration error": f"{metrics['test_calibration_error']:.3f}",
        "Run": f"{metrics['command_seconds']:.0f} s, {metrics['peak_gib']:.1f} GiB",
    }


def default(task: str, out: Path) -> dict[str, str]:
    metrics = run(task, out / "default")
    encoder, baseline = metrics.get("encoder"), metrics["baseline"]
    layers = encoder and f"{encoder['trained_layers']} of {encoder['depth']} layers trained"
    return {
        "Rows": f"{metrics['train_rows'] + metrics['holdout_rows']:,} / {metrics['test_rows']:,}",
        "Encoder": layers or "LSTM",
        **cells(metrics),
        "`tfidf-linear`": f1s(baseline["test_micro_f1"], baseline["test_macro_f1"]),
    }


def budget(task: str, out: Path) -> dict[str, str]:
    metrics = run(task, out / "budget", f"--max-size {TASKS[task][1]}")
    return {"KiB": f"{metrics['model_bytes'] / 1024:.1f}", **cells(metrics)}


def svm_scores(train: Rows, labels: list[str], *scored: Rows) -> list[np.ndarray]:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), sublinear_tf=True)
    is_short = np.mean([*map(len, train.texts)]) < 300
    features = make_union(words, characters) if is_short else words
    svm = make_pipeline(features, OneVsRestClassifier(LinearSVC(random_state=0)))
    svm.fit(train.texts, train.targets(labels).has.astype(int).toarray())
    return [svm.decision_function(rows.texts) for rows in scored]


def fasttext_scores(train: Rows, labels: list[str], *scored: Rows) -> list[np.ndarray]:
    import fasttext

    def lines(rows: Rows) -> list[str]:
        return [" ".join(words) for words in map(Tokenizer(), rows.texts)]

    rows = train.take(np.random.default_rng(0).permutation(len(train)))
    marks = (" ".join(f"__label__{labels.index(x)}" for x in label) for label in rows.labels)
    with TemporaryDirectory() as folder:
        (data := Path(folder, "data")).write_text(
            "".join(map("{} {}\n".format, marks, lines(rows))), "utf-8"
        )
        epochs = min(max(500_000 // len(train), 5), 100)
        options = {"dim": 50, "epoch": epochs, "lr": 0.5, "wordNgrams": 2, "bucket": 200_000}
        # With under ten threads, fastText leaves part of its matrix uninitialised.
        model = fasttext.train_supervised(str(data), loss="ova", thread=12, verbose=0, **options)
    found = [np.zeros((len(each), len(labels))) for each in scored]
    for scores, each in zip(found, scored, strict=True):
        for row, names, values in zip(scores, *model.predict(lines(each), k=-1), strict=True):
            row[[int(name.removeprefix("__label__")) for name in names]] = values
    return found


def peers(task: str, out: Path) -> dict[str, str]:
    """Each learns from our training rows, and our holdout chooses its one threshold."""
    split, row = Split.read(str(DATA / task), None, SourceSettings(label_separator="|")), {}
    labels = split.train.distinct_labels()
    held, truth = (rows.targets(labels).has.toarray() for rows in (split.holdout, split.test))
    for name, scores_of in {"SVM": svm_scores, "fastText": fasttext_scores}.items():
        holdout, test = scores_of(split.train, labels, split.holdout, split.test)
        highest = np.sort(holdout, axis=None)[::-1]
        candidates = highest[(held.sum() * np.linspace(0.3, 2, 35)).astype(int)]
        best = max(
            candidates, key=lambda x: np.sum(held * (holdout >= x)) / np.sum(held + (holdout >= x))
        )
        present = np.flatnonzero(truth.any(axis=0))
        micro = f1_score(truth, test >= best, average="micro")
        row[name] = f1s(micro, f1_score(truth, test >= best, labels=present, average="macro"))
    return row


def main() -> None:
    studies = {study.__name__: study for study in (default, budget, peers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--out", type=Path, default=Path("runs", "multi-label"))
    arguments = parser.parse_intermixed_args()
    for task in arguments.tasks or TASKS:
        row = studies[arguments.study](task, arguments.out / task)
        keep_table(f"multi-label-{arguments.study}", [{"Data": TASKS[task][0]} | row])


if __name__ == "__main__":
    main()
