"""How far do groups, the names of the classes, and a hundred chosen labels get?

    python -m experiments.unlabelled [DATA...] [--out DIR]

CLUE_DATA must hold the data. The labels of the training texts are hidden, except for those that
`suggest` asks for. Groups are scored on the training texts, and classifiers on the test split.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score

import clue_tf
from clue_tf.datasets import sources
from clue_tf.datasets.classes import in_words
from clue_tf.datasets.corpus import Request
from experiments.report import keep_table

DATA = Path(os.environ.get("CLUE_DATA", "."))
# Each one's name, and the most training and test texts that are used.
SETS = {
    "hwu64": ("HWU64", None, None),
    "banking77": ("Banking77", None, None),
    "clinc150": ("CLINC150", None, None),
    "ag_news": ("AG News", 4000, 2000),
    "dbpedia": ("DBpedia", 2500, 2000),
    "sst2": ("SST-2", 4000, None),
}
CHOSEN = 100


def splits(data: str) -> list[pd.DataFrame]:
    tables = []
    readers = (sources.read_training_rows, sources.read_test_rows)
    for read, most in zip(readers, SETS[data][1:], strict=True):
        rows = read(DATA / data, Request())
        table = pd.DataFrame({"text": rows.texts, "label": rows.labels})
        tables.append(table.sample(most or len(table), random_state=0, ignore_index=True))
    return tables


def matched_accuracy(groups: pd.Series, labels: pd.Series) -> float:
    counts = pd.crosstab(groups, labels).to_numpy()
    return counts[linear_sum_assignment(-counts)].sum() / len(labels)


def groups(train: pd.DataFrame) -> dict[str, str]:
    given = clue_tf.discover(train, train["label"].nunique()).rows["group"]
    chosen = clue_tf.discover(train).rows["group"]
    information = normalized_mutual_info_score(train["label"], chosen)
    return {
        "Groups, number given": f"{100 * matched_accuracy(given, train['label']):.1f}",
        "Number chosen: NMI (groups)": f"{100 * information:.1f} ({chosen.max()})",
    }


def classifiers(train: pd.DataFrame, test: pd.DataFrame, folder: Path) -> dict[str, str]:
    names, inbox = sorted({*train["label"]}), train[["text"]]

    def accuracy(source: object, run: Path) -> str:
        clue_tf.train(source, classes=names, test=test, out=run, resume=True)
        return f"{100 * json.loads((run / 'metrics.json').read_text())['test_accuracy']:.1f}"

    row = {"Names and texts": accuracy(inbox, folder / "names")}
    chosen = clue_tf.suggest(folder / "names", inbox, CHOSEN)
    chosen["label"] = train["label"][chosen.index]
    row[f"And {CHOSEN} chosen labels"] = accuracy([inbox, chosen], folder / "chosen")

    model = clue_tf.load(folder / "names")
    nearest = (model.embed(test["text"]) @ model.embed([*map(in_words, names)]).T).argmax(axis=1)
    return {"Nearest name": f"{100 * np.mean(np.array(names)[nearest] == test['label']):.1f}"} | row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="*")
    parser.add_argument("--out", type=Path, default=Path("runs", "unlabelled"))
    arguments = parser.parse_args()
    for data in arguments.data or SETS:
        train, test = splits(data)
        row = {"Data": SETS[data][0], "Texts": f"{len(train):,}", "Test rows": f"{len(test):,}"}
        row |= groups(train) | classifiers(train, test, arguments.out / data)
        keep_table("without-labels", [row])


if __name__ == "__main__":
    main()
