"""Turning what earlier releases stored into today's form. No other module knows those forms.

Versions 1 and 2 of the file had one `architecture`, whose `family` is today's kind of part. A
linear path was a few more arrays, whose names start with "linear.".
"""

from typing import Any

from clue_tf.model_file.container import Arrays, StoredArray

_FIRST_VERSION_WITH_PARTS = 3
_NOW_IN_THE_PART = ("family", "network_length", "network_factor", "linear_factor")
_LINEAR_PATH_NAMES = {
    "linear.keys": "1/keys",
    "linear.idf": "1/idf",
    "linear.kernel": "1/classes.kernel",
    "linear.bias": "1/classes.bias",
    "linear.cells": "1/classes.cells",
    "linear.window": "1/classes.window",
}

# Version 2 could require these, which the kinds and lengths of the parts now express.
_OLD_REQUIREMENTS = {"keras.network_length", "pretrained-encoder"}

Manifest = dict[str, Any]


def upgraded_file(version: int, manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """The manifest and the arrays of a file of any version, as today's version has them."""
    if version >= _FIRST_VERSION_WITH_PARTS:
        return manifest, arrays
    parts = _declared_parts(manifest["architecture"], manifest["tokenizer"]["max_length"], arrays)
    requires = [name for name in manifest.get("requires", ()) if name not in _OLD_REQUIREMENTS]
    return manifest | {"parts": parts, "requires": requires}, _renamed(arrays)


def upgraded_pickle(state: dict[str, Any]) -> tuple[list[Manifest], Arrays]:
    """The parts and the arrays of a `SavedModel` that was pickled before it had parts."""
    arrays = {"vocabulary": StoredArray("words", state["vocabulary"].words)}
    for name, array in state["weights"].items():
        arrays[name] = StoredArray(state["encodings"][name], array)
    return _declared_parts(state["architecture"], state["max_length"], arrays), _renamed(arrays)


def _declared_parts(architecture: Manifest, max_length: int, arrays: Arrays) -> list[Manifest]:
    first = {
        "kind": architecture["family"],
        "architecture": {key: x for key, x in architecture.items() if key not in _NOW_IN_THE_PART},
        "max_length": architecture.get("network_length", max_length),
    }
    if "linear.keys" not in arrays:
        return [first]
    path = {"kind": "linear", "architecture": {}, "max_length": max_length}
    return [
        first | {"factor": architecture["network_factor"]},
        path | {"factor": architecture["linear_factor"]},
    ]


def _renamed(arrays: Arrays) -> Arrays:
    names = _LINEAR_PATH_NAMES | {"stop_words": "stop_words"}
    return {names.get(name, f"0/{name}"): array for name, array in arrays.items()}
