"""Exporting a model. Nothing is written unless the export answers as the original does."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from clue_tf.confidence import PRECISIONS
from clue_tf.errors import ClueError, listing
from clue_tf.files import read_lines
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier, open_model
from clue_tf.startup import start_tensorflow

TOLERANCE = 1e-3  # the most by which an export's probability may differ

_GRAPHS = "clue_tf.export.graphs"  # this module imports TensorFlow
FORMATS = {
    "keras": f"{_GRAPHS}:KERAS",
    "savedmodel": f"{_GRAPHS}:SAVED_MODEL",
    "onnx": f"{_GRAPHS}:ONNX",
    "transformers": "clue_tf.export.hugging_face.folder:TRANSFORMERS",
    "js": "clue_tf.export.javascript:JAVASCRIPT",
    "c": "clue_tf.export.c:C",
}
_AWKWARD_TEXTS = (
    *("", "!!!", "xqzv ☃ 字", "THE Straße&amp;ＡＢ &#39;cafe\u0301’s<br />www.a.org 1,250.5"),
    "Привет ΟΔΟΣ كَتَبَ हिन्दी 한국어 ไทย 👍🏽",
)
_HELD_OUT_TEXTS = 500

Runner = Callable[[list[str]], np.ndarray]  # takes texts, and gives their probabilities


class Format(ABC):
    """A way to write a model, and to run what was written."""

    needs = ""  # the program that runs it, if a machine may lack that

    @abstractmethod
    def write(self, saved: SavedModel, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path, scratch: Path) -> Runner | None:
        """The export in its own runtime, or None if this machine lacks that."""

    def original(self, saved: SavedModel) -> Classifier:
        """The model in the export's arithmetic."""
        return Classifier(saved.in_float32())

    def tolerance(self, saved: SavedModel) -> float:
        return TOLERANCE

    def probes(self, saved: SavedModel, folder: Path) -> list[str]:
        """The texts whose probabilities are compared."""
        return made_up_texts(saved)

    def check_answers(self, saved: SavedModel, run: Runner, texts: list[str]) -> None:  # noqa: B027
        """Any further check, on some texts that the model's run has held out."""


def format_named(name: str) -> Format:
    if FORMATS[name].startswith(_GRAPHS):
        start_tensorflow()
    return resolve_name(FORMATS[name])


def export(model: Path, format_name: str, out: Path) -> float | None:
    """Return the largest difference from the `.clue` model, or None if no check could run."""
    saved, _ = open_model(model)
    if saved.features:
        raise ClueError(
            f"No export takes feature columns, and this model reads {listing(saved.features)}. Run "
            "it with `serve`, `predict` or Spark, or train it without them."
        )
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise ClueError(f"{out} already exists. --out names a new or empty folder.")
        kind = format_named(format_name)
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.absolute().parent, prefix=".") as scratch:
            (folder := Path(scratch, "export")).mkdir()
            kind.write(saved, folder)
            run = kind.load(folder, Path(scratch))
            difference = _difference(kind, saved, folder, run) if run else None
            if difference is not None and not difference <= kind.tolerance(saved):
                raise ClueError(
                    f"The {format_name} model differs from the original by {difference:.2g} in a "
                    "probability, so nothing was written."
                )
            if run and (texts := _held_out_texts(model)):
                kind.check_answers(saved, run, texts)
            out.mkdir(exist_ok=True)
            for file in folder.iterdir():
                file.rename(out / file.name)
    except OSError as error:
        raise ClueError(f"Cannot write to {out}: {error.strerror or error}.") from error
    return difference


def made_up_texts(saved: SavedModel, kept: Callable[[list[str]], list[str]] = list) -> list[str]:
    """Random texts of the model's words, and odd ones. `kept` may leave out some of either."""
    words = [*saved.vocabulary.spelled[:3000], *saved.labels[:100]]
    words = kept([*words, "the", "good", "not", "xqzv", "unclassifiableness"])
    rng = np.random.default_rng(0)
    lengths = (1, 2, 3, 5, 8, 13, 21, 40, min(saved.max_length, 5000) + 9)
    return [*(" ".join(rng.choice(words, length)) for length in lengths), *kept([*_AWKWARD_TEXTS])]


def decision_rules(saved: SavedModel) -> dict[str, Any]:
    """What another program needs to turn an export's probabilities into the model's answers."""
    confidence = saved.confidence
    rules: dict[str, Any] = {"task": saved.task.name}
    rules["thresholds"] = dict(zip(PRECISIONS, confidence.thresholds, strict=False))
    for name in ("decision_weights", "label_thresholds"):
        if values := getattr(confidence, name):
            rules[name] = dict(zip(saved.labels, values, strict=True))
    return rules


def _difference(kind: Format, saved: SavedModel, folder: Path, run: Runner) -> float:
    """The largest gap between the export's probabilities and the original's."""
    texts, original = kind.probes(saved, folder), kind.original(saved)
    batches = (texts, texts[3:4], [""])  # with padding, without, and with nothing at all
    gaps = (run(batch) - original.predict_proba(batch) for batch in batches)
    return float(np.abs(np.vstack(list(gaps))).max())


def _held_out_texts(model: Path) -> list[str]:
    """There are none unless `model` is a run folder."""
    file = model.expanduser() / "holdout.jsonl"
    lines = islice(read_lines(file), _HELD_OUT_TEXTS) if file.is_file() else ()
    try:
        return [json.loads(line)["text"] for line in lines]
    except (ValueError, LookupError, TypeError) as error:
        raise ClueError(f"Cannot read {file}: {error}.") from error
