"""Running `clue-tf` as a user does, and measuring it from outside."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any, NamedTuple

PROGRAM = Path(sys.executable).with_name("clue-tf")
# The split that the tables of the LSTM were measured on.
SHUFFLED = "--set=holdout_by=shuffle"


def set_flags(settings: dict) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]


def metrics_of(arguments: str, seed: int, folder: Path, *, baseline: bool = False) -> dict:
    """Train into `folder`, unless it holds a finished run. Adds its time and memory."""
    if not (path := folder / "metrics.json").exists():
        options = [
            "--seed",
            str(seed),
            "--out",
            folder,
            "--overwrite",
            f"--set=baseline={baseline}",
        ]
        spent = spent_on([PROGRAM, "train", *shlex.split(arguments), *options])
        path.write_text(json.dumps(json.loads(path.read_text()) | spent, indent=2))
    return json.loads(path.read_text())


def spent_on(command: list, cwd: Path | None = None) -> dict[str, float]:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr, cwd=cwd) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {shlex.join(map(str, command))}")
    return {
        "command_seconds": time.perf_counter() - start,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gib": _peak_gib(usage),
    }


class Measured(NamedTuple):
    first_seconds: float
    seconds: float
    peak_gib: float


def measure(arguments: list, first: bytes, stdin: IO[bytes] | None = None) -> Measured:
    """Run the command to its end. `first_seconds` is the wait until its output holds `first`."""
    # As in a terminal, so that training shows its first step as soon as it is done.
    environment = os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm"}
    streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    start = time.perf_counter()
    with subprocess.Popen([PROGRAM, *arguments], env=environment, **streams) as process:
        output = b""
        while first not in output and (chunk := process.stdout.read1()):
            output += chunk
        first_seconds = time.perf_counter() - start
        while chunk := process.stdout.read1():
            output = chunk
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"clue-tf failed: {output[-2000:].decode(errors='replace')}")
    return Measured(first_seconds, time.perf_counter() - start, _peak_gib(usage))


def _peak_gib(usage: Any) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 2**30
