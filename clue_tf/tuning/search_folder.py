"""What a search keeps on disk. docs/file-format.md describes it."""

import json
import shutil
from hashlib import blake2b
from pathlib import Path
from typing import Any

import pandas as pd

from clue_tf.errors import ClueError
from clue_tf.files import replacing
from clue_tf.model_file.saved_model import MODEL_FILE
from clue_tf.training.run_folder import RunFolder
from clue_tf.training.split import Split

SEARCH_FORMAT = 1

Trial = dict[str, Any]  # "values", and "holdout_score" and other figures or else "error"


class SearchFolder:
    """Each trial has a file of its own, so workers can share the folder without locks."""

    def __init__(self, path: Path, split: Split, settings: dict[str, Any]) -> None:
        """Start a search, or check that the one in `path` is of the same data and settings."""
        self.path, self._trials, file = path, path / "trials", path / "search.json"
        wanted = {"search_format": SEARCH_FORMAT, "data": _fingerprint(split), "settings": settings}
        if not file.exists():
            RunFolder(path)  # refuses to replace a run
            try:
                self._trials.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise ClueError(f"Cannot write to {path}: {error.strerror}.") from error
            _write(file, wanted)
        found = _read(file)
        if found.get("search_format") != SEARCH_FORMAT:
            raise ClueError(f"{path} is from a newer clue_tf. Upgrade to resume it.")
        ours, theirs = json.loads(json.dumps(settings)), found["settings"]
        # A setting that an earlier release lacked is not a change.
        changed = [key for key in theirs if theirs[key] != ours.get(key)]
        if changed or found["data"] != wanted["data"]:
            what = f"other settings ({', '.join(changed)})" if changed else "other data"
            raise ClueError(f"The search in {path} had {what}. Choose another --out.")

    def finished(self, values: dict[str, Any]) -> Trial | None:
        """A trial that failed is not finished: the cause, such as a full disk, may have gone."""
        trial = _read(file) if (file := self._file(values)).exists() else {}
        return trial if "holdout_score" in trial else None

    def record(self, trial: Trial, model: Path | None) -> None:
        """Keep the trial, and its model if it is the best so far."""
        best = self.best()
        if model and (best is None or _rank(trial) < _rank(best)):
            (self.path / "metrics.json").unlink(missing_ok=True)  # it was an earlier best's
            with replacing(self.path / MODEL_FILE) as temporary:
                shutil.copyfile(model, temporary)
        _write(self._file(trial["values"]), trial)
        with replacing(self.path / "trials.csv") as temporary:
            self.table().to_csv(temporary, index=False)

    def trials(self) -> list[Trial]:
        """The best first."""
        return sorted(map(_read, sorted(self._trials.glob("[!.]*.json"))), key=_rank)

    def best(self) -> Trial | None:
        return next((trial for trial in self.trials() if "holdout_score" in trial), None)

    def table(self) -> pd.DataFrame:
        rows = [trial["values"] | trial for trial in self.trials()]
        return pd.DataFrame(rows).drop(columns="values", errors="ignore")

    def _file(self, values: dict[str, Any]) -> Path:
        return self._trials / f"{_digest(values)}.json"


def _rank(trial: Trial) -> tuple[float, int, str]:
    """Of equal scores, the smaller model. The last part makes every machine choose alike."""
    return -trial.get("holdout_score", -1), trial.get("model_bytes", 0), _digest(trial["values"])


def _fingerprint(split: Split) -> str:
    digest = blake2b(digest_size=16)
    for rows in (split.train, split.holdout):
        for part in (rows.texts, rows.labels, rows.unlabelled):
            for text in (str(len(part)), *part):
                digest.update(text.encode(errors="surrogatepass") + b"\xff")  # never in UTF-8
    return digest.hexdigest()


def _digest(values: dict[str, Any]) -> str:
    return blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=8).hexdigest()


def _write(file: Path, content: dict[str, Any]) -> None:
    with replacing(file) as temporary:
        temporary.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ClueError(f"Cannot read {file}: {error}.") from error
