"""What a model file holds: all that prediction needs."""

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from clue_tf.confidence import PRECISIONS, Confidence
from clue_tf.datasets.corpus import Columns
from clue_tf.errors import ClueError
from clue_tf.files import write_bytes
from clue_tf.limits import MOST_CLASSES
from clue_tf.model_file.container import Arrays, TooNewError, pack, read_bytes, unpack
from clue_tf.model_file.encodings import encoding_for
from clue_tf.tasks import SINGLE_LABEL, TASKS, Task
from clue_tf.text.tokenizer import TOKENIZER_VERSIONS, Tokenizer
from clue_tf.text.vocabulary import Vocabulary

MODEL_FILE = "model.clue"
_MALFORMED_FILE_ERRORS = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError),
    *(struct.error, zlib.error),
)
# The numbers that would give wrong answers, and no error, if they were out of range.
_VALID: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(
        ("max_length", "network_length", "heads", "depth"), lambda n: type(n) is int and n > 0
    ),
    "prefix": lambda text: type(text) is str,
    "buckets": lambda n: type(n) is int and 0 < n <= 2**32,
    **dict.fromkeys(("factor", "epsilon", "encoder_epsilon"), lambda x: 0 < x < 1e6),
    **dict.fromkeys(("network_factor", "linear_factor", "clue_scale"), lambda x: 0 <= x < 1e6),
    "num_layers": lambda n: type(n) is int and n >= 0,
    "thresholds": lambda each: len(each) <= len(PRECISIONS) and all(0 <= x <= 1 for x in each),
    "label_thresholds": lambda each: all(0 <= x <= 1 for x in each),
    "link": lambda pair: len(pair) == 2 and abs(pair[0]) < 1e6 and 1e-6 < pair[1] < 1e6,
    "scope": lambda each: 0 <= each[0] <= 1 and all(abs(x) < 1e6 for x in each),
    "decision_weights": lambda each: all(0 < x < 1e6 for x in each),
    "shifts": lambda each: all(abs(x) < 1e6 for x in each),
    "label_map": lambda names: all(type(name) is str for name in names.values()),
    "separator": lambda text: type(text) is str and text != "",
}

