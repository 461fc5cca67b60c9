"""Reading the folder of a finished run. docs/reference/file-format.md describes its files."""

import json
import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.metrics import class_scores
from clue_tf.metrics.estimates import Estimate
from clue_tf.model_file.saved_model import MODEL_FILE, SavedModel
from clue_tf.runtime.classifier import Classifier, open_model
from clue_tf.tasks import SINGLE_LABEL, TASKS
from clue_tf.tasks.abstention import Abstention
from clue_tf.tasks.partial_label import known_among
from clue_tf.text.sequences import Floats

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
        if (task := self.metrics.get("task", SINGLE_LABEL.name)) not in [*TASKS]:
            raise ClueError(f"{self.path} is from a newer clue_tf. Upgrade to read it.")
        self.task = TASKS[task]

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @classmethod
    def of(cls, run: Any) -> "FinishedRun":
        """`run` is one already, a path, or a model from `from_keras`."""
        run = getattr(run, "_run", run)
        return run if isinstance(run, FinishedRun) else cls(run)

    def score(self, name: str) -> Any:
        return self.metrics.get(f"{self.split}_{name}")

    @property
    def scores(self) -> dict[str, Any]:
        """Those of its `split`, under the names that `Task.evaluate` gives them."""
        scores = scores_of(self.metrics, self.split)
        classes = {name: _with_intervals(each) for name, each in scores["classes"].items()}
        return scores | {"classes": classes}

    @property
    def baseline_scores(self) -> dict[str, Any]:
        return {"rows": self.score("rows")} | scores_of(self.metrics["baseline"], self.split)

    @cached_property
    def trial_scores(self) -> list[Estimate]:
        """If the run is a search's winner, each finished trial's holdout score, its own first."""
        if not all((self.path / name).exists() for name in ("search.json", "trials.csv")):
            return []
        trials = self._read(
            "trials.csv", lambda file: pd.read_csv(file).dropna(subset="holdout_score")
        )
        return trial_estimates(trials, self.config["select_by"], self.metrics["holdout_rows"])

    @cached_property
    def opened(self) -> tuple[SavedModel, Classifier]:
        """The model that gave `answers`, and so has not trained on their rows."""
        untaught = self.metrics.get("teacher", {}).get("may_know_holdout")
        earlier = self.split == "holdout" and (self.metrics["final_pass"] or untaught)
        return open_model(self.path / (BEFORE_FINAL_PASS if earlier else MODEL_FILE))

    @cached_property
    def answers(self) -> pd.DataFrame:
        """Each row's record, whether it is `right`, and one `class` to stand for its label."""
        # Not `read_json`, which takes labels such as 01 for numbers.
        return self._read(
            f"{self.split}.jsonl",
            lambda file: self.table_of(map(json.loads, file.read_bytes().splitlines())),
        )

    def table_of(self, records: Iterable[dict[str, Any]]) -> pd.DataFrame:
        # The label takes in what the record says of the classes that it decides.
        rows = pd.DataFrame(each | {"label": self.task.recorded_label(each)} for each in records)
        rows = rows.drop(columns="known", errors="ignore")
        if "id" not in rows:
            rows["id"] = [f"row {number}" for number in self._numbers(len(rows))]
        rows["class"] = self.task.rarest_classes(rows["label"].tolist())
        truths, answers = (map(self.task.names, rows[key]) for key in ("label", "predicted"))
        pairs = zip(truths, answers, strict=True)
        return rows.assign(right=[set(true) == known_among(given, true) for true, given in pairs])

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The task's `decisions`, each with its row's place, id, text, label and answer."""
        rows: Any = self.answers.reset_index(names="place").to_dict("records")
        columns = ["place", "id", "text", "label", "predicted"]
        columns += ["about", "probability", "has", "right", "sure"]
        found = (row | each for row in rows for each in self.task.decisions(row))
        return pd.DataFrame(found, columns=columns).astype({"has": bool, "right": bool})

    @cached_property
    def abstention(self) -> Abstention:
        """What its thresholds give on the rows of `answers`."""
        records: Any = self.answers.to_dict("records")
        candidates, least = zip(*map(self.task.recorded_candidates, records), strict=True)
        truth = [self.task.names(record["label"]) for record in records]
        # A record has `in_scope` only if it is false.
        in_scope = [record.get("in_scope") is not False for record in records]
        return Abstention(truth, candidates, in_scope, max(least))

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

    def misses_and_false_alarms(self) -> pd.DataFrame:
        """Counts, with a row for each label, the most mistakes first."""
        table = pd.DataFrame.from_dict(
            self.score("classes"), "index", columns=["misses", "false_alarms"]
        )
        return table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index]

    def _numbers(self, count: int) -> Iterable[int]:
        """Each scored row's number among the labelled rows of its source, from 1."""
        if self.split == "holdout" and hasattr(self, "path") and (self.path / "split.npz").exists():
            with np.load(self.path / "split.npz") as split:
                if len(split["holdout"]) == count:
                    return 1 + split["holdout"]
        return range(1, count + 1)

    def _read(self, name: str, read: Callable[[Path], Content]) -> Content:
        try:
            return read(self.path / name)
        except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise ClueError(f"Cannot read {self.path / name}: {reason}.") from error


def scores_of(metrics: dict[str, Any], split: str) -> dict[str, Any]:
    """The entries of metrics.json about one split, without its name in their keys."""
    prefix = f"{split}_"
    return {key.removeprefix(prefix): x for key, x in metrics.items() if key.startswith(prefix)}


def trial_estimates(trials: pd.DataFrame, measure: str, holdout_rows: int) -> list[Estimate]:
    """The holdout score of each row of trials.csv. Earlier releases stored no intervals there."""
    columns = ["holdout_score", "holdout_score_low", "holdout_score_high"]
    return [
        Estimate.of({measure: score}, measure, holdout_rows)
        if pd.isna(low)
        else Estimate(score, low, high)
        for score, low, high in trials.reindex(columns=columns).itertuples(index=False)
    ]


def _with_intervals(scores: dict[str, Any]) -> dict[str, Any]:
    """Earlier releases stored a class's scores without intervals, but they tell its counts."""
    if "f1_interval" in scores:
        return scores
    hits = round(scores["recall"] * scores["rows"])
    given = round(hits / scores["precision"]) if hits else scores.get("false_alarms", 0)
    return dict(class_scores(hits, scores["rows"], given)) | scores
