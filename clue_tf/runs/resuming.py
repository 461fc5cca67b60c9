"""Resuming a run or a search, which must be given the rows and the settings that it began with."""

import json
import logging
import shutil
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from clue_tf.config import Config, parsed
from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.plan.plan import PLAN_FORMAT, ModelPlan, Plan, Settings
from clue_tf.runs.folder import FITS, newest_run
from clue_tf.settings import DATA_SETTINGS
from clue_tf.tasks import Label
from clue_tf.tasks.partial_label import PartialLabel
from clue_tf.text.features import features_of

log = logging.getLogger(__name__)

# What the first release did, before these were settings.
FIRST_RELEASE = {
    "holdout_by": "shuffle",
    "test_by": "shuffle",
    "multi_label": False,
    "character_ngrams": False,
    "tokenizer_version": 1,
    "teacher": "none",
    "lambda_alignment": 0,
}
# A run that began before these settings existed must end as it would have ended then.
BEFORE_THEY_WERE_SETTINGS = FIRST_RELEASE | {"cross_validate": False, "favour_rare_classes": False}
# These do not change the model, so they may differ when a run resumes.
_FREE = ("checkpoint_every", "baseline")
# These change it only by rounding, and the machine that resumes may have other devices.
_OF_DEVICES = ("replicas", "xla")
_MODELS_READ = {"teacher_digest": "another --teacher", "start_digest": "another --from"}


