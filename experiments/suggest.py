"""What labelling the rows of `clue-tf suggest` gains over labelling random ones.

    python -m experiments.suggest SOURCE [--seeds N] [--count N] [--rounds N]

Both start from the same three rows of each class. Finished runs are kept in `--out` and skipped.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import clue_tf
from clue_tf.datasets.sources import short_name
from experiments.frames import training_and_test_frames
from experiments.report import keep_table, percent


def accuracies(options: argparse.Namespace, seed: int) -> tuple[float, float]:
    """On the test split, with suggested rows and with as many random ones."""
    pool, test = training_and_test_frames(options.source)
    pool = pool.sample(frac=1, random_state=seed)
    first = labelled = pool.groupby("label").head(3).index

    def trained(name: str, rows: pd.Index, test: pd.DataFrame | None = None) -> Path:
        out = options.out / short_name(options.source) / f"{name}-{seed}"
        return clue_tf.train(
            pool.loc[rows], out=out, test=test, seed=seed, resume=True, baseline=False
        )

    for number in range(options.rounds):
        rest, run = pool.drop(labelled), trained(f"round{number}", labelled)
        labelled = labelled.append(
            rest.index[clue_tf.suggest(run, rest["text"], options.count).index]
        )
    random = first.append(pool.drop(first).index[: len(labelled) - len(first)])
    runs = trained("suggested", labelled, test), trained("random", random, test)
    return tuple(json.loads((run / "metrics.json").read_text())["test_accuracy"] for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--out", type=Path, default=Path("runs", "suggest"))
    options = parser.parse_args()
    suggested, random = np.transpose([accuracies(options, seed) for seed in range(options.seeds)])
    columns = {"Suggested": suggested, "Random": random, "Gain": suggested - random}
    row = {"Data": short_name(options.source), "Rounds": f"{options.rounds} of {options.count}"}
    keep_table("suggest", [row | {name: percent([*x], each=True) for name, x in columns.items()}])


if __name__ == "__main__":
    main()
