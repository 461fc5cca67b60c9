"""What a run or a search started from, so that it resumes from nothing else."""

import json
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.model_kinds import KINDS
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
_CHANGED_DEFAULTS = ("lazy_adam", "reconstruction_samples")


def inputs_of(splits: Iterable[Rows | None], settings: dict[str, Any]) -> dict[str, Any]:
    digest = blake2b(digest_size=16)
    for rows in filter(None, splits):
        spelled = {label: _spelled(rows, label) for label in set(rows.labels)}
        labels = [spelled[label] for label in rows.labels]
        for part in (rows.texts, labels, rows.unlabelled):
            for text in (str(len(part)), *part):
                digest.update(text.encode(errors="surrogatepass") + b"\xff")  # never in UTF-8
    model_is_the_same = ("checkpoint_every", "baseline")
    kept = {key: value for key, value in settings.items() if key not in model_is_the_same}
    return {"data": digest.hexdigest(), "settings": json.loads(json.dumps(kept))}


def _spelled(rows: Rows, label: Label) -> str:
    names = "\0".join(rows.task.names(label))
    if isinstance(label, PartialLabel):
        return names + "\1" + "\0".join(sorted(label.known))
    return names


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
        raise ClueError(f"Cannot resume: {file.parent} had {found}. Choose another --out.")


def earlier_choices(file: Path) -> dict[str, Any]:
    """What a stored run or search chose by itself, and must keep when it goes on."""
    if not file.exists():
        return {}
    then = read_json(file, settings=dict)["settings"]
    kept = {key: then.get(key, value) for key, value in FIRST_RELEASE.items()}
    # A run that began before these existed ends as it would have.
    kept |= {key: then.get(key, False) for key in ("cross_validate", "favour_rare_classes")}
    is_open = then.get("max_size") and then.get("recipe") != "paper" and "cluster_table" in then
    if not is_open:  # or naming these would end the budget's choice among models
        kept |= {key: then[key] for key in _CHANGED_DEFAULTS if key in then}
    kind = KINDS.get(then.get("model"))
    if then.get("max_size"):
        # The budget's candidates are tried again. The first release had one, which this keeps.
        return kept if "cluster_table" in then else kept | {"cluster_table": False}
    chose_encoder = kind and kind.pretrained and "encoder" in then
    return kept | {"encoder": then["encoder"]} if chose_encoder else kept
