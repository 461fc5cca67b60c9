"""What a run or a search started from, so that it resumes from nothing else."""

import json
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any

from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError


def inputs_of(splits: Iterable[Rows | None], settings: dict[str, Any]) -> dict[str, Any]:
    digest = blake2b(digest_size=16)
    for rows in filter(None, splits):
        for part in (rows.texts, rows.labels, rows.unlabelled):
            for text in (str(len(part)), *part):
                digest.update(text.encode(errors="surrogatepass") + b"\xff")  # never in UTF-8
    model_is_the_same = ("checkpoint_every", "baseline")
    kept = {key: value for key, value in settings.items() if key not in model_is_the_same}
    return {"data": digest.hexdigest(), "settings": json.loads(json.dumps(kept))}


def check_unchanged(folder: Path, then: dict[str, Any], now: dict[str, Any]) -> None:
    # A setting that an earlier release lacked is not a change.
    changed = [key for key, value in then["settings"].items() if value != now["settings"].get(key)]
    if changed or then["data"] != now["data"]:
        differences = ["other data"] * (then["data"] != now["data"])
        differences += [f"other settings ({', '.join(changed)})"] * bool(changed)
        raise ClueError(
            f"Cannot resume: {folder} had {' and '.join(differences)}. Choose another --out."
        )
