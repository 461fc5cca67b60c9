"""What a teacher gives a model of 50 KiB, from ten labelled rows a class.

    python -m experiments.teaching [TASK...] [--out DIR]

CLUE_DATA must hold the data. Finished runs are kept in `--out` and skipped.
"""

import argparse
import os
import shlex
from pathlib import Path

import pandas as pd

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sources import read_training_rows
from experiments.process import metrics_of
from experiments.report import keep_table, percent

DATA = Path(os.environ.get("CLUE_DATA", "."))
TASKS = {
    "hwu64": ("HWU64", "hwu64", False),
    "hwu64-unlabelled": ("HWU64, and its other texts unlabelled", "hwu64", True),
    "banking77-unlabelled": ("Banking77, and its other texts unlabelled", "banking77", True),
}


def unlabelled_file(name: str, out: Path) -> Path:
    """The whole training split, in which only the ten rows of each class have their label."""
    few, whole = (read_training_rows(DATA / each, Request()) for each in (f"{name}-10shot", name))
    labelled = set(few.texts)
    others = [text for text in whole.texts if text not in labelled]
    table = pd.DataFrame({"text": few.texts + others, "label": few.labels + [""] * len(others)})
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(path := out / f"{name}.csv", index=False)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--out", type=Path, default=Path("runs", "teaching"))
    arguments = parser.parse_args()
    for task in arguments.tasks or TASKS:
        (title, name, has_unlabelled), out = TASKS[task], arguments.out / task
        few = DATA / f"{name}-10shot"
        source = unlabelled_file(name, out) if has_unlabelled else few
        options = shlex.join([str(source), "--test", str(few), "--max-size=50KiB"])
        taught = metrics_of(options, 0, out / "taught")
        alone = metrics_of(f"{options} --teacher=none", 0, out / "alone")
        row = {
            "Data": title,
            "Without a teacher": percent([alone["test_accuracy"]]),
            "Taught": percent([taught["test_accuracy"]]),
            "The teacher": percent([taught["teacher"]["test_accuracy"]]),
            "The taught run": f"{taught['command_seconds']:.0f} s, {taught['peak_gib']:.1f} GiB",
        }
        keep_table("teaching", [row])


if __name__ == "__main__":
    main()
