"""Exporting a model. Nothing is written unless the export answers as the original does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import Classifier, open_model
from clue_tf.startup import start_tensorflow

TOLERANCE = 1e-3  # the most by which an export's probability may differ

_GRAPHS = "clue_tf.export.graphs"  # this module imports TensorFlow
FORMATS = {
    "keras": f"{_GRAPHS}:KERAS",
    "savedmodel": f"{_GRAPHS}:SAVED_MODEL",
    "onnx": f"{_GRAPHS}:ONNX",
    "js": "clue_tf.export.javascript:JAVASCRIPT",
    "c": "clue_tf.export.c:C",
}
_AWKWARD_TEXTS = (
    *("", "!!!", "xqzv ☃ 字", "THE Straße&amp;ＡＢ &#39;cafe\u0301’s<br />www.a.org 1,250.5"),
    "Привет ΟΔΟΣ كَتَبَ हिन्दी 한국어 ไทย 👍🏽",
)

Runner = Callable[[list[str]], np.ndarray]  # takes texts, and gives their probabilities


class Format(ABC):
    """A way to write a model, and to run what was written."""

    needs = ""  # the program that runs it, if a machine may lack that

    @abstractmethod
    def write(self, saved: SavedModel, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path, scratch: Path) -> Runner | None:
        """The export in its own runtime, or None if this machine lacks that."""


def format_named(name: str) -> Format:
    if FORMATS[name].startswith(_GRAPHS):
        start_tensorflow()
    return resolve_name(FORMATS[name])


def export(model: Path, format_name: str, out: Path) -> float | None:
    """Return the largest difference from the `.clue` model, or None if no check could run."""
    saved, _ = open_model(model)
    classifier = Classifier(saved.in_float32())  # as every export computes
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise ClueError(f"{out} already exists. --out names a new or empty folder.")
        kind = format_named(format_name)
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.absolute().parent, prefix=".") as scratch:
            (folder := Path(scratch, "export")).mkdir()
            kind.write(saved, folder)
            run = kind.load(folder, Path(scratch))
            difference = _difference(saved, classifier, run) if run else None
            if difference is not None and not difference <= TOLERANCE:
                raise ClueError(
                    f"The {format_name} model differs from the original by {difference:.2g} in a "
                    "probability, so nothing was written."
                )
            out.mkdir(exist_ok=True)
            for file in folder.iterdir():
                file.rename(out / file.name)
    except OSError as error:
        raise ClueError(f"Cannot write to {out}: {error.strerror or error}.") from error
    return difference


def _difference(saved: SavedModel, classifier: Classifier, run: Runner) -> float:
    """The largest gap between probabilities, on random texts of the model's words and odd ones."""
    words = [*saved.vocabulary.spelled[:3000], *saved.labels[:100]]
    words += ["the", "good", "not", "xqzv", "unclassifiableness"]
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(words, length)) for length in (1, 2, 3, 5, 8, 13, 21, 40)]
    texts += [*_AWKWARD_TEXTS, " ".join(rng.choice(words, min(saved.max_length, 5000) + 9))]
    batches = (texts, texts[3:4], [""])  # with padding, without, and with nothing at all
    gaps = (run(batch) - classifier.predict_proba(batch) for batch in batches)
    return float(np.abs(np.vstack(list(gaps))).max())
