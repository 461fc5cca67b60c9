"""Whether a run's model has trained on some texts."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from clue_tf.datasets.digests import digests
from clue_tf.model_file.saved_model import MODEL_FILE, model_path
from clue_tf.runs.finished import BEFORE_FINAL_PASS
from clue_tf.text.sequences import Integers


def texts_trained_on(model: Path, *, with_holdout: bool = False) -> Integers | None:
    """The digests of the texts that the model has trained on.

    Returns None if the file is not in its run folder, or if the run did not record them.
    """
    file = model_path(model)
    with (
        suppress(OSError, ValueError, LookupError, BadZipFile),
        np.load(file.with_name("split.npz")) as split,
    ):
        if file.name in (MODEL_FILE, BEFORE_FINAL_PASS):
            seen = [split["train_texts"], split.get("earlier_texts", digests([]))]
            if with_holdout or (_metrics(file)["final_pass"] and file.name == MODEL_FILE):
                seen.append(split["holdout_texts"])
            return np.concatenate(seen)
    return None


def labelled_rows(model: Path) -> int:
    """How many the model trained on. It is 0 if the file is not in its run folder."""
    with suppress(OSError, ValueError, LookupError):
        return int(_metrics(model_path(model))["train_rows"])
    return 0


def rows_trained_on(model: Path, texts: list[str]) -> int | None:
    seen = texts_trained_on(model)
    return None if seen is None else int(np.isin(digests(texts), seen).sum())


def unaware_of(model: Path, texts: list[str]) -> Path | None:
    """The model, or else the one before its refit, if it surely has not learned `texts`."""
    file = model_path(model)
    files = [file, file.with_name(BEFORE_FINAL_PASS)] if file.name == MODEL_FILE else [file]
    for each in files:
        if each.exists() and rows_trained_on(each, texts) == 0:
            # A student has also learned from the rows of a teacher that it was given.
            return None if _metrics(file).get("teacher", {}).get("file") else each
    return None


def _metrics(file: Path) -> dict[str, Any]:
    return json.loads(file.with_name("metrics.json").read_bytes())
