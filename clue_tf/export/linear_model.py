"""The n-gram models in the one form that the JavaScript and C runtimes both run."""

import subprocess
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.tasks import ORDERED

# For each kind of part that the runtimes can run, their name for each array and the file's name.
_KERNEL = {"weights": "classes.kernel", "cells": "classes.cells"}
_ARRAYS = {
    "ngrams": {"weights": "words.own", "clusters": "words.clusters", "pointers": "words.pointers"},
    "linear": _KERNEL,
    "pruned": _KERNEL,
    "tfidf": _KERNEL | {"idf": "idf"},
}


class Stored(NamedTuple):
    encoding: str
    values: np.ndarray


class LinearModel:
    def __init__(self, saved: SavedModel) -> None:
        part, classes = saved.parts[0], len(saved.labels)
        is_alone = len(saved.parts) == 1 and part.factor == 1
        if not is_alone or part.kind not in _ARRAYS or "character-ngrams" in part.requires:
            raise ClueError(
                "JavaScript and C run only n-gram models and tfidf-linear, not this "
                f"{saved.model}. To train one that learns from it, run: clue-tf train DATA "
                "--max-size 50KiB --teacher MODEL. For a larger budget, add --model compact-pruned."
            )
        if saved.task is ORDERED:
            raise ClueError("JavaScript and C run no --ordered model. Use --format transformers.")
        names = {"keys": "keys", "bias": "classes.bias"} | _ARRAYS[part.kind]
        self.arrays = {
            ours: Stored(part.encodings[name], part.weights[name].ravel())
            for ours, name in names.items()
            if name in part.weights
        }
        self.buckets = part.architecture.get("buckets", 2**32)
        self.window = int(part.weights.get("classes.window", [0])[0])
        # Whether a key's row is a vector, which a cosine transform turns into scores. Where classes
        # compete, such a vector has one number fewer than there are classes.
        self.is_cosine = part.kind == "ngrams"
        self.width = classes - 1 if self.is_cosine and saved.task.is_exclusive else classes
        self.thresholds = [*saved.confidence.label_thresholds] or [0.5] * classes


def runtime_file(language: str, name: str) -> str:
    return files("clue_tf.export").joinpath("runtimes", language, name).read_text("utf-8")


def output_of(command: list[str | Path], given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip()[-500:]
        raise ClueError(f"The export failed in {command[0]}, so nothing was written: {reason}")
    return done.stdout
