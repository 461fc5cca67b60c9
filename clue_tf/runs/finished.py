"""A trained model with its answers on held-out rows, for the summary, the report and the plots.

docs/reference/file-format.md describes the files of a run folder.
"""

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
from clue_tf.tasks import SINGLE_LABEL, TASKS, Task
from clue_tf.tasks.abstention import Abstention
from clue_tf.tasks.label_tree import LabelTree
from clue_tf.tasks.partial_label import known_among
from clue_tf.text.features import TextWithFeatures
from clue_tf.text.sequences import Floats

RUN_FORMAT = 1
BEFORE_FINAL_PASS = "before-final-pass.clue"

Content = TypeVar("Content")
RunPath = str | os.PathLike[str]


class Run:
    """A model as its test rows show it or, if it has none, as its holdout does.

    Attributes:
        metrics: The contents of metrics.json.
        split: "test" or "holdout".
        opened: The model that gave `answers`, and so has not trained on their rows.
        answers: Each row's record, whether it is `right`, and one `class` to stand for its label.
        history: The losses at each step where training was scored. Empty for a linear model.
        codes: Some of the `answers`, and the autoencoder's code for each. None without one.
    """

    opened: tuple[SavedModel, Classifier]
    answers: pd.DataFrame
    history: pd.DataFrame
    codes: tuple[pd.DataFrame, Floats] | None

    def __init__(self, metrics: dict[str, Any], task: Task) -> None:
        self.metrics, self.task = metrics, task
        self.split = "test" if "test_accuracy" in metrics else "holdout"

    @property
    def is_scored(self) -> bool:
        """False if it had neither test rows nor a holdout."""
        return f"{self.split}_classes" in self.metrics

    def _check_is_scored(self) -> None:
        if not self.is_scored:
            raise ClueError(
                "This run has no scores, since it had no labelled rows to be scored on. Label some "
                "texts that you draw at random, and train again with --test FILE."
            )

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The scores on `split`, under the names that `Task.evaluate` gives them."""
        self._check_is_scored()
        scores = scores_of(self.metrics, self.split)
        classes = {name: _with_intervals(each) for name, each in scores["classes"].items()}
        return scores | {"classes": classes}

    @property
    def centroids(self) -> Floats | None:
        """The centroids of CluE's clusters. None for any other model."""
        return self.opened[0].parts[0].weights.get("centroids")

    def table_of(self, records: Iterable[dict[str, Any]], numbers: Any = ()) -> pd.DataFrame:
        """Make `answers`. Records without an id or a row are named by `numbers`, or counted."""
        # A record may decide only some classes, which its `known` lists. The label takes that in.
        rows = pd.DataFrame(each | {"label": self.task.recorded_label(each)} for each in records)
        rows = rows.drop(columns="known", errors="ignore")
        if "row" in rows:
            rows["id"] = "row " + rows.pop("row")
        elif "id" not in rows:  # earlier releases counted only the rows that have a label
            if len(numbers) != len(rows):
                numbers = range(1, len(rows) + 1)
            rows["id"] = [f"labelled row {number}" for number in numbers]
        rows["class"] = self.task.rarest_classes(rows["label"].tolist())
        truths, answers = (map(self.task.names, rows[key]) for key in ("label", "predicted"))
        pairs = zip(truths, answers, strict=True)
        return rows.assign(right=[set(true) == known_among(given, true) for true, given in pairs])

    @cached_property
    def texts(self) -> list[str]:
        """Those of `answers`, with any feature columns that the model needs beside them."""
        texts = self.answers["text"].tolist()
        if "features" not in self.answers:
            return texts
        return [*map(TextWithFeatures.of, texts, self.answers["features"])]

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The task's `decisions`, each with its row's place, id, text, label and answer."""
        rows: Any = self.answers.reset_index(names="place").to_dict("records")
        columns = ["place", "id", "text", "label", "predicted"]
        columns += ["about", "probability", "has", "right", "sure"]
        found = (row | each for row in rows for each in self.task.decisions(row))
        return pd.DataFrame(found, columns=columns).astype({"has": bool, "right": bool})

    @property
    def wrong_decisions(self) -> pd.DataFrame:
        return self.decisions[~self.decisions["right"]]

    @cached_property
    def abstention(self) -> Abstention:
        """What each threshold gives on the rows of `answers`."""
        records: Any = self.answers.to_dict("records")
        answers, least = zip(*map(self.task.recorded_candidates, records), strict=True)
        candidates = [*map(dict.__or__, answers, map(self.task.recorded_fallbacks, records))]
        # A record has `in_scope` only if it is false.
        in_scope = [record.get("in_scope") is not False for record in records]
        return self.task.abstention(self.answers["label"], candidates, in_scope, max(least))

    def confusion(self) -> pd.DataFrame:
        """Counts, with a row for each true label and a column for each predicted one."""
        labels = list(self.scores["classes"])
        counts = pd.crosstab(self.answers["label"], self.answers["predicted"])
        return counts.reindex(index=labels, columns=labels, fill_value=0)

    def misses_and_false_alarms(self) -> pd.DataFrame:
        """Counts, with a row for each label, the most mistakes first."""
        columns = ["misses", "false_alarms"]
        table = pd.DataFrame.from_dict(self.scores["classes"], "index", columns=columns)
        return table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index]


class RunInMemory(Run):
    """A run that has no folder, such as a network that its user trained with Keras's `fit`.

    Args:
        model: The stored form of the model, and the classifier that runs it.
        metrics: Its scores on one split, under their keys in metrics.json.
        records: Its answers on that split, as the lines of test.jsonl have them.
        history: The columns of history.csv.
        codes: The autoencoder's code for each of those rows, if the model has one.
    """

    def __init__(
        self,
        model: tuple[SavedModel, Classifier],
        metrics: dict[str, Any],
        records: Iterable[dict[str, Any]],
        history: pd.DataFrame,
        codes: Floats | None = None,
    ) -> None:
        super().__init__(metrics, model[0].task)
        self.opened, self.history = model, history
        self.answers = self.table_of(records)
        self.codes = None if codes is None else (self.answers, codes)


class FinishedRun(Run):
    """The run in the folder `path`, whose larger files are read only when they are needed."""

    def __init__(self, path: RunPath) -> None:
        self.path = Path(path).expanduser()
        if not (self.path / "metrics.json").is_file():
            raise ClueError(f"{self.path} is not the folder of a finished run: no metrics.json.")
        too_new = ClueError(f"{self.path} is from a newer clue_tf. Upgrade to read it.")
        self.config = read_json(self.path / "config.json", run_format=int)
        if self.config["run_format"] != RUN_FORMAT:
            raise too_new
        metrics = read_json(self.path / "metrics.json", holdout_rows=int, final_pass=bool)
        task = str(metrics.get("task", SINGLE_LABEL.name))
        if task not in TASKS:
            raise too_new
        # The separator between a tree's levels is stored only in the model file.
        is_tree = task == LabelTree.name
        super().__init__(
            metrics, SavedModel.read(self.path / MODEL_FILE).task if is_tree else TASKS[task]
        )

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @property
    def baseline_scores(self) -> dict[str, Any]:
        return {"rows": self.scores["rows"]} | scores_of(self.metrics["baseline"], self.split)

    @cached_property
    def trial_scores(self) -> list[Estimate]:
        """If the run is a search's winner, each finished trial's holdout score, its own first."""
        if not all((self.path / name).exists() for name in ("search.json", "trials.csv")):
            return []
        trials = self._read("trials.csv", lambda x: pd.read_csv(x).dropna(subset="holdout_score"))
        return trial_estimates(trials, self.config["select_by"], self.metrics["holdout_rows"])

    @cached_property
    def opened(self) -> tuple[SavedModel, Classifier]:  # type: ignore[override]
        # The final model knows the holdout if it was refit on all rows, or through its teacher.
        from_teacher = self.metrics.get("teacher", {}).get("may_know_holdout")
        knows_rows = self.split == "holdout" and (self.metrics["final_pass"] or from_teacher)
        return open_model(self.path / (BEFORE_FINAL_PASS if knows_rows else MODEL_FILE))

    @cached_property
    def answers(self) -> pd.DataFrame:  # type: ignore[override]
        def read(file: Path) -> pd.DataFrame:
            numbers = []
            if self.split == "holdout" and (self.path / "split.npz").exists():
                with np.load(self.path / "split.npz") as split:
                    numbers = 1 + split["holdout"]  # They count the source's labelled rows.
            # pandas would take a label such as 01 for a number, so each line is read as JSON.
            return self.table_of(map(json.loads, file.read_bytes().splitlines()), numbers)

        self._check_is_scored()
        return self._read(f"{self.split}.jsonl", read)

    @cached_property
    def history(self) -> pd.DataFrame:  # type: ignore[override]
        exists = (self.path / "history.csv").exists()
        return self._read("history.csv", pd.read_csv) if exists else pd.DataFrame()

    @cached_property
    def codes(self) -> tuple[pd.DataFrame, Floats] | None:  # type: ignore[override]
        def read(file: Path) -> tuple[pd.DataFrame, Floats]:
            with np.load(file) as arrays:
                return self.answers.iloc[arrays["rows"]], arrays["codes"].astype(np.float32)

        return self._read("codes.npz", read) if (self.path / "codes.npz").exists() else None

    def _read(self, name: str, read: Callable[[Path], Content]) -> Content:
        try:
            return read(self.path / name)
        except (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise ClueError(f"Cannot read {self.path / name}: {reason}.") from error


RunLike = RunPath | Run | Classifier


def run_of(run: RunLike) -> Run:
    """`run` is a `Run` already, the path of a run folder, or a model from `from_keras`."""
    found: Any = getattr(run, "_run", run)
    return found if isinstance(found, Run) else FinishedRun(found)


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
    """Add the intervals that earlier releases did not store with a class's scores."""
    if "f1_interval" in scores:
        return scores
    hits = round(scores["recall"] * scores["rows"])
    given = round(hits / scores["precision"]) if hits else scores.get("false_alarms", 0)
    return dict(class_scores(hits, scores["rows"], given)) | scores
