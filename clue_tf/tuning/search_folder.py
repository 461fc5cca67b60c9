"""What a search keeps on disk. docs/reference/file-format.md describes it."""

import json
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from clue_tf.errors import ClueError
from clue_tf.files import read_json, write_bytes, write_json, write_table, writing_to
from clue_tf.model_file.saved_model import MODEL_FILE
from clue_tf.model_kinds import BUILT_IN_ENCODERS
from clue_tf.plan.plan import Settings
from clue_tf.plan.profile import Machine
from clue_tf.preparation.split import Split
from clue_tf.runs.resuming import BEFORE_THEY_WERE_SETTINGS, check_unchanged, inputs_of

SEARCH_FORMAT = 1
# A search that resumes keeps its own values of these, whose defaults have changed between releases.
_KEPT = (*BEFORE_THEY_WERE_SETTINGS, "lazy_adam", "reconstruction_samples", "encoder")

Trial = dict[str, Any]  # "values", and "holdout_score" and other figures or else "error"


def earlier_search(path: Path) -> tuple[Settings, Machine | None]:
    """The settings that a search in this folder must keep, and the machine that it plans for.

    All trials are planned for one machine, so that they can be compared wherever they ran.
    """
    if not (file := path / "search.json").exists():
        return {}, None
    if read_json(file, search_format=int)["search_format"] != SEARCH_FORMAT:
        raise ClueError(f"{path} is from a newer clue_tf. Upgrade to resume it.")
    stored = read_json(file, settings=dict)
    try:  # earlier releases stored no machine
        machine = Machine.model_validate(stored["machine"]) if "machine" in stored else None
    except ValidationError:
        raise ClueError(f"{file} is damaged: it has no valid 'machine'.") from None
    settings = BEFORE_THEY_WERE_SETTINGS | stored["settings"]
    kept = set(_KEPT)
    if not machine and settings["teacher"] not in ("auto", "none"):
        # Earlier releases counted a teacher's texts to find these, and the plan estimates them.
        kept |= {"batch_size", "max_steps", "eval_every"}
    is_fine_tuned = settings.get("encoder", "lstm") not in BUILT_IN_ENCODERS
    if not machine and is_fine_tuned and "batch_size" in settings:
        # They also fine-tuned few rows for more epochs.
        kept |= {"max_steps", "eval_every"}
    return {key: value for key, value in settings.items() if key in kept}, machine


class SearchFolder:
    """Each trial has a file of its own, so workers can share the folder without locks."""

    def __init__(self, path: Path, split: Split, settings: Settings, machine: Machine) -> None:
        """Start a search, or check that the one in `path` is of the same data and settings."""
        self.path, self._trials, file = path, path / "trials", path / "search.json"
        inputs = inputs_of([split.train, split.holdout], settings)
        if not file.exists():
            with writing_to(path):
                self._trials.mkdir(parents=True, exist_ok=True)
            about = {"search_format": SEARCH_FORMAT, "machine": machine.model_dump()}
            write_json(file, about | inputs)
        self.machine = earlier_search(path)[1] or machine  # another worker may have come first
        check_unchanged(file, inputs)

    def finished(self, values: dict[str, Any]) -> Trial | None:
        """A trial that failed is not finished: the cause, such as a full disk, may have gone."""
        trial = read_json(file, values=dict) if (file := self._file(values)).exists() else {}
        return trial if "holdout_score" in trial else None

    def record(self, trial: Trial, model: bytes | None) -> None:
        """Keep the trial, and its model if it is the best so far and would not break up a run."""
        best, has_run = self.best(), (self.path / "config.json").exists()
        if model and not has_run and (best is None or _rank(trial) < _rank(best)):
            write_bytes(self.path / MODEL_FILE, model)
        write_json(self._file(trial["values"]), trial)
        write_table(self.path / "trials.csv", self.table())

    def trials(self) -> list[Trial]:
        """The best first."""
        files = self._trials.glob("[0-9a-f]" * 16 + ".json")
        return sorted((read_json(file, values=dict) for file in files), key=_rank)

    def best(self) -> Trial | None:
        return next((trial for trial in self.trials() if "holdout_score" in trial), None)

    def table(self) -> pd.DataFrame:
        rows = [trial["values"] | trial for trial in self.trials()]
        return pd.DataFrame(rows).drop(columns="values", errors="ignore")

    def _file(self, values: dict[str, Any]) -> Path:
        return self._trials / f"{_digest(values)}.json"


def _rank(trial: Trial) -> tuple[Any, ...]:
    """Hyperband's longest trials first, then by score and size. The digest settles any tie."""
    length = trial.get("ninths", 9) if "holdout_score" in trial else 0
    score = trial.get("holdout_score", -1)
    return -length, -score, trial.get("model_bytes", 0), _digest(trial["values"])


def _digest(values: dict[str, Any]) -> str:
    return blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=8).hexdigest()
