"""Likely causes of CluE's gap to its paper on IMDB, each tried on the holdout.

    python -m experiments.imdb_gap GLOVE_FILE

The network is a sixth of the paper's width, so that a run takes minutes and GloVe's smallest
vectors fit it. Finished runs are kept in `--out` and skipped.
"""

import argparse
import shlex
from pathlib import Path

from experiments.process import metrics_of
from experiments.report import keep_table, percent
from experiments.reproduce import MINILM

NARROW = {"width": 50, "vectors": MINILM, "batch_size": 64, "patience": 4, "test_by": "shuffle"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("glove", help="a file of GloVe's vectors")
    parser.add_argument("--out", type=Path, default=Path("runs", "imdb-gap"))
    options = parser.parse_args()
    changes = {
        "None": {},
        "The paper's batches of 512": {"batch_size": 512, "patience": 8},
        "GloVe's vectors": {"vectors": options.glove},
        "The first 600 tokens, not 200": {"max_length": 600},
    }
    for number, (name, change) in enumerate(changes.items()):
        settings = [f"--set={key}={value}" for key, value in (NARROW | change).items()]
        arguments = shlex.join(["imdb", "--recipe=paper", *settings])
        run = metrics_of(arguments, 0, options.out / str(number))
        row = {"Change": name, "Holdout": percent([run["holdout_accuracy"]])}
        keep_table("imdb-gap", [row | {"Best step": f"{run['best_step']:,} of {run['steps']:,}"}])


if __name__ == "__main__":
    main()
