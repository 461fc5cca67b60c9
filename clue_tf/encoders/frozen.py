"""A frozen encoder as a part of a model file, and its vectors for texts."""

from dataclasses import replace
from typing import Self

import numpy as np

from clue_tf.datasets.corpus import Columns
from clue_tf.encoders.encoder import PretrainedEncoder
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.progress import progress
from clue_tf.recipes import ENCODER_LENGTH
from clue_tf.runtime.pretrained import piece_featurizer
from clue_tf.runtime.transformer import Advance, TransformerEncoder
from clue_tf.text.sequences import Floats
from clue_tf.text.tokenizer import Tokenizer
from clue_tf.text.tokens import Tokens

_USUAL_BITS = 8
_SMALL_AND_SENSITIVE = ("classes.kernel", "encoder.positions")  # which keep at least 8 bits


class TextVectors:
    """A frozen encoder's vector of each text, which is computed once however often it is asked for.

    The encoder runs as it will from a model file, with its weights rounded.
    """

    def __init__(self, encoder: Part, tokenizer: Tokenizer) -> None:
        self._part, self.tokenizer = encoder, tokenizer
        any_model = SavedModel("any", (encoder,), ["yes", "no"], tokenizer, Columns())
        self.stored = any_model.as_stored().parts[0]
        self.featurizer = piece_featurizer(self.stored, tokenizer)
        self._encoder = TransformerEncoder(self.stored, self.featurizer).with_cache()
        self._vector_of: dict[str, Floats] = {}

    @classmethod
    def of(cls, encoder: PretrainedEncoder, tokenizer: Tokenizer) -> Self:
        """With the default settings, so that it shares its cached vectors with a default run."""
        arrays = encoder.arrays(ENCODER_LENGTH, exact=False)
        return cls(frozen_part(encoder, arrays, ENCODER_LENGTH, _USUAL_BITS), tokenizer)

    def __call__(self, tokens: Tokens) -> Floats:
        if new := [*dict.fromkeys(text for text in tokens.texts if text not in self._vector_of)]:
            with progress("Encoding the texts", total=1) as advance:
                self._vector_of.update(zip(new, self.of_texts(new, advance), strict=True))
        return np.array([self._vector_of[text] for text in tokens.texts])

    def of_texts(
        self, texts: list[str], advance: Advance = lambda share: None, *, keep: bool = True
    ) -> Floats:
        """The vectors, which are kept only in the cache on disk, and only if they are to `keep`."""
        pieces = self.featurizer(Tokens.of([[]] * len(texts), texts)).inputs["pieces"]
        return self._encoder.vectors(pieces, advance=advance, uses_cache=keep)

    def with_classes(self, kernel: Floats, bias: Floats, bits: int | None = _USUAL_BITS) -> Part:
        """The encoder's part, with a linear layer over its vectors."""
        part, classes = self._part, {"classes.kernel": kernel, "classes.bias": bias}
        weights, encodings = rounded_by_column(classes, bits)
        return replace(part, weights=part.weights | weights, encodings=part.encodings | encodings)


def frozen_part(encoder: PretrainedEncoder, arrays: Weights, length: int, bits: int | None) -> Part:
    """The encoder with these arrays, as a part that has no classifier yet."""
    weights, encodings = rounded_by_column(arrays, bits)
    return Part("frozen", encoder.facts_for(length), weights, encoder.length(length), encodings)


def rounded_by_column(weights: Weights, bits: int | None) -> tuple[Weights, dict[str, str]]:
    """The arrays of a part that has an encoder, and their encodings.

    An encoder's weights have outliers, so each column is rounded within its own range.
    """
    weights, encodings = dict(weights), {"encoder.tokenizer": "zlib"}
    for name, array in weights.items():
        if name.endswith("pointers"):
            encodings[name] = "bytes"
        elif bits and name.endswith(("kernel", "positions", "table.own")):
            own_bits = max(bits, 8) if name in _SMALL_AND_SENSITIVE else bits
            encodings[name], weights[name] = f"columns{own_bits}", _clipped(array, own_bits)
        elif bits and name.endswith("scales"):
            encodings[name] = "linear16"
    return weights, encodings


def _clipped(kernel: Floats, bits: int) -> Floats:
    """With few levels, cutting off each column's extremes leaves finer steps for the rest."""
    if bits > 5:
        return kernel
    mean, reach = kernel.mean(axis=0), (0.6 + 0.6 * bits) * kernel.std(axis=0)
    return np.clip(kernel, mean - reach, mean + reach)
