"""How many flipped labels `clue-tf audit` finds.

    python -m experiments.audit SOURCE... [--seed N]

It gives 5% of the training rows another label at random, and counts those among as many top rows.
"""

import argparse
import time

import numpy as np
import pandas as pd

import clue_tf
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_training_rows, short_name
from experiments.report import keep_table, percent

SHARE = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", metavar="SOURCE")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for source in arguments.sources:
        rows, rng = read_training_rows(source, Request()), np.random.default_rng(arguments.seed)
        classes = np.array(rows.distinct_labels())
        targets = rows.targets(classes.tolist())
        flipped = rng.choice(len(rows), round(SHARE * len(rows)), replace=False)
        targets[flipped] += rng.integers(1, len(classes), len(flipped))
        table = pd.DataFrame({"text": rows.texts, "label": classes[targets % len(classes)]})
        start = time.perf_counter()
        top = clue_tf.audit(table).rows["id"][: len(flipped)].astype(int) - 1
        row = {"Data": short_name(source), "Flipped rows": f"{len(flipped):,} of {len(rows):,}"}
        row["Found"] = percent([np.isin(flipped, top).mean()])
        keep_table("audit", [row | {"Time": f"{time.perf_counter() - start:.0f} s"}])


if __name__ == "__main__":
    main()