# The arrays that the first release would overlook, and what a file that has one requires.
_REQUIRED = {
    "classes.cells": "sparse-weights",
    "linear.cells": "sparse-weights",
    "linear.idf": "character-ngrams",
    "classes.window": "nearby-pairs",
    "linear.window": "nearby-pairs",
    "encoder.table.own": "own-pieces",
}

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
    # For the weights that are rounded or coded. The others are stored without loss.
    encodings: dict[str, str] = field(default_factory=dict)
    requires: tuple[str, ...] = ()  # what a reader must understand, or else refuse the file
    resplit_by_hash: bool = False
    task_name: str = SINGLE_LABEL.name
    # Known once the file has been read.
    format_version: int = 1
    array_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return TASKS[self.task_name]

    @property
    def network_length(self) -> int:
        """The tokens of a text that the network reads. A linear path beside it may read more."""
        return self.architecture.get("network_length", self.max_length)

    def write(self, path: Path) -> None:
        write_bytes(path, self.to_bytes())

    def size(self) -> int:
        return len(self.to_bytes())

    def as_stored(self) -> Self:
        """The model as it is read back from its file, with its weights rounded."""
        return self.from_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        manifest: dict[str, Any] = {
            "model": self.model,
            "architecture": self.architecture,
            "labels": self.labels,
            "tokenizer": {
                "version": self.tokenizer.version,
                "mask_numbers": self.tokenizer.mask_numbers,
                "keep_punctuation": self.tokenizer.keep_punctuation,
                "max_length": self.max_length,
            },
            "columns": _stored(self.columns, always=3),
            "resplit": self.resplit,
        }
        if self.confidence != Confidence():
            manifest["confidence"] = _stored(self.confidence, always=2)
        if self.resplit_by_hash:
            manifest["resplit_by_hash"] = True
        if self.task is not SINGLE_LABEL:
            manifest["task"] = self.task_name
        of_arrays = tuple(_REQUIRED[name] for name in self.weights if name in _REQUIRED)
        of_parts = self.task.requires + of_arrays + self.tokenizer.requires
        if requires := [*dict.fromkeys(self.requires + of_parts + self.confidence.requires)]:
            manifest["requires"] = requires
        arrays: Arrays = {"vocabulary": ("words", self.vocabulary.words)}
        if self.tokenizer.stop_words:
            arrays["stop_words"] = ("words", sorted(self.tokenizer.stop_words))
        for name, array in self.weights.items():
            arrays[name] = (self.encodings.get(name) or encoding_for(array), array)
        return pack(manifest, arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        with reporting_damage(path):
            return cls.from_bytes(read_bytes(path))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        manifest, arrays = unpack(content)
        _validate(manifest)
        tokenizer, columns = manifest["tokenizer"], manifest["columns"]
        stop_words = frozenset(arrays.pop("stop_words", ()))
        return cls(
            model=manifest["model"],
            architecture=manifest["architecture"],
            vocabulary=Vocabulary(arrays.pop("vocabulary")),
            weights=arrays,
            labels=list(manifest["labels"]),
            tokenizer=Tokenizer(
                tokenizer["mask_numbers"],
                tokenizer["keep_punctuation"],
                stop_words,
                tokenizer["version"],
            ),
            max_length=tokenizer["max_length"],
            columns=_restored(Columns, columns),
            resplit=manifest["resplit"],
            confidence=_restored(Confidence, manifest.get("confidence", {})),
            encodings={name: encoding for name, encoding, _, _ in manifest["arrays"]},
            requires=tuple(manifest.get("requires", ())),
            resplit_by_hash=bool(manifest.get("resplit_by_hash")),
            task_name=manifest.get("task", SINGLE_LABEL.name),
            format_version=manifest["format_version"],
            array_bytes={name: size for name, _, _, size in manifest["arrays"]},
        )


def _stored(values: Any, always: int) -> dict[str, Any]:
    """A dataclass's first fields, which every release reads, and any others that are in use."""
    fields = enumerate(asdict(values).items())
    return {name: value for place, (name, value) in fields if place < always or value}


def _restored(kind: Any, stored: dict[str, Any]) -> Any:
    known = {name: stored[name] for name in asdict(kind()).keys() & stored}
    return kind(**{name: tuple(x) if isinstance(x, list) else x for name, x in known.items()})


def _validate(manifest: dict[str, Any]) -> None:
    tokenizer, labels, columns = manifest["tokenizer"], manifest["labels"], manifest["columns"]
    if tokenizer["version"] not in TOKENIZER_VERSIONS:
        raise TooNewError(f"tokenizer version {tokenizer['version']}")
    if manifest.get("task", SINGLE_LABEL.name) not in TASKS:
        raise TooNewError(f"the task {manifest['task']!r}")
    if not 2 <= len(labels) <= MOST_CLASSES:
        raise ValueError(f"it does not have 2 to {MOST_CLASSES:,} labels")
    names = [manifest["model"], *labels, columns["field"], *columns["text"], columns["label"] or ""]
    names += columns.get("label_columns", ())
    if {type(name) for name in names} != {str}:
        raise ValueError("a name in it is not a string")
    if {type(tokenizer[key]) for key in ("mask_numbers", "keep_punctuation")} != {bool}:
        raise ValueError("its tokenizer's settings make no sense")
    values = manifest["architecture"] | tokenizer | columns | manifest.get("confidence", {})
    by_label = ("shifts", "label_thresholds", "decision_weights")
    if any(len(values.get(key, labels)) != len(labels) for key in by_label):
        raise ValueError("its labels and their thresholds do not match")
    if "scope" in values and len(values["scope"]) not in (2, 1 + len(labels)):
        raise ValueError("its labels and the limits of its scope do not match")
    for key, is_valid in _VALID.items():
        if key in values and not is_valid(values[key]):
            raise ValueError(f"its {key} cannot be {values[key]!r:.40}")


def model_path(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names, itself or as a run folder."""
    path = Path(path).expanduser()
    return path / MODEL_FILE if path.is_dir() else path


def bytes_by_part(path: Path) -> dict[str, int]:
    arrays = SavedModel.read(path).array_bytes
    parts = {"header and manifest": path.stat().st_size - sum(arrays.values())}
    for name, count in arrays.items():
        part = name if name.startswith("words.") else name.partition(".")[0]
        part = ".".join(name.split(".")[:2]) if name.startswith("encoder.t") else part
        parts[part] = parts.get(part, 0) + count
    return parts


@contextmanager
def reporting_damage(path: Path | str) -> Iterator[None]:
    """Turn the errors that a malformed file causes into one that names it."""
    try:
        yield
    except ClueError:
        raise
    except TooNewError as error:
        raise ClueError(
            f"{path} uses {error}, which this clue_tf does not know. Upgrade clue_tf."
        ) from error
    except _MALFORMED_FILE_ERRORS as error:
        raise ClueError(f"The model file {path} is damaged: {error}.") from error
