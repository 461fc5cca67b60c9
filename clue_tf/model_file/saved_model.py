"""What a model file holds: all that prediction needs."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns
from clue_tf.errors import ClueError
from clue_tf.limits import MOST_CLASSES
from clue_tf.model_file.container import (
    FORMAT_VERSION,
    Arrays,
    TooNewError,
    container_size,
    read_container,
    write_container,
)
from clue_tf.model_file.encodings import encoding_for
from clue_tf.text.tokenizer import TOKENIZER_VERSION, Tokenizer
from clue_tf.text.vocabulary import Vocabulary

MODEL_FILE = "model.clue"
_OF_MALFORMED_FILES = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError),
    *(struct.error, zlib.error),
)

Weights = dict[str, NDArray[Any]]  # float32, or integers that point to clusters


@dataclass(frozen=True)
class SavedModel:
    model: str  # the name it was trained under
    architecture: dict[str, Any]  # "family" names the runtime; the rest is that runtime's own
    weights: Weights
    labels: list[str]
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    max_length: int
    columns: Columns
    # The source that was split 80-20, whose official test rows the model has therefore seen.
    resplit: str | None = None
    confidence: Confidence = field(default_factory=Confidence)
    # Of the weights that are not stored in `encoding_for`'s.
    encodings: dict[str, str] = field(default_factory=dict)
    # Known once the file has been read.
    format_version: int = FORMAT_VERSION
    array_bytes: dict[str, int] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        write_container(path, *self._contents())

    def size(self) -> int:
        """The bytes that `write` would write."""
        return container_size(*self._contents())

    def _contents(self) -> tuple[dict[str, Any], Arrays]:
        manifest: dict[str, Any] = {
            "model": self.model,
            "architecture": self.architecture,
            "labels": self.labels,
            "tokenizer": {
                "version": TOKENIZER_VERSION,
                "mask_numbers": self.tokenizer.mask_numbers,
                "keep_punctuation": self.tokenizer.keep_punctuation,
                "max_length": self.max_length,
            },
            "columns": asdict(self.columns),
            "resplit": self.resplit,
        }
        if self.confidence != Confidence():
            manifest["confidence"] = asdict(self.confidence)
        arrays: Arrays = {"vocabulary": ("words", self.vocabulary.words)}
        if self.tokenizer.stop_words:
            arrays["stop_words"] = ("words", sorted(self.tokenizer.stop_words))
        for name, array in self.weights.items():
            arrays[name] = (self.encodings.get(name) or encoding_for(array), array)
        return manifest, arrays

    @classmethod
    def read(cls, path: Path) -> Self:
        with reporting_damage(path):
            manifest, arrays = read_container(path)
            tokenizer, columns = manifest["tokenizer"], manifest["columns"]
            if tokenizer["version"] != TOKENIZER_VERSION:
                raise TooNewError(path, f"tokenizer version {tokenizer['version']}")
            labels = manifest["labels"]
            if not 2 <= len(labels) <= MOST_CLASSES or {type(label) for label in labels} != {str}:
                raise ValueError(f"its labels are not 2 to {MOST_CLASSES:,} strings")
            kinds = [
                type(tokenizer[key]) for key in ("mask_numbers", "keep_punctuation", "max_length")
            ]
            if kinds != [bool, bool, int] or tokenizer["max_length"] < 1:
                raise ValueError("its tokenizer's settings make no sense")
            stop_words = frozenset(arrays.pop("stop_words", ()))
            confidence = manifest.get("confidence") or asdict(Confidence())
            return cls(
                model=manifest["model"],
                architecture=manifest["architecture"],
                vocabulary=Vocabulary(arrays.pop("vocabulary")),
                weights=arrays,
                labels=list(labels),
                tokenizer=Tokenizer(
                    tokenizer["mask_numbers"], tokenizer["keep_punctuation"], stop_words
                ),
                max_length=tokenizer["max_length"],
                columns=Columns(columns["field"], tuple(columns["text"]), columns["label"]),
                resplit=manifest["resplit"],
                confidence=Confidence(
                    float(confidence["factor"]), tuple(map(float, confidence["thresholds"]))
                ),
                encodings={name: encoding for name, encoding, _, _ in manifest["arrays"]},
                format_version=manifest["format_version"],
                array_bytes={name: size for name, _, _, size in manifest["arrays"]},
            )


def model_path(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names, itself or as a run folder."""
    path = Path(path).expanduser()
    return path / MODEL_FILE if path.is_dir() else path


def bytes_by_part(path: Path) -> dict[str, int]:
    arrays = SavedModel.read(path).array_bytes
    parts = {"header and manifest": path.stat().st_size - sum(arrays.values())}
    for name, count in arrays.items():
        part = name if name.startswith("words.") else name.partition(".")[0]
        parts[part] = parts.get(part, 0) + count
    return parts


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn the errors that a malformed file causes into one that names it."""
    try:
        yield
    except ClueError:
        raise
    except _OF_MALFORMED_FILES as error:
        raise ClueError(f"The model file {path} is damaged: {error}.") from error
