"""Run the training runs behind docs/results.md, and print their table.

    python -m experiments.accuracy STUDY... [--out DIR]

Finished runs are kept in `--out` and skipped, so an interrupted study can be started again.
"""

import argparse
import os
import shlex
from pathlib import Path
from statistics import mean

from clue_tf.terminal import size
from experiments.process import metrics_of
from experiments.report import hardware, markdown_table

PAPER = "--recipe paper --vectors sentence-transformers/all-MiniLM-L6-v2 --set batch_size=64"
EXACT = "--set lazy_adam=false --set reconstruction_samples=none"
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
ABLATIONS = {"plain rounding": "--model compact-se --set refinements=0"}

# Each study's seeds, and the arguments of `clue-tf train` for each of its rows.
STUDIES = {
    "budget": (
        [0, 1, 2],
        {name: f"{shlex.quote(source)} --max-size 50KiB" for name, source in BUDGETED.items()},
    ),
    "budget-ablation": (
        [0],
        {
            f"{name}, {ablation}": f"{shlex.quote(source)} --max-size 50KiB {options}"
            for ablation, options in ABLATIONS.items()
            for name, source in BUDGETED.items()
        },
    ),
    "approximations": (
        [0, 1, 2],
        {
            "AG News titles, fast": SHORT_TITLES,
            "AG News titles, exact": f"{SHORT_TITLES} {EXACT}",
            "AG News titles, fast in bfloat16": f"{SHORT_TITLES} {BFLOAT16}",
            "R8, fast": SHORT_R8,
            "R8, exact": f"{SHORT_R8} {EXACT}",
        },
    ),
}


def summary(name: str, runs: list[dict]) -> dict[str, str]:
    def percent(key: str) -> str:
        values = [100 * run[key] for run in runs]
        each = f" ({', '.join(f'{value:.2f}' for value in values)})" if len(runs) > 1 else ""
        return f"{mean(values):.2f}{each}"

    counts = (f"{runs[0][f'{split}_rows']:,}" for split in ("train", "holdout", "test"))
    return {
        "Run": name,
        "Training / holdout / test rows": " / ".join(counts),
        "Holdout": percent("holdout_accuracy"),
        "Test": percent("test_accuracy"),
        "Best step": ", ".join(f"{run['best_step']:,}" for run in runs),
        "File": size(max(run["model_bytes"] for run in runs)),
        "Longest run": f"{max(run['command_seconds'] for run in runs):.0f} s",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", choices=STUDIES, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("runs", "accuracy"))
    arguments = parser.parse_args()
    for study in arguments.studies:
        seeds, rows = STUDIES[study]
        table = []
        for name, options in rows.items():
            folder = arguments.out / study / name.lower().replace(",", "").replace(" ", "-")
            runs = [metrics_of(options, seed, folder / f"seed{seed}") for seed in seeds]
            table.append(summary(name, runs))
        print(f"{study}; {hardware()}; seeds {seeds}\n\n{markdown_table(table)}\n", flush=True)


if __name__ == "__main__":
    main()
