"""What a model file holds: a list of parts whose scores are summed, and what they share."""

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from clue_tf.confidence import PRECISIONS, Confidence
from clue_tf.datasets.corpus import Columns
from clue_tf.errors import ClueError
from clue_tf.files import write_bytes
from clue_tf.limits import MOST_CLASSES
from clue_tf.model_file.container import (
    FORMAT_VERSION,
    Arrays,
    StoredArray,
    TooNewError,
    pack,
    read_bytes,
    unpack,
)
from clue_tf.model_file.encodings import encoding_for
from clue_tf.model_file.released import upgraded_file, upgraded_pickle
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
    **dict.fromkeys(("max_length", "heads", "depth"), lambda n: type(n) is int and n > 0),
    "prefix": lambda text: type(text) is str,
    "buckets": lambda n: type(n) is int and 0 < n <= 2**32,
    **dict.fromkeys(("factor", "epsilon", "encoder_epsilon"), lambda x: 0 < x < 1e6),
    "clue_scale": lambda x: 0 <= x < 1e6,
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

# The optional arrays that change a part's scores. A reader that overlooked one would answer
# wrongly, so a file that has one lists it in `requires`.
_REQUIRED_BY_ARRAYS = {
    "classes.cells": "sparse-weights",
    "classes.window": "nearby-pairs",
    "encoder.table.own": "own-pieces",
}
# What a manifest's `requires` may list. docs/file-format.md explains each.
UNDERSTOOD = {
    *_REQUIRED_BY_ARRAYS.values(),
    "character-ngrams",
    "class-confidence",
    "hashed-words",
    "multi-label",
    "tokenizer-2",
}

Weights = dict[str, NDArray[Any]]  # float32, or integers such as keys and pointers to clusters


@dataclass(frozen=True)
class Part:
    """A network or a linear model, which gives each text a score for each label."""

    kind: str  # a key of `runtime.parts.PART_KINDS`, which names the code that runs it
    architecture: dict[str, Any]  # the sizes and settings that its kind needs
    weights: Weights
    max_length: int  # the tokens of a text that it reads, or the pieces for a pretrained encoder
    # For the weights that are rounded or compressed. The others are stored without loss.
    encodings: dict[str, str] = field(default_factory=dict)
    vocabulary: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    factor: float = 1.0  # by which its scores are multiplied before the parts' scores are summed

    @property
    def requires(self) -> tuple[str, ...]:
        """What a reader must understand to run this part, besides its kind."""
        names = [_REQUIRED_BY_ARRAYS[name] for name in self.weights if name in _REQUIRED_BY_ARRAYS]
        if self.kind == "linear" and "idf" in self.weights:
            names.append("character-ngrams")
        return (*names, *self.vocabulary.requires)