class EarlierRun:
    """The run that `--resume` finds in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._plan = folder, _read_plan(folder / "plan.json")
        self.is_finished = (folder / "metrics.json").exists()
        if self._plan:
            self._request, self._as_planned = self._plan.request, self._plan.settings
            return
        # Earlier releases stored no plan, but naming all of a model's settings plans it again.
        self._as_planned = read_json(folder / "inputs.json", settings=dict)["settings"]
        as_used = read_json(folder / "config.json") if (folder / "config.json").exists() else {}
        config = stored_config(BEFORE_THEY_WERE_SETTINGS | self._as_planned | as_used)
        keys = {key for key, _ in config if config.takes(key) or key in DATA_SETTINGS}
        self._request = config.model_dump(mode="json", include=keys - {*config.kind.refused})

    @classmethod
    def found_in(cls, path: Path) -> Self | None:
        return cls(newest_run(path)) if has_begun(path) else None

    def request(self, given: Settings) -> Settings:
        """The settings that it was started with. Those that are `given` now must agree."""
        given = parsed(given)
        free = {key: given.pop(key) for key in (*_FREE, *_OF_DEVICES) if key in given}
        changed = [key for key, value in given.items() if not self._had(key, value)]
        if changed:
            raise _cannot_resume(self._folder, f"other settings ({', '.join(changed)})")
        return self._request | free

    def check(self, inputs: dict[str, Any]) -> None:
        """Refuse other rows, another teacher, or another run to start from."""
        then = read_json(self._folder / "inputs.json", data=str, settings=dict)
        found = ["other data"] if then["data"] != inputs["data"] else []
        for key, difference in _MODELS_READ.items():
            if then["settings"].get(key) != inputs["settings"].get(key) and key in then["settings"]:
                found.append(difference)
        if found:
            raise _cannot_resume(self._folder, " and ".join(found))

    def plan_for(self, request: Settings, plan_afresh: Callable[[], Plan]) -> Plan:
        """Its stored plan, with the few settings that `request` may have changed."""
        if not (plan := self._plan):
            return plan_afresh()
        changes = {key: value for key, value in request.items() if not self._had(key, value)}
        parts = {
            "request": request,
            "settings": plan.settings | changes,
            "candidates": [_changed(each, changes) for each in plan.candidates],
            "teacher": plan.teacher and _changed(plan.teacher, changes),
            "baseline": plan_afresh().baseline if "baseline" in changes else plan.baseline,
        }
        return plan.model_copy(update=parts)

    def drop_unusable_work(self, plan: Plan) -> None:
        """Remove what an earlier release left that does not fit `plan`."""
        if self._plan:
            return
        shutil.rmtree(self._folder / FITS, ignore_errors=True)
        checkpoint = self._folder / "checkpoint.zip"
        # A teacher's texts or the winner of the trials may differ now, and the network with them.
        if plan.distillation or len(plan.candidates) > 1:
            checkpoint.unlink(missing_ok=True)
        if not checkpoint.exists():
            log.warning("An earlier release began this run, so its training starts again.")

    def _had(self, key: str, value: Any) -> bool:
        """Whether this is the value that was named then, or the one that the plan gave."""
        values = [each[key] for each in (self._request, self._as_planned) if key in each]
        return value == "auto" or value in values


def has_begun(path: Path) -> bool:
    return (newest_run(path) / "inputs.json").exists()


def stored_config(values: dict[str, Any]) -> Config:
    """The settings among the `values` of a stored file."""
    return Config().changed(**{key: x for key, x in values.items() if key in Config.model_fields})


def inputs_of(splits: Iterable[Rows | None], settings: Settings) -> dict[str, Any]:
    """What inputs.json and search.json hold."""
    digest = blake2b(digest_size=16)
    for rows in filter(None, splits):
        spelled = {label: _spelled(rows, label) for label in set(rows.labels)}
        labels = [spelled[label] for label in rows.labels]
        parts = [rows.texts, labels, rows.unlabelled]
        # Earlier releases had neither of these, so each counts only if it is there.
        texts = (*rows.texts, *rows.unlabelled, *rows.out_of_scope)
        cells = [cell for text in texts for cell in features_of(text).values()]
        for part in (*parts, *filter(None, (cells, rows.out_of_scope))):
            for text in (str(len(part)), *part):
                digest.update(text.encode(errors="surrogatepass") + b"\xff")  # never in UTF-8
    kept = {key: value for key, value in settings.items() if key not in _FREE}
    return {"data": digest.hexdigest(), "settings": json.loads(json.dumps(kept))}


def differences(file: Path, now: dict[str, Any]) -> str:
    """How the inputs that `file` recorded differ from those of `now`. Empty if they do not."""
    then = read_json(file, data=str, settings=dict)
    # A setting that an earlier release lacked is not a change.
    changed = [key for key, value in then["settings"].items() if value != now["settings"].get(key)]
    found = ["other data"] if then["data"] != now["data"] else []
    if changed:
        found.append(f"other settings ({', '.join(changed)})")
    return " and ".join(found)


def check_unchanged(file: Path, now: dict[str, Any]) -> None:
    if found := differences(file, now):
        raise _cannot_resume(file.parent, found)


def _changed(plan: ModelPlan, changes: Settings) -> ModelPlan:
    config = plan.config.changed(**changes)
    if (config.replicas or 1) > 1:  # XLA cannot compile a step that spans devices
        config = config.changed(xla=False)
    untaught = plan.untaught and _changed(plan.untaught, changes)
    return plan.model_copy(update={"config": config, "untaught": untaught})


def _cannot_resume(folder: Path, difference: str) -> ClueError:
    return ClueError(f"Cannot resume: {folder} had {difference}. Choose another --out.")


def _read_plan(file: Path) -> Plan | None:
    if not file.exists():
        return None
    content = read_json(file, plan_format=int)
    if content["plan_format"] > PLAN_FORMAT:
        raise ClueError(f"{file.parent} is from a newer clue_tf. Upgrade to resume it.")
    if not content.get("candidates"):
        raise _damaged(file, "candidates")
    try:
        return Plan.model_validate(content)
    except ValidationError as error:
        raise _damaged(file, ".".join(map(str, error.errors()[0]["loc"]))) from None


def _damaged(file: Path, where: str) -> ClueError:
    return ClueError(f"Cannot resume: {file} is damaged at {where}. --overwrite starts again.")


def _spelled(rows: Rows, label: Label) -> str:
    names = "\0".join(rows.task.names(label))
    if isinstance(label, PartialLabel):
        return names + "\1" + "\0".join(sorted(label.known))
    return names
