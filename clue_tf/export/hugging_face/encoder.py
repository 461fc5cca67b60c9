"""The scores of a part that has a pretrained encoder, in the arithmetic that Python uses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clue_tf.export.hugging_face import ops
from clue_tf.export.hugging_face.clue import Product, aligned
from clue_tf.export.hugging_face.ops import Value
from clue_tf.export.hugging_face.reading import Text
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime import formulas
from clue_tf.runtime.architectures import by_stage
from clue_tf.runtime.clue import ClueHead
from clue_tf.runtime.int8_engine import ACTIVATIONS, Int8Engine, add_encoder
from clue_tf.runtime.int8_products import add_float_product, add_product
from clue_tf.runtime.pretrained import piece_featurizer
from clue_tf.runtime.threads import one_thread
from clue_tf.runtime.transformer import TransformerEncoder, engine_for
from clue_tf.text.sequences import Floats
from clue_tf.text.tokens import Tokens


def frozen_scores(part: Part, saved: SavedModel, text: Text) -> Value:
    [vector] = _Encoder(part, saved).vectors(text)
    return vector @ part.weights["classes.kernel"] + part.weights["classes.bias"]


def pretrained_scores(part: Part, saved: SavedModel, text: Text) -> Value:
    encoder = _Encoder(part, saved)
    vector, of_head = encoder.vectors(text, partial(aligned, part, encoder.products_of_head()))
    both = ops.concatenate([vector, part.architecture["clue_scale"] * of_head])
    return both @ part.weights["classes.kernel"] + part.weights["classes.bias"]


class _Encoder:
    def __init__(self, part: Part, saved: SavedModel) -> None:
        self._part, self._pieces = part, piece_featurizer(part, saved.tokenizer)
        self._in_python = TransformerEncoder(part, self._pieces)
        # Signed bytes are faster on some processors, but only unsigned ones are exact on all.
        in_int8 = partial(add_product, signed=False)
        self._add_product = in_int8 if engine_for(part) is Int8Engine else add_float_product

    def vectors(self, text: Text, *heads: Callable[[Value], Value]) -> list[Value]:
        """The text's unit vector, and for each head the maximum of its vectors of the windows."""
        windows = self._pieces.windows
        of_empty_text = self._pieces(Tokens.of([[]], [""])).inputs["pieces"].ids
        opening, closing = of_empty_text[: windows.opening], of_empty_text[-1:]
        own = text.pieces[: self._part.max_length - windows.opening - 1]

        def read_window(number: Value) -> list[Value]:
            start = number * windows.room
            pieces = ops.concatenate([opening, own[start : start + windows.room], closing])
            states = self._states(pieces)
            real = (pieces > 0).astype(ops.FLOAT)[None, :, None]
            layers: Any = _AfterPooling(by_stage(self._part.weights, 0)[0])
            vector = formulas.pooled(self._part.architecture, states, real, layers, ops)[0]
            weighted = vector * ops.length(pieces).astype(ops.FLOAT)
            return [weighted, *(head(states) for head in heads)]

        count = ops.maximum((ops.length(own) + windows.room - 1) // windows.room, 1)
        weighted, *of_heads = ops.loop(count, read_window)
        return [formulas.unit_length(ops.sum(weighted), ops), *map(ops.max, of_heads)]

    def products_of_head(self) -> Product:
        """Each is rounded by the values that reach it in Python, for the encoder's sample."""
        samples, encoder = dict[int, Floats](), self._in_python

        def recorded(kernel: Floats, sample: Floats) -> Callable[[Floats], Floats]:
            samples[id(kernel)] = sample.copy()
            return encoder.engine.product_with(kernel, sample)

        def product(values: Value, kernel: Floats) -> Value:
            no_bias, sample = np.zeros(kernel.shape[1], np.float32), samples[id(kernel)]
            with one_thread():
                name = self._add_product(values.graph, values.name, kernel, no_bias, sample)
            return Value(values.graph, name, ops.FLOAT)

        with one_thread():
            ClueHead(self._part).use(recorded, encoder(encoder.sample))
        return product

    def _states(self, pieces: Value) -> Value:
        graph, facts, weights = pieces.graph, self._part.architecture, self._part.weights
        vectors = formulas.piece_vectors(weights, pieces, ops, ops.take)[None]
        sample = formulas.piece_vectors(weights, self._in_python.sample)
        with one_thread():
            name = add_encoder(graph, facts, weights, vectors.name, sample, self._add_product)
        return Value(graph, name, ops.FLOAT)


@dataclass(frozen=True)
class _AfterPooling:
    """The one of the `Operations` that a sentence-transformers model may need after its pooling."""

    weights: Weights

    def dense(self, name: str, values: Value, activation: str | None = None) -> Value:
        values = values @ self.weights[f"{name}.kernel"] + self.weights[f"{name}.bias"]
        return values.then(ACTIVATIONS[activation]) if activation else values
