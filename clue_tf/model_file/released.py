"""Turning what earlier releases stored into today's form. No other module knows those forms.

Versions 1 and 2 of the file had one `architecture`, whose `family` is today's kind of part. A
linear path was a few more arrays, whose names start with "linear.".
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from clue_tf.model_file.container import Arrays, StoredArray

_FIRST_VERSION_WITH_PARTS = 3
_NOW_IN_THE_PART = ("family", "network_length", "network_factor", "linear_factor")
# Version 2 could require these, which the kinds and lengths of the parts now express.
_OLD_REQUIREMENTS = {"keras.network_length", "pretrained-encoder"}

# The earlier names of the parts of BERT's layers.
_BERT_PARTS = {
    "project": "qkv",
    "merge": "attention_out",
    "first_norm": "attention_norm",
    "widen": "ffn_in",
    "narrow": "ffn_out",
    "second_norm": "ffn_norm",
}
_IN_A_LAYER = re.compile(r"^(encoder\.\d+\.)(\w+)")

Manifest = dict[str, Any]


def upgraded_part(part: Any) -> Any:
    """A `Part` whose pretrained encoder states no window has BERT, under earlier names."""
    if "encoder.tokenizer" not in part.weights or "window" in part.architecture:
        return part

    def renamed(by_name: dict[str, Any]) -> dict[str, Any]:
        return {
            _IN_A_LAYER.sub(
                lambda found: found[1] + _BERT_PARTS.get(found[2], found[2]), name
            ): value
            for name, value in by_name.items()
        }

    return replace(
        part,
        architecture=part.architecture | _facts_of_bert(*part.weights["encoder.positions"].shape),
        weights=renamed(part.weights),
        encodings=renamed(part.encodings),
    )


def upgraded_pretrained_spec(spec: Manifest, bert_shapes: Callable[..., Manifest]) -> Manifest:
    """The spec in a network.keras that names no architecture has only some of BERT's shapes."""
    if "encoder_architecture" in spec["facts"]:
        return spec
    shapes = dict(spec["shapes"])
    width, inner = shapes.pop("encoder.0.widen.kernel")
    shapes["encoder.norm.scale"] = [width]
    for n in range(spec["facts"]["depth"]):
        shapes |= {f"encoder.{n}.{name}": x for name, x in bert_shapes(width, inner).items()}
    facts = spec["facts"] | _facts_of_bert(*shapes["encoder.positions"])
    return spec | {"shapes": shapes, "facts": facts}


def _facts_of_bert(positions: int, width: int) -> Manifest:
    """Such an encoder read one window of a text, and took the mean of its states."""
    return {
        "encoder_architecture": "bert",
        "window": positions,
        "opening_pieces": 1,
        "unpooled_pieces": 0,
        "vector_width": width,
        "pooling": "mean",
        "dense": [],
    }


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
