"""Measure the tables of docs/reference/results.md.

    python -m experiments.efforts efforts [DATA...] [--efforts E...] [--seeds N]
    python -m experiments.efforts shots [DRAW...] [--efforts E...] [--seeds N]
    python -m experiments.efforts budget [DATA...] [--seeds N]

CLUE_DATA must hold the data. Finished runs are kept in `--out` and skipped.
"""

import argparse
import os
import shlex
from pathlib import Path

from experiments.process import metrics_of
from experiments.report import keep_table, percent

DATA = Path(os.environ.get("CLUE_DATA", "."))
EFFORTS = ["quick", "normal", "best"]
NAMES = {
    "sample": "The sample",
    "hwu64-10shot": "HWU64, ten a class",
    "banking77-10shot": "Banking77, ten a class",
    "clinc150-10shot": "CLINC150, ten a class",
    "sst2": "SST-2",
}
SHOTS = {
    f"{data}-{rows}": f"{name}, {words} a class"
    for rows, words in ((5, "five"), (10, "ten"))
    for data, name in (("hwu64", "HWU64"), ("banking77", "Banking77"), ("clinc150", "CLINC150"))
}
BUDGETED = {"banking77": "Banking77", "r8": "R8", "sst2": "SST-2"}


def runs_of(data: str, flags: str, folder: Path, seeds: int) -> list[dict]:
    source = data if data == "sample" else shlex.quote(str(DATA / data))
    each = ((seed, folder / data / f"seed{seed}") for seed in range(seeds))
    return [metrics_of(f"{source} {flags}", seed, out, baseline=True) for seed, out in each]


def accuracy(runs: list[dict], of: str = "", key: str = "test_accuracy") -> str:
    """The mean test accuracy, or that `of` another model in each run's metrics."""
    return percent([(run[of] if of else run)[key] for run in runs], digits=1)


def about(name: str, runs: list[dict]) -> dict[str, str]:
    rows = runs[0]["train_rows"] + runs[0]["holdout_rows"]
    return {"Data": name, "Rows": f"{rows:,}", "Test rows": f"{runs[0]['test_rows']:,}"}


def efforts(arguments: argparse.Namespace) -> None:
    for data in arguments.data or NAMES:
        runs = {}
        for effort in arguments.efforts:
            seeds = (
                min(arguments.seeds, arguments.best_seeds) if effort == "best" else arguments.seeds
            )
            runs[effort] = runs_of(data, f"--effort {effort}", arguments.out / effort, seeds)
        row = about(NAMES[data], runs["normal"]) | {"Seeds": str(arguments.seeds)}
        row["tfidf-linear"] = accuracy(runs["normal"], "baseline")
        row["Encoder alone"] = accuracy(runs["normal"], "encoder", "frozen_test_accuracy")
        row |= {effort: accuracy(runs[effort]) for effort in EFFORTS if effort in runs}
        keep_table("efforts", [row])


def shots(arguments: argparse.Namespace) -> None:
    """The published draws, each scored on the test split of its whole data set."""
    for draw in arguments.data or SHOTS:
        source, test = DATA / "published-shots" / f"{draw}.csv.gz", DATA / draw.split("-")[0]
        row = {"Data": SHOTS[draw]}
        for effort in arguments.efforts:
            flags = shlex.join([str(source), "--test", str(test), "--effort", effort])
            folder = arguments.out / effort / draw
            seeds = range(arguments.best_seeds if effort == "best" else arguments.seeds)
            runs = [metrics_of(flags, seed, folder / f"seed{seed}") for seed in seeds]
            minutes = max(run["command_seconds"] for run in runs) / 60
            row[effort] = f"{accuracy(runs)} in {minutes:.1f} min"
        keep_table("shots", [row])


def budget(arguments: argparse.Namespace) -> None:
    for data in arguments.data or BUDGETED:
        runs = runs_of(data, "--max-size 50KiB", arguments.out / "budget", arguments.seeds)
        row = about(BUDGETED[data], runs) | {"Seeds": str(arguments.seeds)}
        row["In 50 KiB"] = accuracy(runs)
        row["tfidf-linear"] = accuracy(runs, "baseline")
        row["Its MiB"] = f"{runs[0]['baseline']['model_bytes'] / 2**20:.1f}"
        keep_table("budget", [row])


def main() -> None:
    studies = {study.__name__: study for study in (efforts, shots, budget)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("data", nargs="*")
    parser.add_argument("--efforts", nargs="+", choices=EFFORTS, default=EFFORTS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--best-seeds", type=int, default=3, help="the most at the best effort")
    parser.add_argument("--out", type=Path, default=Path("runs", "efforts"))
    arguments = parser.parse_intermixed_args()
    studies[arguments.study](arguments)


if __name__ == "__main__":
    main()
