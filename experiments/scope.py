"""How many texts of no class `in_scope` flags, for runs on CLINC150.

    python -m experiments.scope NAME=RUN...

CLUE_DATA must hold the data.
"""

import argparse
import os
import string
from pathlib import Path

import numpy as np
import pandas as pd

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_test_rows
from experiments.report import keep_table, percent

DATA = Path(os.environ.get("CLUE_DATA", "."), "clinc150")


def random_letters(count: int) -> list[str]:
    rng, letters = np.random.default_rng(0), [*string.ascii_lowercase]

    def word() -> str:
        return "".join(rng.choice(letters, rng.integers(2, 10)))

    return [" ".join(word() for _ in range(rng.integers(1, 12))) for _ in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", metavar="NAME=RUN")
    outside = pd.read_csv(DATA / "out_of_scope.csv.gz", header=None, keep_default_na=False)[1]
    texts = {
        "Its test texts": read_test_rows(DATA, Request()).texts,
        # Every fifth one helped to choose the method.
        "Its out-of-scope texts": outside[outside.index % 5 > 0].tolist(),
        "Random letters": random_letters(1000),
    }
    for name, _, run in (each.partition("=") for each in parser.parse_args().runs):
        model = clue_tf.load(run)
        flagged = {key: percent([1 - np.mean(model.in_scope(each))]) for key, each in texts.items()}
        keep_table("scope", [{"Model": name} | flagged])


if __name__ == "__main__":
    main()
