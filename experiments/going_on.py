"""`train --from` beside training afresh, after a tenth more rows and a new class have come.

    python -m experiments.going_on SOURCE [--seed N] [OPTIONS OF clue-tf train]

Finished runs are kept in `--out` and skipped.
"""

import argparse
import shlex
from pathlib import Path

import clue_tf
from clue_tf.datasets.sources import short_name
from experiments.frames import training_and_test_frames
from experiments.process import metrics_of
from experiments.report import keep_table, percent


def write_files(source: str, seed: int, folder: Path) -> None:
    """The earlier rows lack one class, and one in eleven of the others' rows."""
    whole, test = training_and_test_frames(source)
    others = whole[whole["label"] != whole["label"].sample(1, random_state=seed).item()]
    earlier = others.sample(frac=10 / 11, random_state=seed)
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in (("earlier", earlier), ("whole", whole), ("test", test)):
        table.to_csv(folder / f"{name}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs", "going-on"))
    arguments, options = parser.parse_known_args()
    name, seed = " ".join([short_name(arguments.source), *options]), arguments.seed
    write_files(arguments.source, seed, out := arguments.out / f"{name} {seed}".replace(" ", "_"))

    def train(run: str, rows: str, *flags: str) -> dict:
        return metrics_of(shlex.join([str(out / f"{rows}.csv"), *flags]), seed, out / run)

    test = f"--test={out / 'test.csv'}"
    train("earlier", "earlier", *options)
    again = train("again", "whole", test, f"--from={out / 'earlier'}")
    afresh = train("afresh", "whole", test, *options)
    low, high = clue_tf.compare(out / "again", out / "afresh", out / "test.csv").interval
    row = {
        "Run": f"`{name}`, seed {seed}",
        "Afresh": f"{percent([afresh['test_accuracy']])} in {afresh['command_seconds']:.0f} s",
        "`--from`": f"{percent([again['test_accuracy']])} in {again['command_seconds']:.0f} s",
        "95% interval of the difference": f"{100 * low:+.1f} to {100 * high:+.1f}",
        "Share of the time": f"{again['command_seconds'] / afresh['command_seconds']:.2f}",
    }
    keep_table("going-on", [row])


if __name__ == "__main__":
    main()