@dataclass(frozen=True)
class SavedModel:
    """All that prediction needs. If the model has a network, that is its first part."""

    model: str  # the name it was trained under
    parts: tuple[Part, ...]
    labels: list[str]
    tokenizer: Tokenizer
    columns: Columns
    # The source that was split 80-20, whose official test rows the model has therefore seen.
    resplit: str | None = None
    confidence: Confidence = field(default_factory=Confidence)
    resplit_by_hash: bool = False
    task_name: str = SINGLE_LABEL.name
    # These describe the file that it was read from.
    format_version: int = FORMAT_VERSION
    array_bytes: dict[str, int] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "parts" not in state:
            state = state | {"parts": _read_parts(*upgraded_pickle(state))}
        names = {each.name for each in fields(self)}
        vars(self).update({name: value for name, value in state.items() if name in names})

    @property
    def task(self) -> Task:
        return TASKS[self.task_name]

    @property
    def max_length(self) -> int:
        """The most tokens of a text that any part reads."""
        return max(part.max_length for part in self.parts)

    @property
    def vocabulary(self) -> Vocabulary:
        """The words of the first part."""
        return self.parts[0].vocabulary

    @property
    def requires(self) -> tuple[str, ...]:
        """What a reader must understand, or else refuse the file."""
        of_parts = tuple(name for part in self.parts for name in part.requires)
        names = self.task.requires + of_parts + self.tokenizer.requires + self.confidence.requires
        return tuple(dict.fromkeys(names))

    def with_first_part(self, **changes: Any) -> Self:
        """The model with some fields of its first part replaced."""
        return replace(self, parts=(replace(self.parts[0], **changes), *self.parts[1:]))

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
            "parts": [_declaration(part) for part in self.parts],
            "labels": self.labels,
            "tokenizer": {
                "version": self.tokenizer.version,
                "mask_numbers": self.tokenizer.mask_numbers,
                "keep_punctuation": self.tokenizer.keep_punctuation,
            },
            "columns": _stored(self.columns, always=3),
        }
        # The keys that have their usual values are left out, since byte budgets can be small.
        if self.resplit:
            manifest["resplit"] = self.resplit
        if self.confidence != Confidence():
            manifest["confidence"] = _stored(self.confidence, always=2)
        if self.resplit_by_hash:
            manifest["resplit_by_hash"] = True
        if self.task is not SINGLE_LABEL:
            manifest["task"] = self.task_name
        if self.requires:
            manifest["requires"] = self.requires
        arrays: Arrays = {}
        if self.tokenizer.stop_words:
            arrays["stop_words"] = StoredArray("words", sorted(self.tokenizer.stop_words))
        for number, part in enumerate(self.parts):
            if part.vocabulary.words:
                arrays[f"{number}/vocabulary"] = StoredArray("words", part.vocabulary.words)
            for name, array in part.weights.items():
                encoding = part.encodings.get(name) or encoding_for(array)
                arrays[f"{number}/{name}"] = StoredArray(encoding, array)
        return pack(manifest, arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        with reporting_damage(path):
            return cls.from_bytes(read_bytes(path))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        version, manifest, arrays = unpack(content)
        manifest, arrays = upgraded_file(version, manifest, arrays)
        _validate(manifest)
        tokenizer = manifest["tokenizer"]
        return cls(
            model=manifest["model"],
            parts=_read_parts(manifest["parts"], arrays),
            labels=list(manifest["labels"]),
            tokenizer=Tokenizer(
                tokenizer["mask_numbers"],
                tokenizer["keep_punctuation"],
                frozenset(arrays["stop_words"].value if "stop_words" in arrays else ()),
                tokenizer["version"],
            ),
            columns=_restored(Columns, manifest["columns"]),
            resplit=manifest.get("resplit"),
            confidence=_restored(Confidence, manifest.get("confidence", {})),
            resplit_by_hash=bool(manifest.get("resplit_by_hash")),
            task_name=manifest.get("task", SINGLE_LABEL.name),
            format_version=version,
            array_bytes={name: array.size for name, array in arrays.items()},
        )


def _declaration(part: Part) -> dict[str, Any]:
    """A part's entry in the manifest."""
    entry = {"kind": part.kind, "architecture": part.architecture, "max_length": part.max_length}
    return entry if part.factor == 1 else entry | {"factor": float(part.factor)}


def _read_parts(declarations: list[dict[str, Any]], arrays: Arrays) -> tuple[Part, ...]:
    """In a file, an array's name starts with the number of its part and a slash."""
    parts = []
    for number, declared in enumerate(declarations):
        prefix = f"{number}/"
        own = {name[len(prefix) :]: x for name, x in arrays.items() if name.startswith(prefix)}
        words = own.pop("vocabulary").value if "vocabulary" in own else []
        part = Part(
            kind=declared["kind"],
            architecture=declared["architecture"],
            weights={name: array.value for name, array in own.items()},
            max_length=declared["max_length"],
            encodings={name: array.encoding for name, array in own.items()},
            vocabulary=Vocabulary(words),
            factor=declared.get("factor", 1.0),
        )
        parts.append(part)
    return tuple(parts)


def _stored(values: Any, always: int) -> dict[str, Any]:
    """A dataclass's first fields, which every release reads, and any others that are in use."""
    items = enumerate(asdict(values).items())
    return {name: value for place, (name, value) in items if place < always or value}


def _restored(kind: Any, stored: dict[str, Any]) -> Any:
    known = {name: stored[name] for name in asdict(kind()).keys() & stored}
    return kind(**{name: tuple(x) if isinstance(x, list) else x for name, x in known.items()})


def _validate(manifest: dict[str, Any]) -> None:
    tokenizer, labels, columns = manifest["tokenizer"], manifest["labels"], manifest["columns"]
    if unknown := set(manifest.get("requires", ())) - UNDERSTOOD:
        raise TooNewError(repr(min(unknown)))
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
    values = columns | manifest.get("confidence", {})
    by_label = ("shifts", "label_thresholds", "decision_weights")
    if any(len(values.get(key, labels)) != len(labels) for key in by_label):
        raise ValueError("its labels and their thresholds do not match")
    if "scope" in values and len(values["scope"]) not in (2, 1 + len(labels)):
        raise ValueError("its labels and the limits of its scope do not match")
    _check_ranges(values)
    if not manifest["parts"]:
        raise ValueError("it has no parts")
    for part in manifest["parts"]:
        _check_ranges(part["architecture"] | {"max_length": part["max_length"]})
        if not 0 <= part.get("factor", 1) < 1e6:
            raise ValueError(f"a part's factor cannot be {part['factor']!r:.40}")


def _check_ranges(values: dict[str, Any]) -> None:
    for key, is_valid in _VALID.items():
        if key in values and not is_valid(values[key]):
            raise ValueError(f"its {key} cannot be {values[key]!r:.40}")


def model_path(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names, itself or as a run folder."""
    path = Path(path).expanduser()
    return path / MODEL_FILE if path.is_dir() else path


def bytes_by_part(path: Path) -> dict[str, int]:
    """Where a file's bytes go: to each layer of the first part, and to each later part."""
    saved = SavedModel.read(path)
    sizes = {"header and manifest": path.stat().st_size - sum(saved.array_bytes.values())}
    later_kinds = {str(number): part.kind for number, part in enumerate(saved.parts) if number}
    for stored_name, count in saved.array_bytes.items():
        number, _, name = stored_name.rpartition("/")
        # The word table, the token table and the tokenizer are large enough to list separately.
        depth = 2 if name.startswith(("words.", "encoder.t")) else 1
        group = later_kinds.get(number, ".".join(name.split(".")[:depth]))
        sizes[group] = sizes.get(group, 0) + count
    return sizes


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
