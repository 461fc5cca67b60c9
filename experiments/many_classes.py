"""Thousands of classes of six rows each. A row is its class's own word and seven common ones.

python -m experiments.many_classes [CLASSES...] [--out DIR]
"""

import argparse
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.process import metrics_of
from experiments.report import keep_table, percent

COMMON_WORDS = 8000
MODELS = {"`tfidf-linear`": "--model=tfidf-linear", "`--max-size 100KiB`": "--max-size=100KiB"}


def write_rows(path: Path, classes: int, rows_a_class: int) -> str:
    rng, rows = np.random.default_rng(rows_a_class), []
    letters = np.random.default_rng(0).integers(97, 123, (classes + COMMON_WORDS, 8), np.uint8)
    words = letters.view("S8").ravel().astype(str)
    for label in np.arange(classes).repeat(rows_a_class):
        numbers = rng.permutation([label, *classes + rng.integers(COMMON_WORDS, size=7)])
        rows.append((" ".join(words[numbers]), f"class{label}"))
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(path, index=False)
    return shlex.quote(str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("classes", nargs="*", type=int, default=[3000, 5000])
    parser.add_argument("--out", type=Path, default=Path("runs", "many-classes"))
    arguments = parser.parse_args()
    for classes in arguments.classes:
        out, row = arguments.out / str(classes), {"Classes": f"{classes:,}"}
        train, test = (
            write_rows(out / "train.csv", classes, 6),
            write_rows(out / "test.csv", classes, 1),
        )
        for number, (name, option) in enumerate(MODELS.items()):
            run = metrics_of(f"{train} --test {test} {option}", 0, out / str(number))
            spent = f"{run['command_seconds']:.0f} s, {run['peak_gib']:.1f} GiB"
            row[name] = f"{percent([run['test_accuracy']])} ({spent})"
        keep_table("many-classes", [row])


if __name__ == "__main__":
    main()
