"""Print what shared vectors gain over plain rounding, and what the approximations cost.

    python -m experiments.accuracy STUDY... [--out DIR]

Finished runs are kept in `--out` and skipped, so an interrupted study can be started again.
"""

import argparse
import os
import shlex
from pathlib import Path

from experiments.process import metrics_of
from experiments.report import keep_table, percent

PAPER = "--recipe paper --vectors sentence-transformers/all-MiniLM-L6-v2 --set batch_size=64"
EXACT = "--set lazy_adam=false --set reconstruction_samples=none"
FAST = "--set lazy_adam=true --set reconstruction_samples=512"
BFLOAT16 = "--set precision=mixed_bfloat16"
# A fixed number of steps gives each contestant the same number of evaluations to win on.
SHORT_R8 = f"r8 {PAPER} --set max_steps=420"
SHORT_TITLES = f"ag_news --field title {PAPER} --set max_steps=1500"
BUDGETED = {
    "AG News": "ag_news",
    "DBpedia": "dbpedia",
    "R8": "r8",
    "IMDB": "imdb",
    "Banking77": f"{os.environ.get('CLUE_DATA', '.')}/banking77",
}
APPROXIMATIONS = {
    "AG News titles, exact": f"{SHORT_TITLES} {EXACT}",
    "AG News titles, fast": f"{SHORT_TITLES} {FAST}",
    "AG News titles, fast in bfloat16": f"{SHORT_TITLES} {FAST} {BFLOAT16}",
    "R8, exact": f"{SHORT_R8} {EXACT}",
    "R8, fast": f"{SHORT_R8} {FAST}",
}


def runs_of(name: str, arguments: str, out: Path, seeds: int = 3) -> list[dict]:
    folder = out / name.lower().replace(",", "").replace(" ", "-")
    return [metrics_of(arguments, seed, folder / f"seed{seed}") for seed in range(seeds)]


def of_split(split: str, runs: list[dict], *, each: bool = False) -> str:
    return percent([run[f"{split}_accuracy"] for run in runs], each=each)


def budget(out: Path) -> None:
    for name, source in BUDGETED.items():
        arguments = f"{shlex.quote(source)} --max-size 50KiB"
        runs = runs_of(name, arguments, out)
        plain = f"{arguments} --model compact-se --set refinements=0"
        row = {
            "Data": name,
            "Model": runs[0].get("candidates", [{"model": "compact-me"}])[0]["model"],
            "Holdout": of_split("holdout", runs),
            "Test (each seed)": of_split("test", runs, each=True),
            "Plain rounding, seed 0": of_split("test", runs_of(f"{name} plain", plain, out, 1)),
            "Longest run": f"{max(run['command_seconds'] for run in runs):.0f} s",
        }
        keep_table("rounding", [row])


def approximations(out: Path) -> None:
    for name, arguments in APPROXIMATIONS.items():
        runs = runs_of(name, arguments, out)
        row = {"Run": name, "Holdout (each seed)": of_split("holdout", runs, each=True)}
        keep_table("approximations", [row | {"Test": of_split("test", runs)}])


def main() -> None:
    studies = {study.__name__: study for study in (budget, approximations)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", choices=studies, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("runs", "accuracy"))
    arguments = parser.parse_args()
    for study in arguments.studies:
        studies[study](arguments.out / study)


if __name__ == "__main__":
    main()
