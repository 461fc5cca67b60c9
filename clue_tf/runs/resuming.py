"""What a run or a search started from, so that it resumes from nothing else."""

import json
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from clue_tf.config import Config, parsed
from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.plan.plan import PLAN_FORMAT, Plan, Settings
from clue_tf.settings import DATA_SETTINGS
from clue_tf.tasks import Label
from clue_tf.tasks.partial_label import PartialLabel

# What the first release did, before these were settings.
FIRST_RELEASE = {
    "holdout_by": "shuffle",
    "test_by": "shuffle",
    "multi_label": False,
    "character_ngrams": False,
    "tokenizer_version": 1,
    "teacher": "none",
}
# A run that began before these existed ends as it would have.
BEFORE_THEY_WERE_SETTINGS = FIRST_RELEASE | {"cross_validate": False, "favour_rare_classes": False}
# These do not change the model, so they may differ when a run resumes.
_FREE = ("checkpoint_every", "baseline")


class EarlierRun:
    """The run that `--resume` finds in a folder."""

    def __init__(self, folder: Path) -> None:
        self._inputs, self.plan = folder / "inputs.json", _read_plan(folder / "plan.json")
        self.is_finished = (folder / "metrics.json").exists()
        if self.plan:
            self._request, self._as_planned = self.plan.request, self.plan.settings
            return
        # Earlier releases stored no plan. Naming all of a model's settings gives the same one.
        self._as_planned = read_json(self._inputs, settings=dict)["settings"]
        begun = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
        config = stored_config(BEFORE_THEY_WERE_SETTINGS | self._as_planned | begun)
        keys = {key for key, _ in config if config.takes(key) or key in DATA_SETTINGS}
        self._request = config.model_dump(mode="json", include=keys - {*config.kind.refused})

    def request(self, given: Settings) -> Settings:
        """The settings that it was started with. Those that are `given` now must agree."""
        given = parsed(given)
        free = {key: given.pop(key) for key in _FREE if key in given}
        then = (self._request, self._as_planned, dict.fromkeys(given, "auto"))
        changed = [key for key in given if all(each.get(key, ...) != given[key] for each in then)]
        if changed:
            raise _cannot_resume(self._inputs, f"other settings ({', '.join(changed)})")
        return self._request | free

    def check(self, inputs: dict[str, Any]) -> None:
        """Refuse other rows, another teacher, or another run to start from."""
        digests = ("teacher_digest", "start_digest")
        if found := differences(self._inputs, inputs, digests):
            raise _cannot_resume(self._inputs, found)

    def followed(self, fresh: Plan) -> Plan:
        """Its stored plan, with the few things that may change taken from a `fresh` one."""
        if not self.plan:
            return fresh
        every = fresh.candidates[0].config.checkpoint_every
        candidates = [
            each.model_copy(update={"config": each.config.changed(checkpoint_every=every)})
            for each in self.plan.candidates
        ]
        return self.plan.model_copy(update={"candidates": candidates, "baseline": fresh.baseline})


def stored_config(values: dict[str, Any]) -> Config:
    """The settings among the `values` of a stored file."""
    return Config().changed(**{key: x for key, x in values.items() if key in Config.model_fields})


def inputs_of(splits: Iterable[Rows | None], settings: Settings) -> dict[str, Any]:
    """What inputs.json and search.json hold."""
    digest = blake2b(digest_size=16)
    for rows in filter(None, splits):
        spelled = {label: _spelled(rows, label) for label in set(rows.labels)}
        labels = [spelled[label] for label in rows.labels]
        for part in (rows.texts, labels, rows.unlabelled):
            for text in (str(len(part)), *part):
                digest.update(text.encode(errors="surrogatepass") + b"\xff")  # never in UTF-8
    kept = {key: value for key, value in settings.items() if key not in _FREE}
    return {"data": digest.hexdigest(), "settings": json.loads(json.dumps(kept))}


def differences(file: Path, now: dict[str, Any], keys: Iterable[str] | None = None) -> str:
    """How the inputs that `file` recorded differ from those of `now`. Empty if they do not."""
    then = read_json(file, data=str, settings=dict)
    before, after = then["settings"], now["settings"]
    # A setting that an earlier release lacked is not a change.
    changed = [key for key in keys or before if key in before and before[key] != after.get(key)]
    found = ["other data"] if then["data"] != now["data"] else []
    if changed:
        found.append(f"other settings ({', '.join(changed)})")
    return " and ".join(found)


def check_unchanged(file: Path, now: dict[str, Any]) -> None:
    if found := differences(file, now):
        raise _cannot_resume(file, found)


def _cannot_resume(file: Path, difference: str) -> ClueError:
    return ClueError(f"Cannot resume: {file.parent} had {difference}. Choose another --out.")


def _read_plan(file: Path) -> Plan | None:
    if not file.exists():
        return None
    content = read_json(file, plan_format=int)
    if content["plan_format"] != PLAN_FORMAT:
        raise ClueError(f"{file.parent} is from a newer clue_tf. Upgrade to resume it.")
    try:
        return Plan.model_validate(content)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise ClueError(f"Cannot resume: {file} is damaged at {where}.") from None


def _spelled(rows: Rows, label: Label) -> str:
    names = "\0".join(rows.task.names(label))
    if isinstance(label, PartialLabel):
        return names + "\1" + "\0".join(sorted(label.known))
    return names
