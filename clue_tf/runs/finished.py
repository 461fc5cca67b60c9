"""Reading the folder of a finished run. docs/file-format.md describes its files."""

import json
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel
from clue_tf.runtime.classifier import Classifier, open_model
from clue_tf.runtime.functions import Floats

RUN_FORMAT = 1
BEFORE_FINAL_PASS = "before-final-pass.clue"

Content = TypeVar("Content")
RunPath = str | os.PathLike[str]


class FinishedRun:
    """The run as its test rows show it or, if it has none, its holdout."""

    def __init__(self, path: RunPath) -> None:
        self.path = Path(path).expanduser()
        if not (self.path / "metrics.json").is_file():
            raise ClueError(f"{self.path} is not the folder of a finished run: no metrics.json.")
        self.config = read_json(self.path / "config.json", run_format=int)
        if self.config["run_format"] != RUN_FORMAT:
            raise ClueError(f"{self.path} is from a newer clue_tf. Upgrade to read it.")
        self.metrics = read_json(self.path / "metrics.json", holdout_classes=dict, final_pass=bool)
        self.split = "test" if "test_accuracy" in self.metrics else "holdout"

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @classmethod
    def of(cls, run: Any) -> "FinishedRun":
        """`run` is one already, a path, or a model from `from_keras`."""
        run = getattr(run, "_run", run)
        return run if isinstance(run, FinishedRun) else cls(run)

    def score(self, name: str) -> Any:
        return self.metrics.get(f"{self.split}_{name}")

    @cached_property
    def opened(self) -> tuple[SavedModel, Classifier]:
        """The model that gave `answers`, and so has not trained on their rows."""
        earlier = self.split == "holdout" and self.metrics["final_pass"]
        return open_model(self.path / (BEFORE_FINAL_PASS if earlier else MODEL_FILE))

    @cached_property
    def answers(self) -> pd.DataFrame:
        """Each row's `text`, `label`, `predicted`, `probability`, and whether it is `right`."""

        def read(file: Path) -> pd.DataFrame:
            # Not `read_json`, which takes labels such as 01 for numbers.
            rows = pd.DataFrame([json.loads(line) for line in file.read_bytes().splitlines()])
            return rows.assign(right=rows["label"] == rows["predicted"])

        return self._read(f"{self.split}.jsonl", read)

    @cached_property
    def history(self) -> pd.DataFrame:
        exists = (self.path / "history.csv").exists()
        return self._read("history.csv", pd.read_csv) if exists else pd.DataFrame()

    @cached_property
    def codes(self) -> tuple[pd.DataFrame, Floats] | None:
        """Some of the `answers`, and the autoencoder's code for each. None without one."""

        def read(file: Path) -> tuple[pd.DataFrame, Floats]:
            with np.load(file) as arrays:
                return self.answers.iloc[arrays["rows"]], arrays["codes"].astype(np.float32)

        return self._read("codes.npz", read) if (self.path / "codes.npz").exists() else None

    def confusion(self) -> pd.DataFrame:
        """Counts, with a row for each true label and a column for each predicted one."""
        labels = list(self.score("classes"))
        counts = pd.crosstab(self.answers["label"], self.answers["predicted"])
        return counts.reindex(index=labels, columns=labels, fill_value=0)

    def _read(self, name: str, read: Callable[[Path], Content]) -> Content:
        try:
            return read(self.path / name)
        except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise ClueError(f"Cannot read {self.path / name}: {reason}.") from error
