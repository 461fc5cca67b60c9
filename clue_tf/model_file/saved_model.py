"""What a model file holds: a list of parts whose scores are summed, and what they share."""

import hashlib
import os
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from clue_tf.confidence import Confidence
from clue_tf.datasets.corpus import Columns
from clue_tf.files import write_bytes
from clue_tf.model_file.checks import check_manifest, reporting_damage
from clue_tf.model_file.container import (
    FORMAT_VERSION,
    Arrays,
    StoredArray,
    pack,
    read_bytes,
    unpack,
)
from clue_tf.model_file.encodings import encoding_for
from clue_tf.model_file.released import upgraded_file, upgraded_part, upgraded_pickle
from clue_tf.tasks import SINGLE_LABEL, Task, task_named
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.vocabulary import Vocabulary

MODEL_FILE = "model.clue"
# The optional arrays that change a part's scores. A reader that overlooked one would answer
# wrongly, so a file that has one lists it in `requires`.
_REQUIRED_BY_ARRAYS = {
    "classes.cells": "sparse-weights",
    "classes.window": "nearby-pairs",
    "encoder.table.own": "own-pieces",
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
        return task_named(self.task_name, self.columns.level_separator)

    @property
    def features(self) -> list[str]:
        """The columns that its parts read beside the text."""
        return [x["name"] for part in self.parts for x in part.architecture.get("columns", ())]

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

    def in_float32(self) -> Self:
        """The same weights, no longer marked as rounded, so that no part runs in int8."""
        return replace(self, parts=tuple(replace(part, encodings={}) for part in self.parts))

    def write(self, path: Path) -> None:
        write_bytes(path, self.to_bytes())

    def size(self) -> int:
        return len(self.to_bytes())

    def as_stored(self) -> Self:
        """The model as it is read back from its file, with its weights rounded."""
        return self.from_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        tokenizer = asdict(self.tokenizer)
        del tokenizer["stop_words"]
        manifest = {
            "model": self.model,
            "parts": [_declaration(part) for part in self.parts],
            "labels": self.labels,
            "tokenizer": tokenizer,
            "columns": _in_use(asdict(self.columns)),
        }
        optional = {
            "resplit": self.resplit,
            "confidence": _in_use(asdict(self.confidence))
            if self.confidence != Confidence()
            else None,
            "resplit_by_hash": self.resplit_by_hash,
            "task": None if self.task is SINGLE_LABEL else self.task_name,
            "requires": self.requires,
        }
        arrays: Arrays = {}
        if self.tokenizer.stop_words:
            arrays["stop_words"] = StoredArray("words", sorted(self.tokenizer.stop_words))
        for number, part in enumerate(self.parts):
            if part.vocabulary.words:
                arrays[f"{number}/vocabulary"] = StoredArray("words", part.vocabulary.words)
            for name, array in part.weights.items():
                encoding = part.encodings.get(name) or encoding_for(array)
                arrays[f"{number}/{name}"] = StoredArray(encoding, array)
        return pack(manifest | _in_use(optional), arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        with reporting_damage(path):
            return cls.from_bytes(read_bytes(path))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        version, manifest, arrays = unpack(content)
        manifest, arrays = upgraded_file(version, manifest, arrays)
        check_manifest(manifest)
        stop_words = frozenset(arrays["stop_words"].value if "stop_words" in arrays else ())
        return cls(
            model=manifest["model"],
            parts=_read_parts(manifest["parts"], arrays),
            labels=list(manifest["labels"]),
            tokenizer=_restored(Tokenizer, manifest["tokenizer"] | {"stop_words": stop_words}),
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
        parts.append(upgraded_part(part))
    return tuple(parts)


def _in_use(values: dict[str, Any]) -> dict[str, Any]:
    """Without the empty values, which would only take bytes from a small budget."""
    return {name: value for name, value in values.items() if value}


def _restored(dataclass_type: Any, stored: dict[str, Any]) -> Any:
    """JSON has lists where the dataclass has tuples, and a later release may have added keys."""
    known = {each.name: stored[each.name] for each in fields(dataclass_type) if each.name in stored}
    return dataclass_type(**{key: tuple(x) if type(x) is list else x for key, x in known.items()})


def model_path(path: str | os.PathLike[str]) -> Path:
    """The model file that `path` names, itself or as a run folder."""
    path = Path(path).expanduser()
    return path / MODEL_FILE if path.is_dir() else path


def digest_of(path: str | os.PathLike[str]) -> str:
    """The SHA-256 of the model file that `path` names."""
    return hashlib.sha256(read_bytes(model_path(path))).hexdigest()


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
