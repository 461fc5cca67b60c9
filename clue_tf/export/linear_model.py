"""The sums of n-grams in one form, which the JavaScript and C runtimes both run."""

import subprocess
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel

# For each kind of part, a model file's name for each of the runtimes' arrays.
_KERNEL = {"weights": "classes.kernel", "cells": "classes.cells"}
_ARRAYS = {
    "ngrams": {"weights": "words.own", "clusters": "words.clusters", "pointers": "words.pointers"},
    "pruned": _KERNEL,
    "tfidf": _KERNEL | {"idf": "idf"},
}


class Stored(NamedTuple):
    encoding: str
    values: np.ndarray


@dataclass(frozen=True)
class LinearModel:
    arrays: dict[str, Stored]
    buckets: int
    window: int
    is_cosine: bool  # whether its rows are vectors, which a cosine transform turns into scores
    width: int  # of a row
    thresholds: list[float]

    @classmethod
    def of(cls, saved: SavedModel) -> Self:
        part = saved.parts[0]
        if len(saved.parts) > 1 or part.factor != 1 or part.kind not in _ARRAYS:
            raise ClueError(
                f"Only a sum of n-grams or tfidf-linear runs in JavaScript and C, not this "
                f"{saved.model}. It can teach one: clue-tf train DATA --max-size 50KiB "
                "--teacher MODEL. With a larger budget, add --model compact-pruned."
            )
        names = {"keys": "keys", "bias": "classes.bias"} | _ARRAYS[part.kind]
        arrays = {
            ours: Stored(part.encodings[name], part.weights[name].ravel())
            for ours, name in names.items()
            if name in part.weights
        }
        classes, is_cosine = len(saved.labels), part.kind == "ngrams"
        return cls(
            arrays,
            buckets=part.architecture.get("buckets", 2**32),
            window=int(part.weights.get("classes.window", [0])[0]),
            is_cosine=is_cosine,
            width=classes - (is_cosine and saved.task.is_exclusive),
            thresholds=[*saved.confidence.label_thresholds] or [0.5] * classes,
        )


def runtime_file(language: str, name: str) -> str:
    return files("clue_tf.export").joinpath("runtimes", language, name).read_text("utf-8")


def output_of(command: list[str | Path], given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[-500:]
        raise ClueError(f"The export failed in {command[0]}, so nothing was written: {reason}")
    return done.stdout
