"""The architectures of pretrained encoders, and the operations in which they are written.

An architecture is one module, such as `encoders.bert`, that has what `Architecture` lists. Its
forward pass uses only `+`, `*` and `Operations`, so the same code predicts in NumPy
(`runtime.numpy_engine`) and in ONNX Runtime (`runtime.int8_engine`), trains in Keras
(`layers.transformer_block`) and builds the exported graphs (`export.transformer`).
"""

import re
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Protocol, cast

from clue_tf.model_file.container import TooNewError
from clue_tf.model_file.saved_model import Weights

# Each architecture's name in a model file, and its module.
ARCHITECTURES = {
    "bert": "clue_tf.encoders.bert",
    "distilbert": "clue_tf.encoders.distilbert",
    "modernbert": "clue_tf.encoders.modernbert",
    "mpnet": "clue_tf.encoders.mpnet",
}

_ARRAY_NAME = re.compile(r"encoder\.(?:(?P<layer>\d+)\.)?(?P<rest>.+)")

States = Any  # a vector for each token, in an array of whichever library runs the operations


class Operations(Protocol):
    """What a forward pass can do to a batch of texts. None of these changes its argument.

    A `name` is that of some weights, without the layer's number: in layer 3, "qkv" stands for
    "3.qkv.kernel" and "3.qkv.bias".
    """

    def has(self, name: str) -> bool:
        """Whether this layer has an array with that whole name, such as "qkv.bias"."""

    def at_places(self, name: str, values: States) -> States:
        """For each token of `values`, the row of the table `name` for its place in its text."""

    def dense(self, name: str, values: States, activation: str | None = None) -> States:
        """Multiply by the `kernel`, add the `bias`, and apply any "gelu", "relu" or "tanh"."""

    def layer_norm(self, name: str, values: States) -> States:
        """Standardise each token's vector, multiply by the `scale` and add the `shift`."""

    def attention(self, qkv: States, rotary: str | None = None, bias: str | None = None) -> States:
        """Multi-head attention within each text, from the queries, keys and values side by side.

        `rotary` and `bias` name arrays that `runtime.formulas.attention_scores` describes.
        """

    def dropout(self, values: States) -> States:
        """Drop some of the values in training, and none otherwise."""


class Architecture(Protocol):
    """What the module of an architecture defines."""

    MODEL_TYPES: tuple[str, ...]  # the values of `model_type` in config.json that it reads
    ASSUMED_SETTINGS: dict[str, Any]  # a config.json that has another value for one is refused

    def convert(
        self, settings: dict[str, Any], read: Callable[[str], Weights]
    ) -> tuple[dict[str, Any], Weights]:
        """Turn a Hugging Face checkpoint into facts and weights.

        Args:
            settings: The content of its config.json.
            read: Gives the tensors in whose names a regular expression is found, each under the
                matching part of its name.

        Returns:
            The facts "depth", "heads", "encoder_epsilon" and "window", which is the most pieces
            that it can read at once, and the weights. "table" has a row for each piece, and any
            "positions" have one for each place in a window. The names of a layer's weights start
            with its number. The other weights are for `embed` and `output`.
        """

    def embed(self, ops: Operations, vectors: States) -> States:
        """Turn the pieces' rows of the table into the first layer's input."""

    def layer(self, ops: Operations, states: States) -> States:
        """Run one layer."""

    def output(self, ops: Operations, states: States) -> States:
        """Turn the top layer's states into the encoder's."""


def architecture_named(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise TooNewError(f"the encoder architecture {name!r}")
    return cast(Architecture, import_module(ARCHITECTURES[name]))


def forward_pass(
    facts: Mapping[str, Any],
    arrays: Mapping[str, Any],
    operations: Callable[[dict[str, Any]], Operations],
    vectors: States,
    layers: int | None = None,
) -> States:
    """Run an encoder over the pieces' vectors, with `operations` on the arrays of each stage.

    With a number of `layers`, it stops after those and leaves out the architecture's `output`.
    """
    architecture = architecture_named(facts["encoder_architecture"])
    ends, *each_layer = map(operations, by_stage(arrays, facts["depth"]))
    states = architecture.embed(ends, vectors)
    for ops in each_layer[:layers]:
        states = architecture.layer(ops, states)
    return architecture.output(ends, states) if layers is None else states


def by_stage(arrays: Mapping[str, Any], depth: int) -> list[dict[str, Any]]:
    """Sort a file's "encoder.*" arrays by what uses them: those of no layer, then each layer's.

    The names become those that `Operations` takes.
    """
    stages: dict[int, dict[str, Any]] = {}
    for name, array in arrays.items():
        if found := _ARRAY_NAME.fullmatch(name):
            stages.setdefault(int(found["layer"] or -1), {})[found["rest"]] = array
    return [stages[number] for number in range(-1, depth)]
