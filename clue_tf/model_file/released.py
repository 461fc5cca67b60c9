"""Turning what earlier releases stored into today's form. No other module knows those forms.

Versions 1 and 2 of the file had one `architecture`, whose `family` is today's kind of part. A
linear path was a few more arrays, whose names start with "linear.".
"""

from typing import Any

from clue_tf.model_file.container import Arrays, StoredArray

_FIRST_VERSION_WITH_PARTS = 3
_NOW_IN_THE_PART = ("family", "network_length", "network_factor", "linear_factor")
# Version 2 could require these, which the kinds and lengths of the parts now express.
_OLD_REQUIREMENTS = {"keras.network_length", "pretrained-encoder"}

Manifest = dict[str, Any]


def upgraded_file(version: int, manifest: Manifest, arrays: Arrays) -> tuple[Manifest, Arrays]:
    """The manifest and the arrays of a file of any version, as today's version has them."""
    if version >= _FIRST_VERSION_WITH_PARTS:
        return manifest, arrays
    arrays = {_new_name(name): array for name, array in arrays.items()}
    parts = _declared_parts(manifest["architecture"], manifest["tokenizer"]["max_length"], arrays)
    requires = [name for name in manifest.get("requires", ()) if name not in _OLD_REQUIREMENTS]
    return manifest | {"parts": parts, "requires": requires}, arrays


def upgraded_pickle(state: dict[str, Any]) -> tuple[list[Manifest], Arrays]:
    """The parts and the arrays of a `SavedModel` that was pickled before it had parts."""
    arrays = {"0/vocabulary": StoredArray("words", state["vocabulary"].words)}
    for name, array in state["weights"].items():
        arrays[_new_name(name)] = StoredArray(state["encodings"][name], array)
    return _declared_parts(state["architecture"], state["max_length"], arrays), arrays


def _declared_parts(architecture: Manifest, max_length: int, arrays: Arrays) -> list[Manifest]:
    first = {
        "kind": architecture["family"],
        "architecture": {key: x for key, x in architecture.items() if key not in _NOW_IN_THE_PART},
        "max_length": architecture.get("network_length", max_length),
    }
    if "1/keys" not in arrays:
        return [first]
    path = {"kind": "linear", "architecture": {}, "max_length": max_length}
    return [
        first | {"factor": architecture["network_factor"]},
        path | {"factor": architecture["linear_factor"]},
    ]


def _new_name(name: str) -> str:
    """An array's name with the number of its part. Stop words belong to no part."""
    if name in ("linear.keys", "linear.idf"):
        return name.replace("linear.", "1/")
    if name.startswith("linear."):
        return name.replace("linear.", "1/classes.")
    return name if name == "stop_words" else f"0/{name}"
