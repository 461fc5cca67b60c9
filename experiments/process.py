"""Running `clue-tf` as a user does, and measuring it from outside."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, NamedTuple

PROGRAM = Path(sys.executable).with_name("clue-tf")
# The split that the tables of the LSTM and of the byte budget were measured on.
SHUFFLED = "--set=holdout_by=shuffle"


def metrics_of(arguments: str, seed: int, folder: Path, *, baseline: bool = False) -> dict:
    """Train into `folder`, unless it holds a finished run. Adds `command_seconds`."""
    if not (path := folder / "metrics.json").exists():
        options = [
            "--seed",
            str(seed),
            "--out",
            folder,
            "--overwrite",
            f"--set=baseline={baseline}",
        ]
        command, start = [PROGRAM, "train", *shlex.split(arguments), *options], time.perf_counter()
        subprocess.run(command, check=True, stdout=sys.stderr)
        seconds = {"command_seconds": time.perf_counter() - start}
        path.write_text(json.dumps(json.loads(path.read_text()) | seconds, indent=2))
    return json.loads(path.read_text())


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
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(first_seconds, time.perf_counter() - start, peak_bytes / 2**30)
