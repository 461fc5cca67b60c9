"""Refusing a model file that is damaged, or too new, before anything is built from it."""

import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clue_tf.confidence import PRECISIONS
from clue_tf.errors import ClueError
from clue_tf.limits import MOST_CLASSES
from clue_tf.model_file.container import TooNewError
from clue_tf.tasks import SINGLE_LABEL, TASKS
from clue_tf.text.tokenizer import TOKENIZER_VERSIONS

# What a manifest's `requires` may list. docs/reference/file-format.md explains each.
UNDERSTOOD = {
    "character-ngrams",
    "class-confidence",
    "hashed-words",
    "label-tree",
    "multi-label",
    "nearby-pairs",
    "ordered",
    "own-pieces",
    "sparse-weights",
    "tokenizer-2",
}
# A test for each value that would give wrong answers, and no error, if it were out of range.
_VALID: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("max_length", "heads", "depth"), lambda n: type(n) is int and n > 0),
    **dict.fromkeys(("factor", "epsilon", "encoder_epsilon"), lambda x: 0 < x < 1e6),
    **dict.fromkeys(("mask_numbers", "keep_punctuation"), lambda x: type(x) is bool),
    "prefix": lambda text: type(text) is str,
    "buckets": lambda n: type(n) is int and 0 < n <= 2**32,
    "clue_scale": lambda x: 0 <= x < 1e6,
    "num_layers": lambda n: type(n) is int and n >= 0,
    "thresholds": lambda each: len(each) <= len(PRECISIONS) and all(0 <= x <= 1 for x in each),
    "label_thresholds": lambda each: all(0 <= x <= 1 for x in each),
    "link": lambda pair: len(pair) == 2 and abs(pair[0]) < 1e6 and 1e-6 < pair[1] < 1e6,
    "scope": lambda each: 0 <= each[0] <= 1 and all(abs(x) < 1e6 for x in each),
    "decision_weights": lambda each: all(0 < x < 1e6 for x in each),
    "shifts": lambda each: all(abs(x) < 1e6 for x in each),
    "label_map": lambda names: all(type(name) is str for name in names.values()),
    **dict.fromkeys(("separator", "level_separator"), lambda x: type(x) is str and x != ""),
    "trends": lambda each: len(each) == 2 and all(abs(x) < 1e6 for x in each),
}
_PYTHON_ERRORS = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError


def check_manifest(manifest: dict[str, Any]) -> None:
    """Raise an error that `reporting_damage` explains, unless the manifest is sound."""
    tokenizer, labels, columns = manifest["tokenizer"], manifest["labels"], manifest["columns"]
    if unknown := set(manifest.get("requires", ())) - UNDERSTOOD:
        raise TooNewError(repr(min(unknown)))
    if tokenizer["version"] not in TOKENIZER_VERSIONS:
        raise TooNewError(f"tokenizer version {tokenizer['version']}")
    if manifest.get("task", SINGLE_LABEL.name) not in TASKS:
        raise TooNewError(f"the task {manifest['task']!r}")

    if not 2 <= len(labels) <= MOST_CLASSES:
        raise ValueError(f"it does not have 2 to {MOST_CLASSES:,} labels")
    names = [manifest["model"], *labels, columns["field"], columns.get("label") or ""]
    names += [*columns.get("text", ()), *columns.get("label_columns", ())]
    names += [*columns.get("level_columns", ()), *columns.get("features", ())]
    if {type(name) for name in names} != {str}:
        raise ValueError("a name in it is not a string")
    confidence = manifest.get("confidence", {})
    by_label = ("shifts", "label_thresholds", "decision_weights")
    if any(len(confidence.get(key, labels)) != len(labels) for key in by_label):
        raise ValueError("its labels and their thresholds do not match")
    if "scope" in confidence and len(confidence["scope"]) not in (2, 1 + len(labels)):
        raise ValueError("its labels and the limits of its scope do not match")
    _check_ranges(tokenizer | columns | confidence)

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


@contextmanager
def reporting_damage(path: Path | str) -> Iterator[None]:
    """Turn the errors that a malformed file causes into a `ClueError` that names it."""
    try:
        yield
    except ClueError:
        raise
    except TooNewError as error:
        raise ClueError(
            f"{path} uses {error}, which this clue_tf does not know. Upgrade clue_tf."
        ) from error
    except (*_PYTHON_ERRORS, struct.error, zlib.error) as error:
        raise ClueError(f"The model file {path} is damaged: {error}.") from error
