"""Whether a promised precision is kept, and whether a rare class is given.

    python -m experiments.confidence STUDY [--model NAME] [--draws N] [--out DIR]

CLUE_DATA must hold the data. Each finished run's figures are kept in `--out`, so an interrupted
study can be started again.
"""

import argparse
import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import clue_tf
from clue_tf.runtime.answers import predicted
from experiments.frames import training_and_test_frames
from experiments.report import keep_table, percent

DATA = Path(os.environ.get("CLUE_DATA", "."))
MODELS = {
    "default": {},
    "tfidf-linear": {"model": "tfidf-linear"},
    "50KiB": {"max_size": "50KiB", "teacher": "none"},
    "lstm": {"encoder": "lstm"},
}
PRECISIONS = (0.8, 0.9, 0.95)
RARE_CLASSES = ("compromised_card", "lost_or_stolen_card", "transaction_charged_twice")
MOST_TEST_ROWS = 2000


def kept(file: Path, measure: Callable[[], dict]) -> dict:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def trained(rows: pd.DataFrame, settings: dict):
    with tempfile.TemporaryDirectory() as folder:
        return clue_tf.load(clue_tf.train(rows, out=folder, baseline=False, **settings))


def answers(model, test: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """`test` with each row's answer, its probability and its scope. Then all the probabilities."""
    found = predicted(model, test["text"].tolist())
    probabilities = np.array([row.probabilities for row in found])
    places, probability = model.saved.confidence.first(probabilities)
    given, in_scope = np.take(model.labels, places), [row.in_scope for row in found]
    columns = {"given": given, "probability": probability, "in_scope": in_scope}
    return test.assign(**columns, is_right=test["label"] == given), probabilities


def promises(train: pd.DataFrame, test: pd.DataFrame, settings: dict) -> dict:
    """For each precision that is accepted, the precision and the coverage on the test rows."""
    model = trained(train, settings)
    (found, _), reached = answers(model, test), {}
    for precision in PRECISIONS:
        try:
            threshold = model.threshold_for(precision)
        except clue_tf.ClueError:
            continue
        answered = found[found["in_scope"] & (found["probability"] >= threshold)]
        right = answered["is_right"].mean() if len(answered) else 1
        reached[precision] = [right, len(answered) / len(found)]
    return {"reached": reached, "in_scope": found["in_scope"].mean()}


def precision(model: str, draws: int, out: Path) -> None:
    runs = []
    for data in ("sst2", "ag_news"):
        train, test = training_and_test_frames(str(DATA / data))
        test = test.sample(min(len(test), MOST_TEST_ROWS), random_state=0)
        for rows, seed in product((300, 800), range(draws)):
            measure = partial(promises, train.sample(rows, random_state=seed), test, MODELS[model])
            runs.append(kept(out / f"{data}-{rows}-{seed}.json", measure))
    accepted = [(float(asked), *found) for run in runs for asked, found in run["reached"].items()]
    shortfalls = [asked - right for asked, right, _ in accepted if right < asked]
    row = {
        "Model": model,
        "Requests": str(len(runs) * len(PRECISIONS)),
        "Accepted": str(len(accepted)),
        "Fell short": str(len(shortfalls)),
        "Largest shortfall": percent([max(shortfalls, default=0)]),
        "Mean coverage": percent([coverage for _, _, coverage in accepted]),
        "In scope": percent([run["in_scope"] for run in runs]),
    }
    keep_table("promised-precision", [row])


def rare_class(train: pd.DataFrame, test: pd.DataFrame, rare: str, settings: dict) -> dict:
    common = train[train["label"] != rare].sample(990, random_state=0).assign(label="other")
    rows = pd.concat([common, train[train["label"] == rare].sample(10, random_state=0)])
    test = test.assign(label=test["label"].where(test["label"] == rare, "other"))
    model = trained(rows, settings)
    found, probabilities = answers(model, test)
    right = found[found["is_right"] & (found["label"] == rare)]
    return {
        "macro_f1": f1_score(found["label"], found["given"], average="macro"),
        "right": len(right),
        "right_in_scope": int(right["in_scope"].sum()),
        "expected": float(probabilities[:, model.labels.index(rare)].sum()),
    }


def skew(model: str, draws: int, out: Path) -> None:
    train, test = training_and_test_frames(str(DATA / "banking77"))
    for name, weights in (("", {}), (", balanced", {"class_weight": "balanced"})):
        runs = [
            kept(
                out / f"{rare}{name}.json",
                partial(rare_class, train, test, rare, MODELS[model] | weights),
            )
            for rare in RARE_CLASSES
        ]
        right, in_scope = (sum(run[key] for run in runs) for key in ("right", "right_in_scope"))
        row = {
            "Model": model + name,
            "Macro-F1 (each class)": percent([run["macro_f1"] for run in runs], each=True),
            "Rare texts found": str(right),
            "Of those, in scope": str(in_scope),
            "Rare texts expected": f"{sum(run['expected'] for run in runs):.0f}",
        }
        keep_table("skew", [row])


def main() -> None:
    studies = {study.__name__: study for study in (precision, skew)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("--model", choices=MODELS, default="default")
    parser.add_argument("--draws", type=int, default=40, help="of each data set and size")
    parser.add_argument("--out", type=Path, default=Path("runs", "confidence"))
    given = parser.parse_args()
    studies[given.study](given.model, given.draws, given.out / given.study / given.model)


if __name__ == "__main__":
    main()
