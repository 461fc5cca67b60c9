"""The encoders of `models.encoders`, in NumPy: token ids to token states."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.recurrent import RECURRENT, Lstm
from clue_tf.text.sequences import Floats, Integers

Embed = Callable[[Integers], Floats]


class Encoder(Protocol):
    def __call__(self, texts: Packed, embed: Embed) -> Floats:
        """The state of each of `texts.ids`: (N, D)."""


class BiLstmEncoder:
    def __init__(self, weights: Weights) -> None:
        self._forward, self._backward = (Lstm.named(n, weights) for n in ("forward", "backward"))

    def __call__(self, texts: Packed, embed: Embed) -> Floats:
        words, word_of_token = np.unique(texts.ids, return_inverse=True)
        forward = self._forward(vectors := embed(words), word_of_token, texts.steps)
        backward = self._backward(vectors, word_of_token[texts.mirror], texts.steps)
        return np.hstack([forward, backward[texts.mirror]])


class RecurrentEncoder:
    def __init__(self, kind: str, weights: Weights) -> None:
        self._layer = RECURRENT[kind].named("encoder", weights)

    def __call__(self, texts: Packed, embed: Embed) -> Floats:
        words, word_of_token = np.unique(texts.ids, return_inverse=True)
        return self._layer(embed(words), word_of_token, texts.steps)
