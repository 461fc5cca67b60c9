"""Likely causes of CluE's gap to its paper on IMDB, each tried on the holdout.

    python -m experiments.imdb_gap [GLOVE_FILE]

The network is a sixth of the paper's width, so that a run takes minutes and GloVe's smallest
vectors fit it. The change that helped is then run at the full width, and only that run's test
score is given. Finished runs are kept in `--out` and skipped.
"""

import argparse
import shlex
from pathlib import Path

from experiments.process import metrics_of, set_flags
from experiments.report import keep_table, percent
from experiments.reproduce import MINILM

SHARED = {"vectors": MINILM, "batch_size": 64, "test_by": "shuffle"}
NARROW = {"width": 50, "patience": 4}
LONGER = {"max_length": 600}
THREE_PASSES = {"max_steps": 1680}


def trained(settings: dict[str, object], folder: Path) -> dict:
    arguments = ["imdb", "--recipe=paper", *set_flags(SHARED | settings)]
    return metrics_of(shlex.join(arguments), 0, folder)


def holdout_cells(run: dict) -> dict[str, str]:
    steps = f"{run['best_step']:,} of {run['steps']:,}"
    return {"Holdout": percent([run["holdout_accuracy"]]), "Best step": steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("glove", nargs="?", help="a file of GloVe's vectors, for the narrow runs")
    parser.add_argument("--out", type=Path, default=Path("runs", "imdb-gap"))
    options = parser.parse_args()
    changes = {
        "None": {},
        "The paper's batches of 512": {"batch_size": 512, "patience": 8},
        "GloVe's vectors": {"vectors": options.glove},
        "The first 600 tokens, not 200": LONGER,
    }
    for number, (name, change) in enumerate(changes.items() if options.glove else ()):
        run = trained(NARROW | change, options.out / str(number))
        keep_table("imdb-gap", [{"Change": name} | holdout_cells(run)])
    run = trained(LONGER | THREE_PASSES, options.out / "wide")
    row = {"Tokens": str(LONGER["max_length"])} | holdout_cells(run)
    keep_table("imdb-wide", [row | {"Test": percent([run["test_accuracy"]])}])


if __name__ == "__main__":
    main()
