"""Training the real model and writing its report, in another process."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any

from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.model_file.saved_model import MODEL_FILE

_LINES_SHOWN = 12
_NICENESS = 10  # so that the page stays quick meanwhile


class BackgroundRun:
    """Runs `clue-tf train` on a project. Each run has a numbered folder in its `runs`."""

    def __init__(self, project: Path) -> None:
        self._project, self._lines = project.absolute(), list[str]()
        self._process: subprocess.Popen[str] | None = None
        self._thread: Thread | None = None
        self._outcome = ""

    @property
    def is_running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    @property
    def newest(self) -> Path | None:
        """The last run that finished."""
        finished = (file.parent for file in self._project.glob("runs/*/metrics.json"))
        numbered = (folder for folder in finished if folder.name.isdecimal())
        return max(numbered, key=lambda folder: int(folder.name), default=None)

    def status(self) -> dict[str, Any]:
        is_running, newest = self.is_running, self.newest
        return {
            "is_running": is_running,
            "outcome": self._outcome,
            "lines": self._lines[-_LINES_SHOWN:],
            "model": newest and str(newest / MODEL_FILE),
            "has_report": bool(newest and (newest / "report.html").exists()),
        }

    def start(self, flags: list[str]) -> None:
        if self.is_running:
            raise ClueError("A model is being trained already.")
        folders = (self._project / "runs" / str(number) for number in count(1))
        out = next(folder for folder in folders if not folder.exists())
        self._lines, self._outcome = [], ""
        self._thread = Thread(target=self._train, args=[out, flags], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread and self.is_running:
            self._outcome = "stopped"
            if self._process:
                self._process.terminate()
            self._thread.join()

    def _train(self, out: Path, flags: list[str]) -> None:
        is_done = self._command("train", str(self._project), "--out", str(out), *flags)
        if is_done and read_json(out / "metrics.json")["holdout_rows"]:
            is_done = self._command("report", str(out), "--time-limit=20s")
        self._outcome = self._outcome or ("finished" if is_done else "failed")

    def _command(self, *words: str) -> bool:
        if self._outcome:
            return False
        streams: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        command = [sys.executable, "-P", "-m", "clue_tf", *words]
        with subprocess.Popen(command, stderr=subprocess.PIPE, errors="replace", **streams) as run:
            self._process = run
            if hasattr(os, "setpriority"):
                os.setpriority(os.PRIO_PROCESS, run.pid, max(_NICENESS, os.nice(0)))
            for line in run.stderr or ():
                self._lines.append(line.rstrip())
        return run.returncode == 0
