"""Whether a run's model has trained on some texts."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from clue_tf.datasets.splits import digests
from clue_tf.model_file.saved_model import MODEL_FILE, model_path
from clue_tf.runs.finished import BEFORE_FINAL_PASS


def rows_trained_on(model: Path, texts: list[str]) -> int | None:
    """None where the file is not in its run folder, or an earlier release wrote that."""
    file = model_path(model)
    with (
        suppress(OSError, ValueError, LookupError, BadZipFile),
        np.load(file.with_name("split.npz")) as split,
    ):
        if file.name in (MODEL_FILE, BEFORE_FINAL_PASS):
            seen = [split["train_texts"]]
            if _metrics(file)["final_pass"] and file.name == MODEL_FILE:
                seen.append(split["holdout_texts"])
            return int(np.isin(digests(texts), np.concatenate(seen)).sum())
    return None


def labelled_texts(model: Path) -> np.ndarray:
    """The digests of the texts that the model's run had labels for, as far as that is known."""
    with (
        suppress(OSError, ValueError, LookupError, BadZipFile),
        np.load(model_path(model).with_name("split.npz")) as split,
    ):
        return np.r_[split["train_texts"], split["holdout_texts"]]
    return digests([])


def unaware_of(model: Path, texts: list[str]) -> Path | None:
    """The model, or else the one before its final pass, if it surely has not learned `texts`."""
    file = model_path(model)
    for each in (file, file.with_name(BEFORE_FINAL_PASS)):
        if (
            file.name in (MODEL_FILE, each.name)
            and each.exists()
            and rows_trained_on(each, texts) == 0
        ):
            # A student has also learned from the rows of a teacher that it was given.
            return None if _metrics(file).get("teacher", {}).get("file") else each
    return None


def _metrics(file: Path) -> dict[str, Any]:
    return json.loads(file.with_name("metrics.json").read_bytes())
