"""The CPU time of `clue-tf train sample` at each effort, as a share of an earlier commit's.

    python -m experiments.train_speed COMMIT [--rounds N]

The commands take turns, so that a change in the machine's load meets them all. Run it in a clone,
on an idle machine, with the encoder already in the cache.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from experiments.process import spent_on
from experiments.report import hardware, markdown_table

ROOT = Path(__file__).parents[1]


def train(code: Path, flags: list[str], out: Path) -> dict[str, float]:
    """`python -m` takes the package from the working directory before any installed one."""
    command = [sys.executable, "-m", "clue_tf", "train", "sample", "--out", out, *flags]
    os.environ["CLUE_CACHE"] = f"{out}-cache"  # so that no run finds another's vectors
    spent = spent_on(command, cwd=code)
    return spent | {"accuracy": json.loads((out / "metrics.json").read_text())["test_accuracy"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--rounds", type=int, default=3, help="each with another seed")
    arguments = parser.parse_args()
    runs = defaultdict(list)
    with TemporaryDirectory() as folder:
        earlier = Path(folder)
        archive = subprocess.check_output(["git", "archive", arguments.commit, "clue_tf"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        commands = {arguments.commit: (earlier, [])}
        commands |= {effort: (ROOT, ["--effort", effort]) for effort in ("normal", "quick")}
        for seed in range(arguments.rounds):
            for name, (code, flags) in commands.items():
                out = earlier / "runs" / f"{name}-{seed}"
                runs[name].append(train(code, [*flags, f"--seed={seed}"], out))

    def middle(name: str, key: str) -> float:
        return median(run[key] for run in runs[name])

    table = [
        {
            "Run": name,
            "CPU seconds": f"{middle(name, 'cpu_seconds'):.1f}",
            "Share": f"{middle(name, 'cpu_seconds') / middle(arguments.commit, 'cpu_seconds'):.3f}",
            "Seconds": f"{middle(name, 'command_seconds'):.1f}",
            "Test accuracy": ", ".join(f"{100 * run['accuracy']:.1f}" for run in runs[name]),
        }
        for name in runs
    ]
    print(f"{hardware()}; medians of {arguments.rounds} rounds\n\n{markdown_table(table)}")


if __name__ == "__main__":
    main()
